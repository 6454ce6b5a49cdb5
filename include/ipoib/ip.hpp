// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The headers of IPv4 (RFC 791) and IPv6 (RFC 8200).
#pragma once

#include <kxx/endian.hpp>

namespace ipoib_rules {

namespace ip_protocol {
constexpr u8 kHopByHop = 0, kIcmp = 1, kIgmp = 2, kUdp = 17, kRouting = 43, kFragment = 44,
             kIcmpv6 = 58, kDestinationOptions = 60;
}

using Ipv4 = kxx::Be32;
struct Ipv6 {
    u8 raw[16];

    bool operator==(const Ipv6 &) const = default;
};

constexpr u32 kIpv6MinMtu = 1280;
constexpr u32 kFragmentUnit = 8; // in bytes; also the unit of an IPv6 extension header's length

struct Ipv4Header {
    // The parts of `fragment`. Its offset counts units.
    static constexpr u16 kDontFragment = 0x4000, kMoreFragments = 0x2000, kOffsetMask = 0x1fff;

    u8 version_and_words;
    u8 tos;
    kxx::Be16 length;
    kxx::Be16 id;
    kxx::Be16 fragment;
    u8 ttl;
    u8 protocol;
    kxx::Be16 checksum;
    Ipv4 source;
    Ipv4 destination;

    u32 bytes() const { return (version_and_words & 0xfU) * 4; }
    u32 total() const { return length.get(); }
    bool valid() const { return version_and_words >> 4 == 4 && bytes() >= sizeof(*this); }
    // Whether the transport header follows.
    bool first_fragment() const { return (fragment.get() & kOffsetMask) == 0; }
};

struct Ipv6Header {
    kxx::Be32 version_and_flow;
    kxx::Be16 payload;
    u8 next;
    u8 hop_limit;
    Ipv6 source;
    Ipv6 destination;

    u32 total() const { return sizeof(*this) + payload.get(); }
    bool valid() const { return version_and_flow.get() >> 28 == 6; }
};

struct Ipv6FragmentHeader {
    // The parts of `fragment`. Its offset, left where it stands, counts bytes.
    static constexpr u16 kMoreFragments = 1, kOffsetMask = 0xfff8;

    u8 next;
    u8 reserved;
    kxx::Be16 fragment;
    kxx::Be32 id;
};

static_assert(sizeof(Ipv4Header) == 20 && sizeof(Ipv6Header) == 40);

// A place between two headers of an IPv6 packet.
struct HeaderBoundary {
    u32 next_at = __builtin_offsetof(Ipv6Header, next); // the byte that says what follows
    u32 offset = sizeof(Ipv6Header);
};

} // namespace ipoib_rules
