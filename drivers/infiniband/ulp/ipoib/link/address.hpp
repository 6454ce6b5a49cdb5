// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// GIDs, hardware addresses and the other small formats of RFC 4391 and RFC 4755.
#pragma once

#include "core.h"

#include <ipoib/rules.hpp>

inline bool operator==(const ipoib_gid &a, const ipoib_gid &b)
{
    return __builtin_memcmp(a.raw, b.raw, sizeof(a.raw)) == 0;
}

namespace ipoib {

using namespace ipoib_rules;

using Gid = ipoib_gid;
using Address = ipoib_address;

constexpr u32 kHeaderSize = 4;

constexpr bool is_multicast(const Gid &gid)
{
    return gid.raw[0] == 0xff;
}

Address make_address(u8 flags, u32 qpn, const Gid &gid);
Gid link_local_gid(const u8 (&mac)[6]);
Gid broadcast_gid(u16 pkey);

// The same group in another partition.
Gid in_partition(Gid mgid, u16 pkey);

// Of any partition.
bool is_broadcast(const Gid &gid);

enum class Protocol : u16 {
    Ipv4 = 0x0800,
    Arp = 0x0806,
    Rarp = 0x8035,
    Ipv6 = 0x86dd,
    Tipc = 0x88ca,
};

bool is_carried(Protocol protocol);

// The private data of a REQ or REP, in which each end describes itself: RFC 4755, section 6.
struct PrivateData {
    u32 qpn;          // of its UD QP
    u32 receive_size; // with the header

    static PrivateData parse(const ipoib_private_data &wire);
    ipoib_private_data serialize() const;

    bool valid() const
    {
        return is_unicast_qpn(qpn) && receive_size >= kHeaderSize + IPOIB_MIN_MTU;
    }
};

// An interface on the link.
struct Peer {
    Gid gid;
    u32 qpn;

    bool operator==(const Peer &) const = default;
};

} // namespace ipoib
