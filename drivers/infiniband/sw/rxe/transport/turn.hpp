// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What limits one turn of a QP's runner.
#pragma once

#include <host.h>
#include <kxx/utility.hpp>

namespace rxe {

inline constexpr u64 kMillisecond = 1'000'000;

// No single step of the runner moves more than this.
inline constexpr u32 kSliceBytes = 64 << 10;
inline constexpr u32 kSlicePackets = 64;

constexpr u32 slice_packets(u32 mtu)
{
    return kxx::min(kSlicePackets, kSliceBytes / mtu);
}

// How much work may be done, in bytes. A step that does not fit is left whole for a later turn.
class Budget {
public:
    static constexpr u32 kPacketCost = 256;

    explicit Budget(u32 bytes) : left_(bytes) {}

    bool take(u32 bytes, u32 packets = 1)
    {
        const u32 cost = bytes + packets * kPacketCost;
        if (cost > left_) {
            ran_out_ = true;
            return false;
        }
        left_ -= cost;
        return true;
    }

    bool ran_out() const { return ran_out_; }

private:
    u32 left_;
    bool ran_out_ = false;
};

// A turn's budgets: for each of receiving and completing, and for each of sending and replying.
struct Share {
    u32 in;
    u32 out;
};

// Whether work that is left to a worker would first wait behind several other QPs.
inline bool workers_are_crowded()
{
    return rxe_host_waiting_per_worker() >= 2;
}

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
