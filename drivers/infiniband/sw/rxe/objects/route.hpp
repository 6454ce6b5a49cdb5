// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/keys.hpp>
#include <wire/envelope.hpp>

namespace rxe {

// The way to a peer: an address vector, made ready for sending.
struct Route {
    Envelope envelope;
    u64 link = 0;
    u32 flow_label = 0;
    u16 vlan = RXE_NO_VLAN;
    bool same_device = false; // both ends sit on one interface, so no packet is needed

    static Result<Route> to(const rxe_address &address)
    {
        const Gid source = Gid::from_bytes(address.source);
        const Gid destination = Gid::from_bytes(address.destination);
        if (source.is_ipv4() != destination.is_ipv4())
            return Errno::Invalid;
        return Route{
            .envelope = Envelope({source, destination, address.flow_label,
                                  kxx::max<u8>(address.hop_limit, 1), address.traffic_class}),
            .link = address.link,
            .flow_label = address.flow_label,
            .vlan = address.vlan,
            .same_device = address.link_has_destination,
        };
    }
};

// Never changes, so an RCU reader needs no gate.
struct AddressHandle : kxx::RcuFreed {
    AddressHandle(const ProtectionDomain &owner, const Route &way) : pd(&owner), route(way) {}

    const ProtectionDomain *const pd;
    const Route route;
    u32 number = 0;
};

} // namespace rxe
