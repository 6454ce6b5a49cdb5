// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <accel/host.h>
#include <accel/segments.hpp>
#include <transport/device.hpp>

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
    enum class Way : bool { Wire, SameDevice };

    // Some of a packet's datagrams, and what they all share.
    struct Job {
        const Route &route;
        Envelope envelope;
        Header header;
        Segments segments;
        u32 first = 0;
        u32 count = 0;
        u32 ip_bytes = 0; // of those, once they are sent
        bool checksummed = false;

        u32 packet_bytes(u32 index);
    };

    // As in Outlet, they count upward.
    u16 ip_id(u32 packet) const { return u16((psn_ + packet).value()); }

    bool send_batch(Job &job, Way way);
    bool fill(rxe_host_buffer *buffer, Job &job);
    void trace(Job &job) const;

    QueuePair &qp_;
    rxe_host_accel *const host_;
    const u32 queue_;
    Psn psn_; // nobody looks at a datagram's, so each queue counts for itself
    rxe_lane lane_{};
    Segments::Scratch scratch_;
};

} // namespace rxe
