// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "fake.hpp"

#include <fuzz/input.hpp>
#include <support/kxx_host.hpp>

#include <cstring>
#include <utility>

using namespace fake;
using fuzz::insist;

namespace {

void unlocked()
{
    insist(support::locks_held() == 0, "the host was called under a lock");
}

Bytes contents(const sk_buff &skb)
{
    return {skb.bytes.begin(), skb.bytes.begin() + skb.length};
}

} // namespace

eipoib_priv::eipoib_priv(u32 max_stations, u32 ageing)
{
    const eipoib_config config{max_stations, ageing, 56, 0xffff};
    core = eipoib_core_create(this, &config);
    service();
}

eipoib_priv::~eipoib_priv()
{
    while (!vifs.empty())
        remove(&vifs.front());
    eipoib_core_destroy(core);
}

u32 eipoib_priv::service()
{
    woken = false;
    const u32 again = eipoib_core_service(core, up, now);
    due = again ? now + again : 0;
    for (auto at = vifs.begin(); at != vifs.end();)
        if (eipoib_vif &vif = *at++; vif.ending)
            remove(&vif);
    return again;
}

void eipoib_priv::wait(u32 seconds)
{
    for (const u32 end = now + seconds;; now++) {
        while (woken || (due && now >= due))
            service();
        if (now == end)
            return;
    }
}

Sent eipoib_priv::offer(const eipoib_frame &frame, const Bytes &packet)
{
    sk_buff skb{packet, packet.size(), can_edit, checksum_at};
    eipoib_departure departure{};
    eipoib_fate fate = eipoib_core_transmit(core, &skb, &frame, now, &departure);
    if (fate == EIPOIB_PASS && skb.length > departure.mtu)
        fate =
            eipoib_core_too_long(core, &skb, frame.protocol, &departure.vif->station, &departure);
    insist(fate != EIPOIB_WAIT || !skb.edited, "a frame that waits was changed");
    return {fate, departure.vif, departure.destination, contents(skb)};
}

Sent eipoib_priv::send(const eipoib_frame &frame, const Bytes &packet)
{
    if (Sent first = offer(frame, packet); first.fate != EIPOIB_WAIT)
        return first;
    service();
    return offer(frame, packet);
}

Received eipoib_priv::receive(eipoib_vif *vif, const Address &from, eipoib_cast cast, u16 protocol,
                              const Bytes &packet)
{
    const int slid = eipoib_core_slid(core, &from.gid, now);
    if (slid < 0)
        return {EIPOIB_TABLE_FULL};

    sk_buff skb{packet, packet.size(), can_edit};
    const eipoib_arrival arrival{vif,
                                 nullptr,
                                 vif->station,
                                 bridge_mtu,
                                 cast,
                                 eipoib::qpn_of(from),
                                 static_cast<u16>(slid),
                                 protocol};
    eipoib_frame frame{};
    const eipoib_fate fate = eipoib_core_receive(core, &skb, &arrival, now, &frame);
    return {fate, frame, contents(skb)};
}

eipoib_vif *eipoib_priv::vif(const Mac &mac, u16 vlan)
{
    for (eipoib_vif &vif : vifs)
        if (vif.station == eipoib_station{mac, vlan} && !vif.ending)
            return &vif;
    return nullptr;
}

void eipoib_priv::remove(eipoib_vif *vif)
{
    eipoib_core_vif_gone(core, vif);
    vifs.remove_if([&](const eipoib_vif &other) { return &other == vif; });
}

eipoib_census eipoib_priv::census()
{
    eipoib_census census;
    eipoib_core_census(core, &census);
    return census;
}

void eipoib_host_wake(eipoib_priv *priv)
{
    unlocked();
    priv->woken = true;
}

void eipoib_host_vif_address(const eipoib_vif *vif, eipoib_address *address)
{
    *address = vif->address;
}

u32 eipoib_host_mtu(const eipoib_priv *priv, bool connection)
{
    return connection ? priv->mtu : std::min(priv->mtu, priv->datagram_mtu);
}

bool eipoib_host_is_on_ipoib(const eipoib_priv *priv, u32 ip)
{
    unlocked();
    return be16(ip >> 16) + be16(ip & 0xffff) == priv->pif_ip;
}

u32 eipoib_host_random()
{
    static u32 state;
    return state += 0x9e3779b1;
}

u32 eipoib_host_length(const sk_buff *skb)
{
    return skb->length;
}

bool eipoib_host_read(const sk_buff *skb, u32 offset, void *to, u32 bytes)
{
    if (size_t{offset} + bytes > skb->length)
        return false;
    std::memcpy(to, &skb->bytes[offset], bytes);
    return true;
}

u8 *eipoib_host_edit(sk_buff *skb, u32 room)
{
    unlocked();
    if (!skb->editable)
        return nullptr;
    const Bytes roomy = contents(*skb) + Bytes(room, 0xee);
    skb->bytes = Bytes(roomy.begin(), roomy.end());
    if (!std::exchange(skb->edited, true) && skb->checksum_at &&
        skb->checksum_at + 2 <= skb->length)
        std::fill_n(&skb->bytes[skb->checksum_at], 2, 0xff);
    return skb->bytes.data();
}

void eipoib_host_resize(sk_buff *skb, u32 length)
{
    insist(skb->edited && length <= skb->bytes.size(), "a packet outgrew its room");
    skb->length = length;
}

eipoib_vif *eipoib_host_vif_create(eipoib_priv *priv, const eipoib_station *station, u16 pkey)
{
    unlocked();
    insist(!priv->vif(station->mac, station->vlan), "a station got a second VIF");
    if (const auto meanwhile = std::exchange(priv->while_creating, nullptr))
        meanwhile();
    if (!priv->can_create)
        return nullptr;
    Address address{0x80, {}, kOwnGid};
    kxx::store(address.qpn, kxx::Be24(priv->next_qpn++));
    return &priv->vifs.emplace_back(eipoib_vif{*station, pkey, address});
}

bool eipoib_host_vif_up(const eipoib_vif *vif)
{
    return vif->up;
}

void eipoib_host_vif_destroy(eipoib_vif *vif)
{
    unlocked();
    insist(!vif->ending, "a VIF was destroyed twice");
    vif->ending = true;
}

bool eipoib_host_join(eipoib_vif *vif, const eipoib_address *group)
{
    unlocked();
    insist(vif->groups.insert(raw(group->gid)).second, "a group was joined twice");
    return true;
}

void eipoib_host_leave(eipoib_vif *vif, const eipoib_address *group)
{
    unlocked();
    insist(vif->groups.erase(raw(group->gid)), "a group was left but not joined");
}

void eipoib_host_send(eipoib_priv *priv, const eipoib_departure *departure, u16, const void *packet,
                      u32 bytes)
{
    unlocked();
    insist(bytes <= departure->mtu, "a packet is too long for IPoIB");
    const auto *data = static_cast<const u8 *>(packet);
    priv->sent.push_back(
        {EIPOIB_PASS, departure->vif, departure->destination, {data, data + bytes}});
}

void eipoib_host_inject(eipoib_priv *priv, napi_struct *, const eipoib_frame *frame,
                        const void *packet, u32 bytes)
{
    unlocked();
    const auto *data = static_cast<const u8 *>(packet);
    priv->injected.push_back({EIPOIB_PASS, *frame, {data, data + bytes}});
}
