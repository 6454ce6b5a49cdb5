// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Addresses of both links and both IP versions, and how groups map between them.
#pragma once

#include "core.h"

#include <ipoib/ip.hpp>
#include <ipoib/rules.hpp>

inline bool operator==(const eipoib_mac &a, const eipoib_mac &b)
{
    return __builtin_memcmp(&a, &b, sizeof(a)) == 0;
}

inline bool operator==(const eipoib_gid &a, const eipoib_gid &b)
{
    return __builtin_memcmp(&a, &b, sizeof(a)) == 0;
}

inline bool operator==(const eipoib_address &a, const eipoib_address &b)
{
    return __builtin_memcmp(&a, &b, sizeof(a)) == 0;
}

inline bool operator==(const eipoib_station &a, const eipoib_station &b)
{
    return __builtin_memcmp(&a, &b, sizeof(a)) == 0;
}

namespace eipoib {

using namespace ipoib_rules;

using Address = eipoib_address;
using Gid = eipoib_gid;
using Mac = eipoib_mac;
using Station = eipoib_station;

constexpr Mac kBroadcastMac{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
// The source of the translator's own questions. No peer has it, as no peer has QPN 0.
constexpr Mac kQuerierMac{{0x02, 0, 0, 0, 0, 0}};
// The last link-local address, which loses the election of a querier to any router.
constexpr Ipv6 kQuerierIpv6{{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 255, 255, 255, 255, 255, 255, 255, 255}};

constexpr Ipv4 kAllHosts{0xe0000001};
constexpr Ipv6 kAllNodes{{0xff, 0x02, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

constexpr bool is_multicast(const Mac &mac)
{
    return mac.raw[0] & 1;
}

constexpr bool is_multicast(Ipv4 address)
{
    return address.get() >> 28 == 0xe;
}

constexpr bool is_multicast(const Ipv6 &address)
{
    return address.raw[0] == 0xff;
}

// ::ffff:a.b.c.d, so that one table can hold addresses of both versions.
Ipv6 mapped(Ipv4 address);
Ipv4 unmapped(const Ipv6 &address);
bool is_mapped(const Ipv6 &address);

inline Ipv6 mapped(const Ipv6 &address)
{
    return address;
}

// Not unspecified, and not a group.
bool is_one_host(Ipv4 address);
bool is_one_host(const Ipv6 &address);

inline bool is_interface(const Address &address)
{
    return is_unicast_qpn(qpn_of(address)) && is_port(address.gid);
}

constexpr Station listener_of(u16 vlan)
{
    return {{}, vlan};
}

inline bool is_listener(const Station &station)
{
    return station.mac == Mac{};
}

constexpr u16 pkey_of(u16 vlan, u16 untagged_pkey)
{
    return vlan ? kFullMember | vlan : untagged_pkey;
}

// RFC 1112 and RFC 2464.
Mac group_mac(Ipv4 group);
Mac group_mac(const Ipv6 &group);

// RFC 4391, section 4.
Address broadcast_address(u16 pkey);
Address group_address(Ipv4 group, u16 pkey);
Address group_address(const Ipv6 &group, u16 pkey);

} // namespace eipoib
