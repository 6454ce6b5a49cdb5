// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Packets spelt out byte by byte, with no help from the code under test.
#pragma once

#include <translate/address.hpp>

#include <string_view>
#include <vector>

namespace fake {

struct Bytes : std::vector<u8> {
    using std::vector<u8>::vector;

    u16 word(size_t offset) const { return at(offset) << 8 | at(offset + 1); }
    Bytes after(size_t offset) const { return {begin() + offset, end()}; }
};

Bytes operator+(Bytes front, const Bytes &back);

// Spaces are ignored.
Bytes hex(std::string_view digits);
Bytes be16(size_t value);

template <typename T>
Bytes raw(const T &value)
{
    const auto *bytes = reinterpret_cast<const u8 *>(&value);
    return {bytes, bytes + sizeof(value)};
}

u16 checksum(const Bytes &bytes);

Bytes ipv4(u8 protocol, const Bytes &destination, const Bytes &payload);
Bytes ipv6(u8 next, const Bytes &destination, const Bytes &payload);

// These fill in their checksum. An ICMPv6 message comes with zeros in its place.
Bytes udp(u16 source, u16 destination, const Bytes &payload);
Bytes icmpv6(const Bytes &destination, Bytes message);
Bytes mld(const Bytes &message);

// Over the message at `offset` of an IPv6 packet, and its pseudo-header.
u16 icmpv6_checksum(const Bytes &packet, size_t offset = 40);

} // namespace fake
