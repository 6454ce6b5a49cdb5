// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What QPs make of a bottleneck of 1 Gbit/s, in virtual time.
#include "sim/bottleneck.hpp"

#include <transport/window.hpp>

#include <gtest/gtest.h>

#include <utility>

namespace {

using namespace sim;

constexpr u32 kMessage = 64 << 10;
constexpr u64 kLan = 100 * kMicrosecond;
constexpr u32 kShortQueue = 128;

// Keeps `depth` messages on their way from one host to another.
class Stream {
public:
    Stream(Node &from, Node &to, u32 opcode, u32 depth)
        : near_(opcode == RXE_WR_RDMA_READ ? to : from), far_(&near_ == &to ? from : to),
          qp_(near_.qp({.depth = depth})), wr_{opcode,
                                               {near_.mr(kMessage).all()},
                                               far_.mr(kMessage).all()}
    {
        connect(qp_, far_.qp());
        watch(qp_.cq, [this] {
            while (const auto completion = qp_.cq.poll()) {
                ASSERT_EQ(completion->status, RXE_WC_SUCCESS);
                bytes += kMessage;
                qp_.post(wr_);
            }
        });
        for (u32 i = 0; i < depth; i++)
            qp_.post(wr_);
    }

    u64 bytes = 0;

private:
    Node &near_, &far_;
    Qp &qp_;
    const Wr wr_;
};

struct Trial {
    Bottleneck::Shape shape;
    u32 senders = 1;
    u32 opcode = RXE_WR_RDMA_WRITE;
    u32 depth = 16;
    bool beside_tcp = false;
    bool has_gro = true;
    u64 stall = 0; // at the end of the warm-up
    u64 warm_up = 200 * kMillisecond;
    u64 duration = 600 * kMillisecond;
};

// After the warm-up. Rates are payload, in percent of the bottleneck's.
struct Result {
    double rate;
    double tcp_rate;
    double resent;  // percent of the packets, with probes
    double dropped; // the same
    double slowest; // percent of the mean
};

Result run(const Trial &trial)
{
    World world;
    world.piece_bytes = 32 << 10;
    world.has_gro = trial.has_gro;
    Node &receiver = world.add_node();
    Bottleneck bottleneck(receiver.number, trial.shape);
    std::vector<Node *> senders;
    std::deque<Stream> streams;
    for (u32 i = 0; i < trial.senders; i++)
        streams.emplace_back(*senders.emplace_back(&world.add_node()), receiver, trial.opcode,
                             trial.depth);
    std::optional<Reno> tcp;
    if (trial.beside_tcp)
        tcp.emplace(bottleneck, trial.shape.round_trip / 2);

    world.run(trial.warm_up);
    world.stall(trial.stall);
    const u64 dropped_at_first = std::exchange(bottleneck.dropped, 0);
    const u64 tcp_at_first = tcp ? tcp->bytes : 0;
    bottleneck.offered = 0;
    for (u32 i = 0; i < trial.senders; i++)
        streams[i].bytes = senders[i]->counters[RXE_RESENT_PKTS] =
            senders[i]->counters[RXE_SENT_PROBES] = 0;
    world.run(trial.duration);

    u64 total = 0, least = ~0ULL, resent = 0;
    for (u32 i = 0; i < trial.senders; i++) {
        total += streams[i].bytes;
        least = std::min(least, streams[i].bytes);
        resent += senders[i]->counters[RXE_RESENT_PKTS] + senders[i]->counters[RXE_SENT_PROBES];
    }
    const double capacity = bottleneck.bytes_in(trial.duration);
    const Result result{
        100 * total / capacity, tcp ? 100 * (tcp->bytes - tcp_at_first) / capacity : 0,
        100.0 * resent / bottleneck.offered, 100.0 * bottleneck.dropped / bottleneck.offered,
        100.0 * least * trial.senders / total};
    std::printf("rate %.0f%%, TCP %.0f%%, resent %.2f%%, dropped %.2f%% after %llu at first, "
                "slowest %.0f%%\n",
                result.rate, result.tcp_rate, result.resent, result.dropped, dropped_at_first,
                result.slowest);
    return result;
}

TEST(Bottleneck, IsFilledAcrossALongPath)
{
    const Result result = run({.shape = {20 * kMillisecond, 5000},
                               .depth = 127,
                               .warm_up = 300 * kMillisecond,
                               .duration = 200 * kMillisecond});
    EXPECT_GE(result.rate, 80);
    EXPECT_EQ(result.dropped, 0);
}

TEST(Bottleneck, IsSharedByManySendersThoughItsQueueIsShort)
{
    const Result result = run({.shape = {kLan, kShortQueue}, .senders = 32});
    EXPECT_GE(result.rate, 80);
    EXPECT_LT(result.resent, 2);
    EXPECT_GE(result.slowest, 50);
}

// An ACK and the NAK behind it then come one at a time.
TEST(Bottleneck, IsSharedByManySendersWithoutGro)
{
    const Result result = run({.shape = {kLan, kShortQueue},
                               .senders = 32,
                               .has_gro = false,
                               .duration = 200 * kMillisecond});
    EXPECT_GE(result.rate, 80);
    EXPECT_LT(result.dropped, 2);
}

// Beside so long a round trip, a full queue would seem empty.
TEST(Bottleneck, IsSharedByManySendersAfterTheirHostHasStalled)
{
    const Result result = run({.shape = {kLan, kShortQueue},
                               .senders = 32,
                               .stall = 30 * kMillisecond,
                               .duration = 200 * kMillisecond});
    EXPECT_GE(result.rate, 80);
    EXPECT_LT(result.dropped, 2);
}

TEST(CongestionWindow, ShrinksForAPeerThatKeepsNothingOnlyIfLossesComeClose)
{
    auto after_a_loss_in_every = [](u32 packets) {
        rxe::CongestionWindow window;
        for (u64 acked = 0; acked < 30 * packets; acked += packets) {
            window.on_loss({acked, acked + 1}, false);
            window.on_acked(packets);
        }
        return window.packets();
    };

    EXPECT_GE(after_a_loss_in_every(100), 32U);
    EXPECT_LE(after_a_loss_in_every(3), 4U);
}

TEST(Bottleneck, DropsNextToNothingIfItMarks)
{
    const Result result =
        run({.shape = {kLan, kShortQueue, 32}, .senders = 32, .duration = 200 * kMillisecond});
    EXPECT_GE(result.rate, 80);
    EXPECT_LT(result.dropped, 0.1);
    EXPECT_GE(result.slowest, 50);
}

TEST(Bottleneck, DropsNextToNoReadResponseIfItMarks)
{
    const Result result = run({.shape = {kLan, kShortQueue, 32},
                               .senders = 4,
                               .opcode = RXE_WR_RDMA_READ,
                               .duration = 200 * kMillisecond});
    EXPECT_GE(result.rate, 80);
    EXPECT_LT(result.dropped, 0.1);
}

TEST(Bottleneck, IsSharedWithTcp)
{
    for (const u32 marks_from : {~0U, 32U}) {
        const Result result = run({.shape = {kLan, kShortQueue, marks_from},
                                   .beside_tcp = true,
                                   .duration = 400 * kMillisecond});
        EXPECT_GE(result.rate, 25);
        EXPECT_GE(result.tcp_rate, 25);
    }
}

} // namespace
