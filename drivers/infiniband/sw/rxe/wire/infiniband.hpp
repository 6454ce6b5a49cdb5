// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// InfiniBand's link layer, and how it travels in UDP. docs/subnet-protocol.md has the formats.
#pragma once

#include <wire/numbers.hpp>

namespace rxe {

// In the first byte of every datagram. Another version is refused.
inline constexpr u8 kSubnetVersion = 1;
inline constexpr u16 kAdapterUdpPort = 4794;
inline constexpr u16 kSwitchUdpPort = 4795;
inline constexpr u32 kTunnelBytes = 40 + 8; // IPv6 and UDP
inline constexpr u32 kMostSwitchPorts = 254;

// The second half of an address in fe80::/64, which all that a subnet sends is to and from.
enum class HostId : u64 { None = 0 };

inline constexpr u64 kLinkLocalPrefix = 0xfe80ULL << 48;
inline constexpr Gid kAllNodes{0xff02ULL << 48, 1};

inline Gid address_of(HostId host)
{
    return {kLinkLocalPrefix, u64(host)};
}

inline HostId host_at(const Gid &address)
{
    return address.prefix() == kLinkLocalPrefix ? HostId(address.guid()) : HostId::None;
}

class Lid {
public:
    static constexpr u16 kFirstMulticast = 0xc000;
    static constexpr u8 kMostMaskBits = 7;

    constexpr Lid() = default;
    constexpr explicit Lid(u16 value) : value_(value) {}

    constexpr u16 value() const { return value_; }
    constexpr bool operator==(const Lid &) const = default;
    constexpr bool is_unicast() const { return value_ != 0 && value_ < kFirstMulticast; }
    constexpr bool is_multicast() const { return value_ >= kFirstMulticast && value_ != 0xffff; }

private:
    u16 value_ = 0;
};

// Every port takes it. Directed routes use it, since they come before LIDs.
inline constexpr Lid kPermissiveLid{0xffff};

// A port's LIDs: those that differ from the base only in the last `lmc` bits, the path bits.
struct LidRange {
    Lid base;
    u8 lmc = 0;

    bool operator==(const LidRange &) const = default;
    u16 count() const { return u16(1U << lmc); }
    u8 path_bits(Lid lid) const { return u8(lid.value() & (count() - 1)); }
    Lid with(u16 bits) const { return Lid(base.value() | path_bits(Lid(bits))); }
    bool has(Lid lid) const { return base.is_unicast() && with(lid.value()) == lid; }
    bool is_valid() const
    {
        return base.is_unicast() && lmc <= Lid::kMostMaskBits && path_bits(base) == 0;
    }
};

enum class PortState : u8 { NoChange, Down, Init, Armed, Active };

// What follows an LRH. Our own link messages pass for raw packets.
enum class NextHeader : u8 { Raw = 0, Transport = 2, Global = 3 };

// The local route header.
struct Lrh {
    static constexpr u8 kManagementLane = 15;

    u8 lane_and_version;
    u8 level_and_next;
    kxx::Be16 dlid;
    kxx::Be16 words; // of the whole packet
    kxx::Be16 slid;

    static Lrh make(Lid from, Lid to, u8 level, NextHeader next)
    {
        return {kSubnetVersion, u8(level << 4 | u8(next)), to.value(), 0, from.value()};
    }

    u8 version() const { return lane_and_version & 0xf; }
    u8 lane() const { return lane_and_version >> 4; }
    bool is_management() const { return lane() == kManagementLane; }
    void use_management_lane() { lane_and_version |= kManagementLane << 4; }
    u8 level() const { return level_and_next >> 4; }
    NextHeader next() const { return NextHeader(level_and_next & 0xf); }
    Lid destination() const { return Lid(dlid.get()); }
    Lid source() const { return Lid(slid.get()); }
};

// The global route header.
struct Grh {
    static constexpr u8 kTransportFollows = 0x1b;

    kxx::Be32 version_class_flow;
    kxx::Be16 length; // of what follows
    u8 next_header, hop_limit;
    Gid source, destination;
};

static_assert(sizeof(Lrh) == 8 && sizeof(Grh) == 40);

} // namespace rxe
