// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/route.hpp>

namespace rxe {
namespace {

// Whether a packet would be sure to come back to this device. To another of its interfaces, that
// takes an address which is not link-local, in the same VRF, that nobody else has.
bool owns_destination(const rxe_address &address)
{
    if (!address.local_link)
        return false;
    return address.local_link == address.link ||
           (!(address.local_flags & (RXE_LOCAL_SHARED | RXE_LOCAL_OTHER_VRF)) &&
            !Gid::from_bytes(address.destination).is_link_local());
}

} // namespace

void Origin::describe(u8 (&grh)[kGrhBytes], rxe_completion &completion) const
{
    rxe_abi_completion &entry = completion.entry;
    envelope.write_grh(grh);
    completion.vlan = vlan;
    entry.flags = envelope.has_gids() ? RXE_WC_GRH : 0;
    entry.slid = source_lid().value();
    entry.path_bits = path_bits;
    if (envelope.is_infiniband())
        entry.sl = envelope.lrh().level();
    else
        entry.sl = envelope.is_ipv4() ? RXE_NETWORK_IPV4 : RXE_NETWORK_IPV6;
}

Result<Route> Route::to(const Adapter &adapter, const rxe_address &address)
{
    if (adapter.fabric)
        return by_lid(*adapter.fabric, address);

    const Gid source = Gid::from_bytes(address.source);
    const Gid destination = Gid::from_bytes(address.destination);
    if (source.is_ipv4() != destination.is_ipv4())
        return Errno::Invalid;

    Route route;
    route.envelope_ = Envelope({source, destination, address.flow_label,
                                kxx::max<u8>(address.hop_limit, 1), address.traffic_class});
    route.link_ = address.link;
    route.flow_label_ = address.flow_label;
    route.local_link_ = owns_destination(address) ? address.local_link : 0;
    route.local_vlan_ = route.local_link_ ? address.local_vlan : address.vlan;
    return route;
}

// LID 0 is allowed, and leads nowhere: the kernel asks for it while the port has no SM.
Result<Route> Route::by_lid(const Fabric &fabric, const rxe_address &address)
{
    constexpr u8 kLastLevel = 15;
    const Lid lid(address.dlid);
    const NextHeader next = address.global ? NextHeader::Global : NextHeader::Transport;

    Route route;
    route.envelope_ =
        Envelope(Lrh::make(Lid(address.path_bits), lid, address.sl, next),
                 {Gid::from_bytes(address.source), Gid::from_bytes(address.destination),
                  address.flow_label, address.hop_limit, address.traffic_class});
    if (address.sl > kLastLevel || !route.envelope_.agrees_on_multicast())
        return Errno::Invalid;
    route.is_settled_ = false;
    route.fabric_ = &fabric;
    route.local_link_ = fabric.lids().has(lid);
    return route;
}

Envelope Route::envelope(u32 flow, Qpn sender) const
{
    Envelope envelope = envelope_;
    if (!envelope.is_infiniband()) {
        envelope.set_entropy(flow_label_ ? flow_label_ : flow);
        return envelope;
    }

    Lrh &lrh = envelope.lrh();
    const bool is_directed = lrh.destination() == kPermissiveLid;
    lrh.slid = (is_directed ? kPermissiveLid : fabric_->lids().with(lrh.slid.get())).value();
    if (sender == kSmiQpn)
        lrh.use_management_lane();
    return envelope;
}

Origin Route::as_origin(u32 flow, Qpn sender, u32 bytes) const
{
    Origin origin{envelope(flow, sender), 0, local_vlan_};
    origin.envelope.stamp(bytes, 0);
    if (envelope_.is_infiniband()) {
        origin.tunnel_port = u16(flow ^ flow >> 16);
        origin.path_bits = fabric_->lids().path_bits(envelope_.lrh().destination());
    } else {
        origin.link = is_local() ? local_link_ : link_;
    }
    return origin;
}

} // namespace rxe
