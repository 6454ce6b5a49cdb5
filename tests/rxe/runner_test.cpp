// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// When a QP runs at once and when it is left to a worker, and how it ends.
#include "fixture.hpp"

#include <support/kxx_host.hpp>

namespace {

using namespace fake;

class Runner : public Scripted {
protected:
    Runner()
    {
        world.tap = [this](const Frame &) { frames++; };
    }

    // Returns whether the message left before the doorbell returned.
    bool post_short()
    {
        const u32 before = frames;
        qp->post({.opcode = RXE_WR_RDMA_WRITE,
                  .sges = {memory.sge(0, 8)},
                  .remote = {0x1000, 0, 0x99},
                  .flags = RXE_SEND_SIGNALED});
        return frames > before;
    }

    void stream_then_listen()
    {
        for (u32 i = 0; i < 20; i++)
            post_short();
        wait();
        say({.opcode = kAck, .psn = 19, .syndrome = kAcked});
        qp->post_receive({memory.sge(0, 8)});
        say({.opcode = kSendOnly, .psn = 0});
    }

    u32 frames = 0;
};

TEST_F(Runner, SendsAConversationFromItsDoorbell)
{
    for (u32 psn = 0; psn < 20; psn++) {
        EXPECT_TRUE(post_short()) << psn;
        say({.opcode = kAck, .psn = psn, .syndrome = kAcked});
        EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
    }
}

TEST_F(Runner, LeavesARequestToItsOwnDoorbell)
{
    qp->post_receive({memory.sge(0, 8)});
    qp->enqueue({.opcode = RXE_WR_SEND});
    EXPECT_EQ(say({.opcode = kSendOnly, .psn = 0, .ack_request = true}), "Ack 0");
    check(rxe_core_qp_doorbell(qp->core));
    EXPECT_EQ(wait(), "SendOnly 0!");
}

TEST_F(Runner, GathersAStreamIntoOneBatch)
{
    stream_then_listen(); // the doorbells that make the queue grow send at once
    frames = 0;
    u32 at_once = 0;
    for (u32 i = 0; i < 20; i++)
        at_once += post_short();
    wait();
    EXPECT_EQ(at_once, 3U);
    EXPECT_EQ(frames, at_once + 1);
    EXPECT_EQ(heard.size(), 20U);
}

TEST_F(Runner, ReturnsToTheDoorbellWhenThePeerSpeaks)
{
    stream_then_listen();
    EXPECT_TRUE(post_short());
}

TEST_F(Runner, SendsAStreamWithoutWorkersForAWhileAfterTheyWereLate)
{
    stream_then_listen();
    world.worker_delay = 3 * kMillisecond;
    for (u32 i = 0; i < 2; i++) {
        while (post_short()) {
        }
        wait(world.worker_delay);
    }

    for (u32 i = 1; i <= 18; i++)
        EXPECT_EQ(post_short(), i == 16) << i;
    frames = 0;
    wait(kMillisecond / 2);
    EXPECT_EQ(frames, 1U);

    world.stall(300 * kMillisecond);
    world.worker_delay = kMicrosecond;
    wait();
    frames = 0;
    EXPECT_FALSE(post_short());
    wait(2 * world.worker_delay);
    EXPECT_GT(frames, 0U) << "no worker took it";
}

TEST_F(Runner, AnswersLongReadsWhileNoWorkerRuns)
{
    constexpr u32 kPackets = 60;
    world.worker_delay = kSecond;
    auto read = [&](u32 psn) {
        say({.opcode = kRead,
             .psn = psn,
             .address = memory.iova,
             .key = memory.key,
             .length = kPackets * kMtu});
    };

    read(0);
    EXPECT_EQ(heard.size(), 0U);
    rxe_core_qp_overdue(qp->core);
    wait();
    EXPECT_EQ(heard.size(), kPackets);
    read(kPackets);
    EXPECT_EQ(heard.size(), kPackets);
}

TEST_F(Runner, GivesAProcessSeveralTurnsButNotAllThatItAsksFor)
{
    constexpr u32 kBytes = 1 << 20;
    Qp &near = node.qp();
    connect(near, node.qp());
    const Wr write{RXE_WR_RDMA_WRITE, {node.mr(kBytes).all()}, node.mr(kBytes).all()};
    for (u32 i = 0; i < 4; i++)
        near.enqueue(write);
    check(rxe_core_qp_doorbell(near.core)); // makes room for their copies
    wait(kMillisecond);
    while (near.cq.poll()) {
    }

    for (u32 i = 0; i < 4; i++)
        near.enqueue(write);
    check(rxe_core_qp_doorbell(near.core));
    EXPECT_EQ(status(near.cq), RXE_WC_SUCCESS);
    EXPECT_EQ(status(near.cq), kNoCompletion);
    wait();
    for (u32 i = 1; i < 4; i++)
        EXPECT_EQ(status(near.cq), RXE_WC_SUCCESS);
}

TEST_F(Runner, EndsATurnWithAFullBatch)
{
    constexpr u32 kBytes = 1 << 20;
    constexpr u32 kFull = RXE_MAX_BATCH_BYTES / (12 + 1024 + 4);
    Node &far = world.add_node();
    Qp &client = node.qp({.type = RXE_QPT_UC});
    client.aim_at(far.number, 0x55);
    client.attr.mtu = 1024;
    client.bring_up();
    std::vector<u32> batches;
    world.wire = [&](const Frame &frame) { batches.push_back(frame.packets()); };

    client.post({RXE_WR_SEND, {node.mr(kBytes).all()}});
    wait(kMillisecond);
    std::vector<u32> expected(1024 / kFull, kFull);
    expected.push_back(1024 % kFull);
    EXPECT_EQ(batches, expected);
}

TEST_F(Runner, MakesRoomForMoreRequestsWhenThereIsMemory)
{
    post_short();
    support::allocation_fails = [] { return true; };
    post_short();
    support::allocation_fails = nullptr;
    EXPECT_EQ(wait(), "WriteOnly 0!");
    post_short();
    wait();
    EXPECT_EQ(heard.size(), 2U);

    say({.opcode = kAck, .psn = 2, .syndrome = kAcked});
    for (u32 i = 0; i < 3; i++)
        EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
}

TEST_F(Runner, ReceivesABatchAtOnceOnlyIfNoOtherCpuIsFreeToTakeIt)
{
    constexpr u32 kPackets = 60;
    for (const auto &[workers, waiting] : {std::pair{2U, 0U}, {1, 0}, {2, 4}}) {
        world.workers = workers;
        open();
        for (u32 i = 0; i < waiting; i++)
            rxe_core_qp_timer(node.qp().core);
        qp->post_receive({memory.sge(0, kPackets * kMtu)});
        std::vector<Packet> packets;
        for (u32 psn = 0; psn < kPackets; psn++)
            packets.push_back({.opcode = kSendMiddle, .psn = psn, .payload = Data(kMtu, 1)});
        packets.front().opcode = kSendFirst;
        packets.back().opcode = kSendLast;

        world.deliver(frame_of(packets));
        if (workers > 1 && !waiting) {
            EXPECT_EQ(status(qp->cq), kNoCompletion);
            wait();
        }
        EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
    }
}

TEST_F(Runner, LeavesTheMiddleOfAMessageToAWorkerUnlessItWantsAnAnswer)
{
    qp->post_receive({memory.sge(0, 4 * kMtu)});
    auto placed_at_once = [&](Packet packet) {
        packet.payload = Data(kMtu, 0x5a);
        world.deliver(frame_of({packet}));
        return memory.read(packet.psn * kMtu, kMtu) == packet.payload;
    };

    EXPECT_TRUE(placed_at_once({.opcode = kSendFirst, .psn = 0}));
    EXPECT_FALSE(placed_at_once({.opcode = kSendMiddle, .psn = 1}));
    wait(5 * kMillisecond);
    EXPECT_EQ(memory.read(kMtu, kMtu), Data(kMtu, 0x5a));
    EXPECT_TRUE(placed_at_once({.opcode = kSendMiddle, .psn = 2, .ack_request = true}));
    EXPECT_TRUE(placed_at_once({.opcode = kSendLast, .psn = 3}));
}

// A timer that set itself to the past would spin in its softirq, and the worker would never run.
TEST_F(Runner, SetsNoTimerInThePastWhileResponsesWait)
{
    constexpr u32 kPackets = 60;
    qp->post({.opcode = RXE_WR_RDMA_READ,
              .sges = {memory.sge(0, (kPackets + 1) * kMtu)},
              .remote = {0x1000, 0, 0x99}});
    std::vector<Packet> responses;
    for (u32 psn = 1; psn < kPackets; psn++)
        responses.push_back({.opcode = kReadMiddle, .psn = psn, .payload = Data(kMtu, 1)});
    world.worker_delay = kSecond;
    world.deliver(frame_of(responses));

    const u64 end = world.now + kSecond / 2;
    u32 events = 0;
    while (events < 100 && world.step(end))
        events++;
    EXPECT_LT(events, 100U);
}

TEST_F(Runner, SlowsDownForAPeerThatIsNeverReady)
{
    constexpr u8 kShortestWait = 0x20 | 1;
    create();
    qp->attr.rnr_retry = 7;
    qp->bring_up();
    qp->post({.opcode = RXE_WR_SEND});
    wait();
    for (u32 i = 0; i < 7; i++)
        EXPECT_EQ(say({.opcode = kAck, .psn = 0, .syndrome = kShortestWait}), "SendOnly 0!");
    EXPECT_EQ(say({.opcode = kAck, .psn = 0, .syndrome = kShortestWait}), "");
    EXPECT_EQ(wait(kMillisecond), "SendOnly 0!");
}

TEST_F(Runner, RefusesToMoveAHugeQueueWithInterruptsOff)
{
    constexpr u32 kEntries = (1 << 18) - 1;
    Srq &srq = node.make<Srq>(*node.pd, kEntries);
    for (u32 i = 0; i < kEntries; i++)
        srq.ring.post_receive(i, {});
    rxe_ring same_size = srq.ring.shape;
    same_size.memory = nullptr;
    EXPECT_EQ(rxe_core_srq_modify(srq.core, &same_size, nullptr), -EBUSY);
}

TEST_F(Runner, AbortFlushesMoreThanOneTurnCould)
{
    constexpr u32 kDepth = 4095;
    Qp &deep = node.qp({.depth = kDepth, .cq = &node.make<Cq>(node, 2 * kDepth)});
    deep.aim_at(kPeer, 1234);
    deep.bring_up();
    for (u32 i = 0; i < kDepth; i++) {
        deep.post_receive({});
        deep.enqueue({.opcode = RXE_WR_SEND});
    }

    rxe_core_qp_abort(deep.core);
    for (u32 i = 0; i < 2 * kDepth; i++)
        ASSERT_EQ(status(deep.cq), RXE_WC_WR_FLUSH_ERR) << i;
}

} // namespace
