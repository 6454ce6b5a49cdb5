// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/clock.hpp>

namespace rxe {

// A rate for what has no window. It costs nothing until the first CNP. congestion.hpp has the
// policy.
class Pacer {
public:
    // The most bytes that the next batch may hold: none, until deadline().
    u32 room(Clock &clock) { return rate_ ? paced_room(clock) : ~0U; }
    void on_sent(u32 bytes, Clock &clock);
    void on_cnp(Clock &clock);
    bool is_pacing() const { return rate_; }

    void expire(Clock &clock) { resume_.expire(clock); }
    Deadline deadline() const { return resume_; }

private:
    u32 paced_room(Clock &clock);

    u32 rate_ = 0;    // bytes a second; zero while nothing is paced
    u32 target_ = 0;  // to which it returns after a cut
    u32 sent_ = 0;    // bytes since the last cut
    u32 cut_at_ = 0;  // microseconds, which wrap
    u64 free_at_ = 0; // when all that was sent will have had its time
    Deadline resume_;
};

} // namespace rxe
