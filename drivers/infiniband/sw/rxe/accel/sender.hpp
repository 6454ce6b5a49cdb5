// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <accel/host.h>
#include <accel/segments.hpp>
#include <runner/device.hpp>

namespace rxe {

// One transmit queue of an IPoIB interface. A packet from the stack is copied once, into a batch
// of UD packets, and needs no work request, completion or lock.
class AccelSender : kxx::Pinned {
public:
    AccelSender(QueuePair &qp, rxe_host_accel *host, u32 queue)
        : qp_(qp), host_(host), queue_(queue)
    {
    }

    rxe_accel_sent send(const Route &route, const rxe_accel_packet &packet);

private:
    // A packet's datagrams, and what they all share.
    struct Job {
        const Route &route;
        u32 flow;
        Header header;
        Segments segments;
    };

    // Both return how many of the datagrams went.
    u32 send_locally(Job &job);
    u32 send_in_batches(Job &job, Batch &batch);
    bool select(Job &job, u32 index) const;
    void trace(const Job &job, u32 datagrams) const;

    QueuePair &qp_;
    rxe_host_accel *const host_;
    const u32 queue_;
    Psn psn_; // nobody looks at a datagram's, so each queue counts for itself
    Egress egress_;
    Segments::Scratch scratch_;
};

} // namespace rxe
