// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/clock.hpp>
#include <transport/pause.hpp>

namespace rxe {

// Back-pressure from this host's own queues. A QP has an allowance of bytes in qdiscs and NICs.
//
// The host says only how much of the QP's is waiting. Its queues keep order, so a batch can still
// be among that only if it is more than all that was sent later.
class BackPressure {
public:
    // A count of all that has been sent, in the units of rxe_host_qp_queued(). It wraps.
    using Position = u32;

    explicit BackPressure(const QpContext &qp) : qp_(qp) {}

    // The most that the next batch may hold: nothing, during a pause.
    u32 room(Clock &clock);
    void on_sent(u32 bytes, bool requests);
    void halve() { allowance_.store(kxx::max(allowance_.load() / 2, kLeast)); }
    // For a shortage whose end nobody announces.
    void rest(Clock &clock);

    // Where a batch of `bytes` would end, if it were the next.
    Position after(u32 bytes) const { return sent_ + (bytes ? bytes + RXE_BATCH_OVERHEAD : 0); }
    // Whether what ended there may not have left this host.
    bool may_hold(Position end) const;
    bool may_hold_requests() const { return may_hold(requests_end_); }
    // Whether nothing has left for about as long as the shortest ACK timeout.
    bool has_stood_still() const;

    // Any context.
    void on_departure() { last_departure_.store(rxe_host_coarse_milliseconds()); }
    // Any context. True once for each pause, when it is over.
    bool take_wakeup() { return pause_.try_end(qp_, allowance_.load()); }

    void expire(Clock &clock) { resume_.expire(clock); }
    Deadline deadline() const { return resume_; }

private:
    static constexpr u32 kLeast = 16 << 10;
    static constexpr u32 kMost = 512 << 10;

    const QpContext &qp_;
    kxx::Atomic<u32> allowance_{kMost};
    kxx::Atomic<u32> last_departure_;
    Position sent_ = 0;
    Position requests_end_ = 0;
    Pause pause_;
    Deadline resume_;
};

} // namespace rxe
