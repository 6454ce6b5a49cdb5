// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <accel/host.h>
#include <transport/queue_pair.hpp>

namespace rxe {

// One receive queue of an IPoIB interface. Batches wait here, whole and unchecked, for the host's
// poll, which checks each packet and hands its payload to the stack.
class AccelReceiver : kxx::Pinned {
public:
    AccelReceiver(const QpContext &qp, Backlog &backlog, rxe_host_accel *host, u64 link, u32 queue)
        : qp_(qp), backlog_(backlog), host_(host), link_(link), queue_(queue)
    {
    }

    // About what it costs to hold a buffer that was made on this host.
    static constexpr u32 footprint(u32 bytes) { return bytes + 1024; }

    void take(const Origin &origin, const PacketRun &run);
    Verdict take(Request &request);

    u32 poll(u32 budget);
    void purge();

private:
    // As with a QP, a softirq leaves more than this to a worker: one flow then has two CPUs.
    static constexpr u32 kMostInline = 16 << 10;
    // A shorter datagram is copied, so that it does not hold a batch's pages in some socket.
    static constexpr u32 kLeastBorrowed = 1024;

    struct Inbox {
        Arrivals arrivals;
    };

    void deliver_front(Arrival &arrival);

    const QpContext &qp_;
    Backlog &backlog_;
    rxe_host_accel *const host_;
    const u64 link_;
    const u32 queue_;
    kxx::Guarded<Inbox> inbox_{"rxe ipoib inbox"};
    Arrivals polled_; // the poll's own
};

} // namespace rxe
