// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <host.h>

namespace rxe {

// Times are in nanoseconds.
inline constexpr u64 kMicrosecond = 1000;
inline constexpr u64 kMillisecond = 1000 * kMicrosecond;

// A turn reads the time once, and only if it has a use for it.
class Clock {
public:
    u64 now() { return now_ ? now_ : now_ = rxe_host_now(); }

private:
    u64 now_ = 0;
};

// A moment at which something is due, or none.
class Deadline {
public:
    Deadline() = default;
    Deadline(Clock &clock, u64 nanoseconds) : at_(clock.now() + nanoseconds) {}

    bool is_set() const { return at_ != kNever; }
    u64 at() const { return at_; }
    bool operator<(const Deadline &other) const { return at_ < other.at_; }

    // True once, when the moment has come.
    bool expire(Clock &clock)
    {
        if (!is_set() || clock.now() < at_)
            return false;
        at_ = kNever;
        return true;
    }

private:
    static constexpr u64 kNever = ~0ULL;

    u64 at_ = kNever;
};

} // namespace rxe
