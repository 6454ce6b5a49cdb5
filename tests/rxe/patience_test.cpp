// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Slow is not dead: time in a host's own queue, a peer that is not ready, an ACK that is late.
#include "fixture.hpp"

namespace {

using namespace fake;

constexpr u64 kTenMegabits = 800; // nanoseconds for a byte

class SlowLink : public Pair {
protected:
    static constexpr u32 kMessage = 64 << 10;

    // Eight QPs share the link, so each message waits for several ACK timeouts.
    void move_five_messages_each(u32 opcode)
    {
        Mr &here = near.mr(kMessage);
        Mr &there = far.mr(kMessage);
        std::vector<Qp *> clients;
        for (int i = 0; i < 8; i++) {
            open();
            clients.push_back(client);
        }
        for (int round = 0; round < 5; round++) {
            for (Qp *qp : clients)
                qp->post({opcode, {here.all()}, there.all()});
            world.run(kSecond);
            for (Qp *qp : clients)
                ASSERT_EQ(status(qp->cq), RXE_WC_SUCCESS);
        }
    }
};

INSTANTIATE_TEST_SUITE_P(, SlowLink, testing::Values(Path::Wire),
                         testing::PrintToStringParamName());

TEST_P(SlowLink, CostsAWriteNoRetryAndNoResend)
{
    near.nanoseconds_per_byte = kTenMegabits;
    move_five_messages_each(RXE_WR_RDMA_WRITE);
    EXPECT_EQ(near.counters[RXE_COMPLETER_RETRY_ERR], 0U);
    EXPECT_EQ(near.counters[RXE_RESENT_PKTS] + near.counters[RXE_SENT_PROBES], 0U);
}

TEST_P(SlowLink, CostsAReadNoSecondResponse)
{
    far.nanoseconds_per_byte = kTenMegabits;
    move_five_messages_each(RXE_WR_RDMA_READ);
    EXPECT_GT(far.counters[RXE_DUPLICATE_REQUEST], 0U);
    EXPECT_EQ(far.counters[RXE_RESENT_PKTS], 0U);
}

TEST_P(SlowLink, StillFindsThatThePeerIsGone)
{
    near.nanoseconds_per_byte = kTenMegabits;
    server->destroy();
    EXPECT_EQ(run({.sges = {local.all()}}), RXE_WC_RETRY_EXC_ERR);
}

TEST_P(SlowLink, IsDeadWhenItsQueueHasStoodForHalfAMinute)
{
    near.nanoseconds_per_byte = 100 * kSecond;
    EXPECT_EQ(run({RXE_WR_RDMA_WRITE}), kNoCompletion);
    world.run(25 * kSecond);
    EXPECT_EQ(status(client->cq), kNoCompletion);
    world.run(5 * kSecond);
    EXPECT_EQ(status(client->cq), RXE_WC_RETRY_EXC_ERR);
}

TEST_P(SlowLink, DoesNotHideALostRequestBehindItsOwnResponses)
{
    Mr &here = near.mr(kBytes);
    near.nanoseconds_per_byte = kTenMegabits;
    const auto wire = std::exchange(world.wire, [](const Frame &) {});
    client->post({RXE_WR_RDMA_WRITE});
    world.run(kMillisecond);
    world.wire = wire;

    // The peer keeps this host's queue from ever being empty.
    for (int i = 0; i < 4; i++)
        server->post({RXE_WR_RDMA_READ, {remote.all()}, here.all()});
    for (const u64 end = world.now + 300 * kMillisecond; world.now < end; world.run(kMillisecond))
        if (status(server->cq) == RXE_WC_SUCCESS)
            server->post({RXE_WR_RDMA_READ, {remote.all()}, here.all()});
    EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);
}

class Patience : public Scripted {
protected:
    static Packet ack(u32 psn, u8 syndrome = kAcked)
    {
        return {.opcode = kAck, .psn = psn, .syndrome = syndrome};
    }
};

TEST_F(Patience, TriesOnePacketUntilThePeerIsReady)
{
    qp->post({.sges = {memory.sge(0, 20 * kMtu)}});
    wait();
    EXPECT_EQ(say(ack(0, kNotReady | 24)), ""); // 41 ms
    EXPECT_EQ(say(ack(0, kNakSequence)), "");
    EXPECT_EQ(say(ack(0, kNotReady | 1)), "");
    EXPECT_EQ(wait(40 * kMillisecond), "");
    EXPECT_EQ(wait(kMillisecond), "SendFirst 0!");
    EXPECT_EQ(wait(10 * kMillisecond), "SendFirst 0!"); // a probe
    EXPECT_EQ(say(ack(0, kNotReady | 1)), "SendFirst 0!");

    EXPECT_EQ(say(ack(0)), "SendMiddle 1-4!");
    EXPECT_EQ(say(ack(4)), "SendMiddle 5-18, SendLast 19!");
    say(ack(19));
    EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
}

// As iSER does, the peer has answered with a SEND that invalidates the request's memory.
TEST_F(Patience, ProbesWithoutMemoryWhoseKeyHasGone)
{
    qp->post({.sges = {memory.sge(0, 3 * kMtu)}});
    wait();
    memory.deregister();

    EXPECT_EQ(wait(10 * kMillisecond), "WriteOnly 16777215!");
    EXPECT_EQ(heard.at(0).length, 0U);
    say(ack(2));
    EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
    EXPECT_EQ(qp->state(), RXE_QPS_RTS);
}

TEST_F(Patience, GoesBackForAReadPastARequestWhoseKeyHasGone)
{
    Mr &sent = node.mr(kMtu);
    qp->post({RXE_WR_RDMA_READ, {memory.sge(0, kMtu)}, {0x1000, 0, 0x99}});
    qp->post({.sges = {sent.all()}});
    wait();
    sent.deregister();

    EXPECT_EQ(say(ack(1)), "Read 0!");
    say({.opcode = kReadOnly, .psn = 0, .payload = Data(kMtu, 0)});
    EXPECT_EQ(wait(10 * kMillisecond), "WriteOnly 0!");
    say(ack(1));
    EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
    EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
}

ON_BOTH_PATHS(DeadKey);

TEST_P(DeadKey, FailsOnlyARetry)
{
    server->move_to(RXE_QPS_RESET);
    client->post({RXE_WR_RDMA_WRITE, {local.all()}, remote.all()});
    world.run(kMillisecond);
    local.deregister();
    server->bring_up();
    world.run(60 * kMillisecond);
    EXPECT_EQ(status(client->cq), kNoCompletion);
    world.run(10 * kMillisecond);
    EXPECT_EQ(status(client->cq), RXE_WC_LOC_PROT_ERR);
}

TEST_P(DeadKey, CostsNothingWhenOnlyTheAckWasLost)
{
    const auto wire = world.wire;
    world.wire = [&](const Frame &frame) {
        if (frame.from() == near.number)
            wire(frame);
    };
    client->post({RXE_WR_RDMA_WRITE, {local.all()}, remote.all()});
    world.run(kMillisecond);
    local.deregister();
    world.wire = wire;
    world.run(kSecond);
    EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);
}

} // namespace
