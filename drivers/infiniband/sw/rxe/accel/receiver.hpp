// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <accel/host.h>
#include <runner/queue_pair.hpp>

namespace rxe {

// One receive queue of an IPoIB interface. Batches wait here, whole and unchecked, for the host's
// poll, which checks each packet and hands its payload to the stack.
class AccelReceiver : kxx::Pinned {
public:
    AccelReceiver(const QpContext &qp, Backlog &backlog, rxe_host_accel *host, u64 link, u32 queue)
        : qp_(qp), backlog_(backlog), host_(host), link_(link), queue_(queue)
    {
    }

    void take(const Origin &origin, const PacketRun &run);
    Verdict take(Request &request);

    u32 poll(u32 budget);
    void purge();

private:
    // A shorter datagram is copied, so that it does not hold a batch's pages in some socket.
    static constexpr u32 kLeastBorrowed = 1024;

    struct Inbox {
        Arrivals arrivals;
    };

    bool admits(const Origin &origin, u32 packets) const;
    void enqueue(Box<Arrival> arrival, u32 bytes);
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
