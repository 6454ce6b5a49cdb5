// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include "endpoint.hpp"

namespace sim {

// What the network does to packets. Chances are in a thousand.
struct Faults {
    u32 drop = 0;
    u32 duplicate = 0;
    u32 corrupt = 0;
    u32 reorder = 0; // held back for a few round trips
    u32 delay = 0;   // or for longer than an ACK timeout
    u32 mark = 0;    // as congested
    u32 whole = 0;   // that a batch shares one fate
};

// A world's wire.
class Weather {
public:
    static constexpr u64 kLongestDelay = 30 * kMillisecond;

    Weather();

    Faults faults;
    u32 mute = 0; // a bit for each host that nobody hears
    u32 deaf = 0;
    bool prints = false;
    u64 lost = 0; // packets

private:
    enum class Fate : u8 { None, Drop, Duplicate, Corrupt, Reorder, Delay, Mark };

    Fate draw();
    void print(Fate fate, const Frame &frame) const;
    void carry(Frame frame);
    void inflict(Fate fate, Frame frame);

    World &world_ = World::current();
};

} // namespace sim
