// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "address.hpp"

namespace eipoib {

namespace {

constexpr u16 ipv4_signature = 0x401b;
constexpr u16 ipv6_signature = 0x601b;

Address first_group(u16 signature, u16 pkey)
{
    Address address{0, {0xff, 0xff, 0xff}, {{0xff, 0x12}}};
    kxx::store(&address.gid.raw[2], kxx::Be16(signature));
    kxx::store(&address.gid.raw[4], kxx::Be16(pkey));
    return address;
}

Address ipv4_group(u32 bits, u16 pkey)
{
    Address address = first_group(ipv4_signature, pkey);
    kxx::store(&address.gid.raw[12], kxx::Be32(bits));
    return address;
}

} // namespace

Mac group_mac(Ipv4 group)
{
    Mac mac{{0x01, 0x00, 0x5e}};
    kxx::store(&mac.raw[3], kxx::Be24(group.get() & 0x7fffff));
    return mac;
}

Mac group_mac(const Ipv6 &group)
{
    return {{0x33, 0x33, group.raw[12], group.raw[13], group.raw[14], group.raw[15]}};
}

Address broadcast_address(u16 pkey)
{
    return ipv4_group(0xffffffff, pkey);
}

Address group_address(Ipv4 group, u16 pkey)
{
    return ipv4_group(group.get() & 0x0fffffff, pkey);
}

Address group_address(const Ipv6 &group, u16 pkey)
{
    Address address = first_group(ipv6_signature, pkey);
    __builtin_memcpy(&address.gid.raw[6], &group.raw[6], 10);
    return address;
}

} // namespace eipoib
