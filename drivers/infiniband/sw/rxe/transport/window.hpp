// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/send_queue.hpp>

namespace rxe {

// The congestion window: how many packets may be unacknowledged.
class CongestionWindow {
public:
    u32 packets() const { return scaled_ / kScale; }

    bool has_shrunk() const { return quiet_until_; }

    void on_acked(u32 packets)
    {
        scaled_ = kxx::min(scaled_ + packets * (quiet_until_ ? 1 : kScale / 2), kMost * kScale);
    }

    // Where a loss costs only the lost packets, the window stays large enough for a whole batch.
    void on_loss(Sequence lost, Sequence sent, bool peer_keeps)
    {
        if (lost < quiet_until_)
            return;
        const u32 least = kxx::min(scaled_, (peer_keeps ? kSlicePackets : kLeast) * kScale);
        scaled_ = kxx::max(scaled_ - scaled_ / 4, least);
        quiet_until_ = sent;
    }

    void on_timeout(Sequence sent)
    {
        scaled_ = kLeast * kScale;
        quiet_until_ = sent;
    }

private:
    static constexpr u32 kScale = 16;
    static constexpr u32 kLeast = 32;
    static constexpr u32 kFirst = 128;
    static constexpr u32 kMost = 512;

    u32 scaled_ = kFirst * kScale;
    Sequence quiet_until_ = 0; // losses before this were sent with the larger window
};

} // namespace rxe
