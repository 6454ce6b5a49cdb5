// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "packets.hpp"

#include <string>

namespace fake {

namespace {

void set_word(Bytes &bytes, size_t offset, u16 value)
{
    bytes.at(offset) = value >> 8;
    bytes.at(offset + 1) = value & 0xff;
}

} // namespace

Bytes operator+(Bytes front, const Bytes &back)
{
    front.insert(front.end(), back.begin(), back.end());
    return front;
}

Bytes hex(std::string_view digits)
{
    Bytes bytes;
    for (size_t at = 0; (at = digits.find_first_not_of(' ', at)) != digits.npos; at += 2)
        bytes.push_back(std::stoi(std::string(digits.substr(at, 2)), nullptr, 16));
    return bytes;
}

Bytes be16(size_t value)
{
    return {static_cast<u8>(value >> 8), static_cast<u8>(value)};
}

u16 checksum(const Bytes &bytes)
{
    const Bytes padded = bytes + Bytes{0};
    u32 sum = 0;
    for (size_t at = 0; at < bytes.size(); at += 2) {
        sum += padded.word(at);
        sum -= sum > 0xffff ? 0xffff : 0;
    }
    return ~sum;
}

Bytes ipv4(u8 protocol, const Bytes &destination, const Bytes &payload)
{
    Bytes header = hex("4500") + be16(20 + payload.size()) + hex("0000 0000 40") + Bytes{protocol} +
                   hex("0000 00000000") + destination;
    set_word(header, 10, checksum(header));
    return header + payload;
}

Bytes ipv6(u8 next, const Bytes &destination, const Bytes &payload)
{
    return hex("60000000") + be16(payload.size()) + Bytes{next, 255} +
           hex("fe80 0000 0000 0000 0000 0000 0000 0077") + destination + payload;
}

Bytes udp(u16 source, u16 destination, const Bytes &payload)
{
    const Bytes length = be16(8 + payload.size());
    Bytes datagram = be16(source) + be16(destination) + length + hex("0000") + payload;
    const u16 sum = checksum(hex("00000000 ffffffff 0011") + length + datagram);
    set_word(datagram, 6, sum ? sum : 0xffff);
    return ipv4(17, hex("ffffffff"), datagram);
}

u16 icmpv6_checksum(const Bytes &packet, size_t offset)
{
    return checksum(Bytes(packet.begin() + 8, packet.begin() + 40) + be16(packet.size() - offset) +
                    be16(58) + packet.after(offset));
}

Bytes icmpv6(const Bytes &destination, Bytes message)
{
    set_word(message, 2, icmpv6_checksum(ipv6(58, destination, message)));
    return ipv6(58, destination, message);
}

Bytes mld(const Bytes &message)
{
    return ipv6(0, hex("ff02 0000 0000 0000 0000 0000 0000 0016"),
                hex("3a00 0502 0000 0100") + message);
}

} // namespace fake
