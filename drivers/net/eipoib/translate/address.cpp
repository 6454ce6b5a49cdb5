// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "address.hpp"

namespace eipoib {

namespace {

// The bits of an IPv4 group that its MAC keeps (RFC 1112), and those that its MGID keeps.
constexpr u32 kMacGroupMask = 0x7fffff, kMgidGroupMask = 0x0fffffff;
constexpr u32 kLoopbackNetwork = 127;

Address address_of_group(Signature signature, u16 pkey, u32 group)
{
    return {0, {0xff, 0xff, 0xff}, make_mgid<decltype(Address::gid)>(signature, pkey, group)};
}

} // namespace

Ipv6 mapped(Ipv4 address)
{
    Ipv6 result{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};
    kxx::store(&result.raw[12], address);
    return result;
}

Ipv4 unmapped(const Ipv6 &address)
{
    return kxx::load<Ipv4>(&address.raw[12]);
}

bool is_mapped(const Ipv6 &address)
{
    return address == mapped(unmapped(address));
}

bool is_one_host(Ipv4 address)
{
    const u32 network = address.get() >> 24;
    return network != 0 && network != kLoopbackNetwork && !is_multicast(address) &&
           address.get() != ~0U;
}

bool is_one_host(const Ipv6 &address)
{
    return is_mapped(address) ? is_one_host(unmapped(address))
                              : address != Ipv6{} && !is_multicast(address);
}

Mac group_mac(Ipv4 group)
{
    Mac mac{{0x01, 0x00, 0x5e}};
    kxx::store(&mac.raw[3], kxx::Be24(group.get() & kMacGroupMask));
    return mac;
}

Mac group_mac(const Ipv6 &group)
{
    return {{0x33, 0x33, group.raw[12], group.raw[13], group.raw[14], group.raw[15]}};
}

Address broadcast_address(u16 pkey)
{
    return address_of_group(Signature::Ipv4, pkey, kBroadcastGroup);
}

Address group_address(Ipv4 group, u16 pkey)
{
    return address_of_group(Signature::Ipv4, pkey, group.get() & kMgidGroupMask);
}

Address group_address(const Ipv6 &group, u16 pkey)
{
    Address address = address_of_group(Signature::Ipv6, pkey, 0);
    __builtin_memcpy(&address.gid.raw[6], &group.raw[6], 10);
    return address;
}

} // namespace eipoib
