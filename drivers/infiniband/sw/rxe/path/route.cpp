// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/route.hpp>

namespace rxe {

Result<Route> Route::to(const rxe_address &address)
{
    const Gid source = Gid::from_bytes(address.source);
    const Gid destination = Gid::from_bytes(address.destination);
    if (source.is_ipv4() != destination.is_ipv4())
        return Errno::Invalid;

    Route route;
    route.envelope_ = Envelope({source, destination, address.flow_label,
                                kxx::max<u8>(address.hop_limit, 1), address.traffic_class});
    route.link_ = address.link;
    route.flow_label_ = address.flow_label;
    route.local_link_ = address.local_link;
    route.local_vlan_ = address.local_link ? address.local_vlan : address.vlan;
    return route;
}

Envelope Route::envelope(u32 flow) const
{
    Envelope envelope = envelope_;
    envelope.set_entropy(flow_label_ ? flow_label_ : flow);
    return envelope;
}

Origin Route::as_origin(u32 flow, u32 bytes) const
{
    Origin origin{envelope(flow), is_local() ? local_link_ : link_, local_vlan_};
    origin.envelope.stamp(bytes, 0);
    return origin;
}

} // namespace rxe
