// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/clock.hpp>
#include <objects/qp_context.hpp>
#include <objects/receive_queue.hpp>

namespace rxe {

// A QP in the error state must flush the receives that a process posts without a system call.
// Draining a queue is the usual reason for that state, so at first the QP looks for itself, at
// growing intervals. Then its host watches.
class LateReceives {
public:
    // Sees to it that the QP runs again.
    void expect(const QpContext &qp, ReceiveQueue &receives, Clock &clock)
    {
        constexpr u64 kIntervals[] = {1, 4, 16, 64, 256}; // milliseconds

        if (next_look_.is_set() && !next_look_.expire(clock))
            return;
        if (looks_ < Span<const u64>(kIntervals).size()) {
            next_look_ = Deadline(clock, kIntervals[looks_++] * kMillisecond);
            return;
        }
        const u32 &index = receives.producer_index();
        rxe_host_qp_watch(qp.host, &index, kxx::load_acquire(index));
    }

    Deadline deadline() const { return next_look_; }

private:
    Deadline next_look_;
    u8 looks_ = 0;
};

} // namespace rxe
