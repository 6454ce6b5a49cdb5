// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/cadence.hpp>
#include <transport/pause.hpp>
#include <transport/turn.hpp>

namespace rxe {

// Back-pressure from this host's own queues. A QP may have only so many bytes waiting in a qdisc
// or a NIC. That allowance halves at each sign that it was too much, and grows back slowly.
class Outlet {
public:
    explicit Outlet(const QpContext &qp) : qp_(qp), next_id_(u16(rxe_host_random())) {}

    // The most that the next batch may hold: nothing, during a pause.
    u32 room(Clock &clock);
    void on_sent(u32 bytes) { allowance_.store(kxx::min(allowance_.load() + bytes / 64, kMost)); }
    void on_congestion() { allowance_.store(kxx::max(allowance_.load() / 2, kLeast)); }
    // For a shortage whose end nobody announces.
    void rest(Clock &clock);

    // Any context. True once for each pause, when it is over.
    bool take_wakeup() { return pause_.try_end(qp_, allowance_.load()); }

    void expire(Clock &clock) { resume_.expire(clock); }
    Deadline deadline() const { return resume_; }

    // IP IDs count upward: a middlebox that merges and splits a batch keeps no others.
    u16 next_id() const { return next_id_; }
    void use_ids(u32 count) { next_id_ = u16(next_id_ + count); }

    Cadence cadence;
    // Requests and responses have PSNs of their own, so neither need wait for the other.
    rxe_lane request_lane{};
    rxe_lane response_lane{};

private:
    static constexpr u32 kLeast = 16 << 10;
    static constexpr u32 kMost = 512 << 10;

    const QpContext &qp_;
    kxx::Atomic<u32> allowance_{kMost};
    Pause pause_;
    u16 next_id_;
    Deadline resume_;
};

} // namespace rxe
