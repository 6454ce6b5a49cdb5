// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Path: how packets reach a peer. There are three kinds, and the route says which.
//
// On a wire, packets are RoCEv2. A Batch gathers them under one envelope, each with its ICRC, and
// is the only thing that builds a packet to be sent. The receiver cuts a batch into runs, one for
// each QP, and a run waits as an Arrival, which yields only packets that are whole.
//
// On an InfiniBand port the batches are the same, but the envelope is an LRH and leads each packet.
// They travel in UDP, to the host that the Fabric names for their LID at that moment.
//
// Where this device owns the destination, there are no packets. LocalPath hands the sender's own
// memory to the receiver, a slice at a time, and returns its answer at once. A datagram to a group
// takes both kinds. But injected faults need packets to act on, so while a rule watches them, a
// local route carries packets too: see packet_faults.hpp.
//
// A connected QP hears only from the address that it sends to. Its requests leave in order, and so
// do its responses, but neither waits for the other. Its packets are ECN-capable; datagrams are
// not, since one receiver's congestion should not slow what goes to the others.
#pragma once

#include <path/arrival.hpp>
#include <path/batch.hpp>
#include <path/local.hpp>

namespace rxe {

// One QP's. Its route changes only while neither half of the QP runs.
class Path : kxx::Pinned {
public:
    explicit Path(const QpContext &qp) : qp_(qp) {}

    // A route that a connected QP can have.
    Result<Route> check(rxe_address address) const;
    void connect(const Route &route) { route_ = route; }
    void reset() { loops_ = false; }
    const Route &route() const { return route_; }
    // Whether requests go as slices now. `idle` is whether none awaits an answer.
    bool takes_slices(bool idle);

    // What tells this QP's packets from others between the same two hosts.
    u32 flow() const { return qp_.qpn.value() * kGoldenRatio32 + qp_.attr.dest_qpn; }

    // Whether the QP may hear from there. Without a route it may, and its state drops the packet.
    bool admits(const Origin &origin) const
    {
        if (qp_.service == Service::Ud)
            return qp_.is_smi == origin.is_management();
        return route_.leads_to(origin) || !qp_.can_receive();
    }

    // Moves those that it may hear to the back of `admitted`, and counts the rest as dropped.
    // Returns how many of the admitted packets the network has marked.
    u32 admit_requests(Arrivals &arrivals, Arrivals &admitted) const;
    u32 admit_responses(Arrivals &arrivals, Arrivals &admitted) const;

    Egress egress;

private:
    bool loops_ = false; // a local route carries packets
    const QpContext &qp_;
    Route route_;
};

} // namespace rxe
