// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "sim/connection.hpp"
#include "sim/go_back_n.hpp"
#include "sim/scenario.hpp"
#include "sim/weather.hpp"

#include <gtest/gtest.h>

namespace {

using namespace sim;

constexpr u64 kSeedsInGroup = 100;

class Seeds : public testing::TestWithParam<u64> {};

TEST_P(Seeds, BreakNoRuleOfTheModel)
{
    Outcome total;
    for (u64 seed = GetParam(); seed < GetParam() + kSeedsInGroup; seed++) {
        const Outcome outcome = run_scenario(seed);
        EXPECT_EQ(outcome.violation, "") << "seed " << seed;
        total.successes += outcome.successes;
        for (u32 counter = 0; counter < RXE_COUNTER_COUNT; counter++)
            total.counters[counter] += outcome.counters[counter];
    }

    // The storms were real.
    EXPECT_GT(total.successes, 20 * kSeedsInGroup);
    for (const rxe_counter counter :
         {RXE_DUPLICATE_REQUEST, RXE_OUT_OF_SEQ_REQUEST, RXE_RCVD_RNR_ERR, RXE_COMPLETER_RETRY_ERR,
          RXE_SEND_ERR, RXE_SENT_PROBES, RXE_SAME_DEVICE_BYTES, RXE_DROP_BAD_ICRC,
          RXE_DROP_NO_MEMORY, RXE_RP_CNP_HANDLED, RXE_PAGE_FAULTS, RXE_PAGE_INVALIDATIONS})
        EXPECT_GT(total.counters[counter], 0U) << "counter " << counter;
}

INSTANTIATE_TEST_SUITE_P(From, Seeds, testing::Range<u64>(1, 600, kSeedsInGroup),
                         testing::PrintToStringParamName());

TEST(Seed, ReplaysItsScenario)
{
    for (u64 seed = 1; seed <= 10; seed++) {
        EXPECT_TRUE(run_scenario(seed) == run_scenario(seed)) << seed;
        EXPECT_FALSE(run_scenario(seed) == run_scenario(seed + 1)) << seed;
    }
}

// What it costs to move about 16,000 packets over a 10 Gbit/s link with a round trip of 100 us.
struct Cost {
    u64 lost;
    u64 resent; // probes too
    u64 timeouts;
    u64 milliseconds;
};

enum class Peer : bool { Core, GoBackN };

Cost cost_of(u32 opcode, u32 bytes, const Faults &faults, Peer peer = Peer::Core)
{
    World world;
    world.latency = 50 * kMicrosecond;
    Weather weather;
    weather.faults = faults;
    Node &near = world.add_node();
    Node &far = world.add_node();
    near.nanoseconds_per_byte = far.nanoseconds_per_byte = 1;

    std::unique_ptr<Endpoint> other;
    if (peer == Peer::Core)
        other = std::make_unique<CoreEndpoint>(far, QpOptions{.depth = 1023}, false);
    else
        other = std::make_unique<GoBackN>(9);
    Connection connection(std::make_unique<CoreEndpoint>(near, QpOptions{}, false),
                          std::move(other));
    const u32 requests = 16'000 / (bytes / 1024);
    connection.start({.rd_atomic = 16}, {{opcode}, requests, bytes, bytes}, {});

    const u64 start = world.now;
    try {
        while (!connection.is_finished() && world.step(start + 60 * kSecond))
            continue;
    } catch (const Violation &violation) {
        ADD_FAILURE() << violation.what;
    }
    EXPECT_EQ(connection.successes(), requests);

    const u64 *reader = opcode == RXE_WR_RDMA_READ ? far.counters : near.counters;
    const Cost cost{weather.lost, reader[RXE_RESENT_PKTS] + near.counters[RXE_SENT_PROBES],
                    near.counters[RXE_COMPLETER_RETRY_ERR], (world.now - start) / kMillisecond};
    std::printf("opcode %u, %u bytes: %llu lost, %llu resent, %llu timeouts, %llu ms\n", opcode,
                bytes, cost.lost, cost.resent, cost.timeouts, cost.milliseconds);
    return cost;
}

TEST(Efficiency, NothingIsResentWithoutLoss)
{
    for (const u32 opcode : {RXE_WR_SEND, RXE_WR_RDMA_WRITE, RXE_WR_RDMA_READ})
        EXPECT_EQ(cost_of(opcode, 64 << 10, {}).resent, 0U);
}

TEST(Efficiency, OnePacketInAHundredCostsLittleMoreThanItself)
{
    for (const u32 opcode : {RXE_WR_SEND, RXE_WR_RDMA_WRITE}) {
        for (const u32 bytes : {4 << 10, 64 << 10}) {
            const Cost cost = cost_of(opcode, bytes, {.drop = 10});
            EXPECT_GT(cost.lost, 100U);
            EXPECT_LE(cost.resent, 2 * cost.lost);
            EXPECT_LE(cost.milliseconds, 70U) << "it has been taken for congestion";
            EXPECT_LE(cost.timeouts, 1U);
        }
    }
}

TEST(Efficiency, LostBatchesCostASmallMultipleOfThemselves)
{
    for (const u32 opcode : {RXE_WR_SEND, RXE_WR_RDMA_WRITE}) {
        const Cost cost = cost_of(opcode, 64 << 10, {.drop = 30, .whole = 1000});
        EXPECT_GT(cost.lost, 100U);
        EXPECT_LE(cost.resent, 3 * cost.lost);
        EXPECT_LE(cost.milliseconds, 100U);
        EXPECT_LE(cost.timeouts, 1U);
    }
}

TEST(Efficiency, HeavyLossCostsFewTimeouts)
{
    for (const u32 drop : {30, 100})
        EXPECT_LE(cost_of(RXE_WR_RDMA_WRITE, 64 << 10, {.drop = drop}).timeouts, 3U);
}

TEST(Efficiency, APeerThatDropsCostsAWindowForEachLossAndNoTimeout)
{
    const Cost cost = cost_of(RXE_WR_RDMA_WRITE, 64 << 10, {.drop = 10}, Peer::GoBackN);
    EXPECT_LE(cost.resent, 32 * cost.lost);
    EXPECT_LE(cost.timeouts, 1U);
}

TEST(Efficiency, ALostReadResponseCostsAWindow)
{
    const Cost cost = cost_of(RXE_WR_RDMA_READ, 64 << 10, {.drop = 10});
    EXPECT_LE(cost.resent, 40 * cost.lost);
    EXPECT_LE(cost.timeouts, 1U);
}

TEST(Efficiency, DisorderDoesNotFeedOnItself)
{
    for (const u32 opcode : {RXE_WR_RDMA_WRITE, RXE_WR_RDMA_READ})
        EXPECT_LE(cost_of(opcode, 64 << 10, {.duplicate = 10, .reorder = 10}).resent, 16'000U);
}

} // namespace
