// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "peers.hpp"

namespace eipoib {

namespace {

constexpr u8 kLocalUnicast = 0x02; // a MAC's first byte

u16 hash_of(const Gid &gid)
{
    return static_cast<u16>(hash(gid) >> 16);
}

} // namespace

Peers::Port *Peers::Table::find(u16 slid)
{
    for (Port &port : ports[slid % kBuckets])
        if (port.taken && port.slid == slid)
            return &port;
    return nullptr;
}

Peers::Port *Peers::Table::enter(const Gid &gid, u32 now)
{
    u16 slid = hash_of(gid);
    Port *spare = nullptr;

    for (Port &port : ports[slid % kBuckets]) {
        if (!port.taken) {
            spare = &port;
            break;
        }
        if (port.gid == gid) {
            port.used_at = now;
            return &port;
        }
        if (now >= port.used_at + kProtectedSeconds && (!spare || port.used_at < spare->used_at))
            spare = &port;
    }
    if (!spare)
        return nullptr;

    while (find(slid))
        slid += kBuckets; // the next slid that falls in the same bucket
    // Its flags are a guess until its address is seen. If that is wrong, IPoIB sends datagrams.
    *spare = {gid, now, slid, kAcceptsConnections, true};
    return spare;
}

Mac Peers::mac_of(u32 qpn, u16 slid)
{
    Mac mac{{kLocalUnicast}};
    kxx::store(&mac.raw[1], kxx::Be24(qpn));
    kxx::store(&mac.raw[4], kxx::Be16(slid));
    return mac;
}

bool Peers::could_be_a_peer(const Mac &mac)
{
    return mac.raw[0] == kLocalUnicast && is_unicast_qpn(kxx::load<kxx::Be24>(&mac.raw[1]).get());
}

kxx::Result<u16> Peers::slid_of(const Gid &gid, u32 now)
{
    auto table = table_.lock();
    const Port *port = table->enter(gid, now);
    if (!port)
        return kxx::Errno::NoSpace;
    return port->slid;
}

kxx::Result<Mac> Peers::learn(const Address &address, u32 now)
{
    auto table = table_.lock();
    Port *port = table->enter(address.gid, now);
    if (!port)
        return kxx::Errno::NoSpace;
    port->flags = address.flags;
    return mac_of(qpn_of(address), port->slid);
}

bool Peers::knows(const Gid &gid)
{
    auto table = table_.lock();
    for (const Port &port : table->ports[hash_of(gid) % kBuckets])
        if (port.taken && port.gid == gid)
            return true;
    return false;
}

bool Peers::resolve(const Mac &mac, u32 now, Address &address)
{
    if (!could_be_a_peer(mac))
        return false;

    auto table = table_.lock();
    Port *port = table->find(kxx::load<kxx::Be16>(&mac.raw[4]).get());
    if (!port)
        return false;
    port->used_at = now;
    address = {port->flags, {mac.raw[1], mac.raw[2], mac.raw[3]}, port->gid};
    return true;
}

} // namespace eipoib
