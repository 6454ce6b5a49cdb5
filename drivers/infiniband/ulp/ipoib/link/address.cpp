// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "address.hpp"

namespace ipoib {

Address make_address(u8 flags, u32 qpn, const Gid &gid)
{
    Address address{flags, {}, gid};
    kxx::store(address.qpn, kxx::Be24(qpn));
    return address;
}

Gid link_local_gid(const u8 (&mac)[6])
{
    constexpr u8 kUniversalLocalBit = 2; // which a modified EUI-64 inverts
    const u8 first = mac[0] ^ kUniversalLocalBit;
    return {
        {0xfe, 0x80, 0, 0, 0, 0, 0, 0, first, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]}};
}

Gid broadcast_gid(u16 pkey)
{
    return make_mgid<Gid>(Signature::Ipv4, pkey, kBroadcastGroup);
}

Gid in_partition(Gid mgid, u16 pkey)
{
    kxx::store(&mgid.raw[kMgidPkeyAt], kxx::Be16(pkey));
    return mgid;
}

bool is_broadcast(const Gid &gid)
{
    return in_partition(gid, 0) == broadcast_gid(0);
}

bool is_carried(Protocol protocol)
{
    using enum Protocol;
    return protocol == Ipv4 || protocol == Ipv6 || protocol == Arp || protocol == Rarp ||
           protocol == Tipc;
}

PrivateData PrivateData::parse(const ipoib_private_data &wire)
{
    return {kxx::load<kxx::Be24>(&wire.qpn[1]).get(),
            kxx::load<kxx::Be32>(wire.receive_size).get()};
}

ipoib_private_data PrivateData::serialize() const
{
    ipoib_private_data wire{};
    kxx::store(wire.qpn, kxx::Be32(qpn));
    kxx::store(wire.receive_size, kxx::Be32(receive_size));
    return wire;
}

} // namespace ipoib

u16 ipoib_full_pkey(s64 value)
{
    using ipoib::kFullMember;
    if (value <= 0 || value > 0xffff || value == kFullMember)
        return 0;
    return static_cast<u16>(value | kFullMember);
}

void ipoib_broadcast_address(u16 pkey, ipoib_address *address)
{
    *address = ipoib::make_address(0, ipoib::kMulticastQpn, ipoib::broadcast_gid(pkey));
}

void ipoib_set_partition(ipoib_gid *mgid, u16 pkey)
{
    *mgid = ipoib::in_partition(*mgid, pkey);
}

bool ipoib_is_group(const ipoib_address *address)
{
    return ipoib::is_multicast(address->gid);
}

bool ipoib_address_may_become(const ipoib_address *from, const ipoib_address *to)
{
    constexpr size_t kFixedBytes = sizeof(*from) - sizeof(u64);
    return __builtin_memcmp(from, to, kFixedBytes) == 0 && kxx::load<u64>(&to->gid.raw[8]) != 0;
}

u32 ipoib_private_data_qpn(const ipoib_private_data *data)
{
    return ipoib::PrivateData::parse(*data).qpn;
}
