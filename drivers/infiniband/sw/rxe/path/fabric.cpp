// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/fabric.hpp>

namespace rxe {

// A port that stays as it was is not touched, or its packets would take a detour and be overtaken.
void Fabric::learn(Span<const Place> places)
{
    for (u32 port = 1; port <= kMostSwitchPorts; port++) {
        const Place now = port < places.size() ? places[port] : Place{};
        const Place was{ranges_[port], hosts_[port].load()};
        if (now == was)
            continue;
        for (u16 bits = 0; was.host != HostId::None && bits < was.lids.count(); bits++) {
            kxx::Atomic<u8> &slot = ports_[was.lids.with(bits).value()];
            if (slot.load() == port)
                slot.store(0);
        }
        hosts_[port].store(now.host);
        ranges_[port] = now.lids;
        for (u16 bits = 0; now.host != HostId::None && bits < now.lids.count(); bits++)
            ports_[now.lids.with(bits).value()].store(u8(port));
    }
}

HostId Fabric::host_of(Lid lid) const
{
    const HostId host = lid.is_unicast() ? hosts_[ports_[lid.value()].load()].load() : HostId::None;
    return host != HostId::None ? host : switch_host.load();
}

bool Fabric::tunnel(const Lrh &lrh, u32 flow, bool ecn_capable, Envelope &outer) const
{
    const HostId hub = switch_host.load();
    if (lrh.is_management()) {
        outer = management_tunnel(address_of(hub));
        return hub != HostId::None;
    }

    const Lid lid = lrh.destination();
    const HostId direct = hosts_[lid.is_unicast() ? ports_[lid.value()].load() : 0].load();
    const bool is_direct = direct != HostId::None;
    outer = Envelope({address_of(own_host.load()), address_of(is_direct ? direct : hub), 0, 1,
                      ecn_capable ? kEcnCapable : u8{0}});
    outer.set_entropy(flow);
    outer.set_destination_port(is_direct ? kAdapterUdpPort : kSwitchUdpPort);
    return hub != HostId::None && state.load() == PortState::Active;
}

Envelope Fabric::management_tunnel(const Gid &destination) const
{
    Envelope outer({address_of(own_host.load()), destination, 0, 1, 0});
    outer.set_source_port(kAdapterUdpPort);
    outer.set_destination_port(kSwitchUdpPort);
    return outer;
}

bool Fabric::is_from_switch(const Envelope &outer) const
{
    const HostId hub = switch_host.load();
    return hub != HostId::None && host_at(outer.source()) == hub &&
           outer.source_port() == kSwitchUdpPort;
}

rxe_counter Fabric::judge(const Envelope &outer, const Envelope &envelope) const
{
    const Lid lid = envelope.lrh().destination();
    bool is_ours = false;
    if (envelope.lrh().is_management())
        is_ours = is_from_switch(outer) && (lid == kPermissiveLid || lids().has(lid));
    else if (state.load() < PortState::Armed)
        return RXE_DROP_BAD_STATE;
    else if (lid.is_multicast())
        is_ours = is_from_switch(outer);
    else
        is_ours = lids().has(lid) && (!envelope.has_gids() || has_gid(envelope.destination()));
    return is_ours ? RXE_RCVD_PKTS : RXE_DROP_BAD_ADDRESS;
}

bool Fabric::has_gid(const Gid &gid) const
{
    const u64 guid = gid.prefix() == prefix.load() ? gid.guid() : 0;
    for (const kxx::Atomic<u64> &ours : guids)
        if (guid && ours.load() == guid)
            return true;
    return false;
}

} // namespace rxe
