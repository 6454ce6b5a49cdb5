// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Where packets go, and where they came from. Folders above this one see no link layer in either.
#pragma once

#include <objects/adapter.hpp>
#include <path/fabric.hpp>

namespace rxe {

// Where a packet came from.
struct Origin {
    Envelope envelope;
    u64 link; // zero on InfiniBand
    u16 vlan;
    // On InfiniBand.
    u16 tunnel_port = 0;
    u8 path_bits = 0;

    // Packets with the same value stay in order.
    u32 flow() const { return envelope.is_infiniband() ? tunnel_port : envelope.source_port(); }
    bool is_management() const
    {
        return envelope.is_infiniband() && envelope.lrh().is_management();
    }
    Lid source_lid() const { return envelope.is_infiniband() ? envelope.lrh().source() : Lid(); }

    // What the receiver of a datagram is told of it.
    void describe(u8 (&grh)[kGrhBytes], rxe_completion &completion) const;
};

// The way to a peer: an address vector, made ready for sending.
class Route {
public:
    Route() = default;
    static Result<Route> to(const Adapter &adapter, const rxe_address &address);
    // For a connected QP, which cannot change between slices and packets at just any moment.
    void settle() { is_settled_ = true; }

    // Whether this device owns the destination, so that no packet is needed. An address handle may
    // outlast the port's LID, and then leads to whoever has that now.
    bool is_local() const
    {
        return local_link_ && (is_settled_ || fabric_->lids().has(envelope_.lrh().destination()));
    }
    bool is_multicast() const { return envelope_.destination().is_multicast(); }
    // Whether a packet has come back along it.
    bool leads_to(const Origin &origin) const
    {
        return origin.link == link() && origin.envelope.answers(envelope_);
    }
    // The longest packet, from BTH to ICRC, that need not be fragmented on its way.
    u32 room() const { return envelope_.is_infiniband() ? fabric_->room_after(envelope_) : ~0U; }

    // The rest is for this folder. The address's flow label, if it has one, overrides `flow`.
    Gid destination() const { return envelope_.destination(); }
    u64 link() const { return envelope_.is_infiniband() ? 0 : link_; }
    Envelope envelope(u32 flow, Qpn sender) const;
    // What a QP of this device sees of a packet of `bytes`.
    Origin as_origin(u32 flow, Qpn sender, u32 bytes) const;

private:
    static Result<Route> by_lid(const Fabric &fabric, const rxe_address &address);

    Envelope envelope_; // on InfiniBand its SLID holds only the path bits
    bool is_settled_ = true;
    u16 local_vlan_ = RXE_NO_VLAN;
    u32 flow_label_ = 0;
    union {
        u64 link_ = 0;
        const Fabric *fabric_;
    };
    u64 local_link_ = 0; // where a QP of this device would receive it; on InfiniBand 1 if it would
};

// Never changes, so an RCU reader needs no gate.
struct AddressHandle : kxx::RcuFreed {
    AddressHandle(const ProtectionDomain &owner, const Route &way) : pd(&owner), route(way) {}

    const ProtectionDomain *const pd;
    const Route route;
    u32 number = 0;
};

} // namespace rxe
