// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <rxe/fake/world.hpp>

#include <string>

namespace sim {

struct Outcome {
    std::string violation; // empty if there was none
    u64 successes = 0;     // requests
    u64 nanoseconds = 0;   // of virtual time
    u64 counters[RXE_COUNTER_COUNT] = {};

    bool operator==(const Outcome &) const = default;
};

// Draws hosts, traffic and a storm from the seed, and runs them to the end. A crash prints the
// seed.
Outcome run_scenario(u64 seed, bool print_packets = false);

} // namespace sim
