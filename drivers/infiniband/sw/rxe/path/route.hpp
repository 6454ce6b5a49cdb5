// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Where packets go, and where they came from. Folders above this one see no link layer in either.
#pragma once

#include <objects/keys.hpp>
#include <wire/envelope.hpp>

namespace rxe {

// Where a packet came from.
struct Origin {
    Envelope envelope;
    u64 link;
    u16 vlan;

    // Packets with the same value stay in order.
    u32 flow() const { return envelope.source_port(); }

    // What the receiver of a datagram is told of it.
    void describe(u8 (&grh)[kGrhBytes], rxe_completion &completion) const
    {
        envelope.write_grh(grh);
        completion.vlan = vlan;
        completion.entry.sl = envelope.is_ipv4() ? RXE_NETWORK_IPV4 : RXE_NETWORK_IPV6;
    }
};

// The way to a peer: an address vector, made ready for sending.
class Route {
public:
    Route() = default;
    static Result<Route> to(const rxe_address &address);

    // Whether this device owns the destination, so that no packet is needed.
    bool is_local() const { return local_link_; }
    bool is_multicast() const { return envelope_.destination().is_multicast(); }
    // Whether a packet has come back along it.
    bool leads_to(const Origin &origin) const
    {
        return origin.link == link_ && origin.envelope.answers(envelope_);
    }

    // The rest is for this folder. The address's flow label, if it has one, overrides `flow`.
    Gid destination() const { return envelope_.destination(); }
    u64 link() const { return link_; }
    Envelope envelope(u32 flow) const;
    // What a QP of this device sees of a packet of `bytes`.
    Origin as_origin(u32 flow, u32 bytes) const;

private:
    Envelope envelope_;
    u16 local_vlan_ = RXE_NO_VLAN;
    u32 flow_label_ = 0;
    u64 link_ = 0;
    u64 local_link_ = 0; // where a QP of this device would receive it
};

// Never changes, so an RCU reader needs no gate.
struct AddressHandle : kxx::RcuFreed {
    AddressHandle(const ProtectionDomain &owner, const Route &way) : pd(&owner), route(way) {}

    const ProtectionDomain *const pd;
    const Route route;
    u32 number = 0;
};

// What the packets of a batch measure on the wire, each with its IP and UDP headers.
inline u32 ip_bytes(const rxe_batch &batch, u32 packets)
{
    return batch.bytes + packets * batch.envelope_bytes;
}

} // namespace rxe
