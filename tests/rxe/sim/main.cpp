// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "scenario.hpp"

#include <cstdio>
#include <cstdlib>

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        std::fprintf(stderr,
                     "usage: %s SEED           replay one seed, and print its packets\n"
                     "       %s FIRST COUNT    run many\n",
                     argv[0], argv[0]);
        return 2;
    }
    const u64 first = std::strtoull(argv[1], nullptr, 0);
    const u64 count = argc == 3 ? std::strtoull(argv[2], nullptr, 0) : 1;

    constexpr u32 kMostFailures = 10;
    u64 seeds = 0;
    u32 failures = 0;
    sim::Outcome total;
    for (; seeds < count && failures < kMostFailures; seeds++) {
        const sim::Outcome outcome = sim::run_scenario(first + seeds, argc == 2);
        if (!outcome.violation.empty()) {
            std::printf("seed %llu: %s\n", first + seeds, outcome.violation.c_str());
            failures++;
        }
        total.successes += outcome.successes;
        for (u32 counter = 0; counter < RXE_COUNTER_COUNT; counter++)
            total.counters[counter] += outcome.counters[counter];
        if (seeds % 10'000 == 9'999)
            std::printf("%llu seeds\n", seeds + 1);
        std::fflush(stdout);
    }

    std::printf("%llu requests, %llu packets, %llu resent, %llu timeouts\n", total.successes,
                total.counters[RXE_SENT_PKTS], total.counters[RXE_RESENT_PKTS],
                total.counters[RXE_COMPLETER_RETRY_ERR]);
    std::printf("%llu seeds, %u failed\n", seeds, failures);
    return failures > 0 || seeds == 0;
}
