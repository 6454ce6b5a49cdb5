// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What limits one turn of a QP's runner.
#pragma once

#include <kxx/utility.hpp>

namespace rxe {

// No single step of the runner moves more than this.
inline constexpr u32 kSliceBytes = 64 << 10;
inline constexpr u32 kSlicePackets = 64;

constexpr u32 slice_packets(u32 mtu)
{
    return kxx::min(kSlicePackets, kSliceBytes / mtu);
}

// How much work may be done, in bytes. A step that does not fit is left for a later turn.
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

} // namespace rxe
