// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What an RC requester sends, and sends again, for each thing that it can hear.
#include "fixture.hpp"

namespace {

using namespace fake;

class Requester : public Scripted {
protected:
    std::string post(u32 opcode, u32 packets, u32 flags = 0)
    {
        const u32 bytes = opcode == RXE_WR_ATOMIC_FETCH_AND_ADD ? 8 : packets * kMtu;
        qp->post({.opcode = opcode,
                  .sges = {memory.sge(0, bytes)},
                  .remote = {0x1000, 0, 0x99},
                  .flags = RXE_SEND_SIGNALED | flags});
        return wait();
    }

    std::string send(u32 packets) { return post(RXE_WR_SEND, packets); }
    std::string read(u32 packets) { return post(RXE_WR_RDMA_READ, packets); }

    static Packet ack(u32 psn, u8 syndrome = kAcked)
    {
        return {.opcode = kAck, .psn = psn, .syndrome = syndrome};
    }

    static Packet nak(u32 psn) { return ack(psn, kNakSequence); }

    static Packet data(u8 opcode, u32 psn)
    {
        return {.opcode = opcode, .psn = psn, .payload = Data(kMtu, psn)};
    }
};

TEST_F(Requester, CompletesOnlyWhatIsAcknowledged)
{
    EXPECT_EQ(send(3), "SendFirst 0, SendMiddle 1, SendLast 2!");
    for (const u32 psn : {-1, 3, 0x7fffff, 1, 1, 0}) // stale, future, partial, duplicate
        EXPECT_EQ(say(ack(psn)), "");
    EXPECT_EQ(status(qp->cq), kNoCompletion);
    say(ack(2));
    say(ack(2));
    EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
    EXPECT_EQ(status(qp->cq), kNoCompletion);
    EXPECT_EQ(wait(10 * kSecond), "");
}

TEST_F(Requester, AsksOnceIn256PacketsOnAQuickPathThatLosesNothing)
{
    u32 sent = 0;
    // Returns the packets that asked for an ACK, counted from the first.
    auto stream = [&](u32 messages, u32 last_opcode = RXE_WR_SEND) {
        for (u32 i = 1; i <= messages; i++)
            qp->enqueue({.opcode = i < messages ? u32{RXE_WR_SEND} : last_opcode,
                         .sges = {memory.sge(0, 64 * kMtu)}});
        check(rxe_core_qp_doorbell(qp->core));
        wait();
        std::vector<u32> asking;
        for (const Packet &packet : heard)
            if (packet.ack_request)
                asking.push_back(packet.psn - sent);
        sent += heard.size();
        return asking;
    };
    auto warm_up = [&] {
        open();
        sent = 0;
        for (u32 round = 0; round < 8; round++) {
            stream(2);
            say(ack(sent - 1));
        }
    };
    using Asking = std::vector<u32>;

    EXPECT_EQ(stream(2), (Asking{63, 127})) << "the path is not known yet";
    warm_up();
    EXPECT_EQ(stream(6), (Asking{255, 383}));
    say(ack(sent - 1));
    const Asking until_the_window_is_full = stream(40);
    ASSERT_TRUE(heard.size() < size_t{40} * 64 && sent % 256 >= 64);
    EXPECT_EQ(until_the_window_is_full.back(), heard.size() - 1);

    warm_up();
    EXPECT_EQ(stream(2, RXE_WR_LOCAL_INV), Asking{63}) << "no packet follows";

    warm_up();
    stream(1);
    say(nak(sent - 1));
    say(ack(sent - 1));
    EXPECT_EQ(stream(3), (Asking{63, 127, 191}));
}

TEST_F(Requester, AsksForAnAckOnlyInTheLastOfSeveralTrains)
{
    qp->destroy();
    qp = &node.qp({.depth = 255});
    qp->aim_at(kPeer, 0x55);
    qp->attr.sq_psn = kFirstPsn;
    qp->bring_up();
    auto chain = [&](u32 requests) {
        for (u32 i = 0; i < requests; i++)
            qp->enqueue({.flags = 0});
        check(rxe_core_qp_doorbell(qp->core));
        return wait();
    };

    EXPECT_EQ(chain(70), "SendOnly 0-69!");
    EXPECT_TRUE(heard[63].ack_request) << "the path is not known yet";
    say(ack(69));
    EXPECT_EQ(chain(70), "SendOnly 70-139!");
    EXPECT_FALSE(heard[63].ack_request);

    say(ack(139));
    qp->enqueue({.flags = 0});
    qp->enqueue({RXE_WR_SEND, {{memory.iova, 8, memory.key ^ 1}}});
    EXPECT_EQ(chain(68), "SendOnly 140, WriteOnly 139!") << "the last train will never go";
}

TEST_F(Requester, AsksForASparedAckIfTheNextRequestFailsAsItBegins)
{
    send(1);
    say(ack(0));
    const Sge good = memory.sge(0, kMtu);
    qp->enqueue({RXE_WR_SEND, {good}});
    qp->enqueue({RXE_WR_SEND, {good}});
    qp->enqueue({RXE_WR_SEND, {good, {good.address, kMtu, good.key ^ 1}}});
    check(rxe_core_qp_doorbell(qp->core));
    EXPECT_EQ(wait(), "SendOnly 1-2, WriteOnly 0!");
    say(ack(2));
    for (const u32 expected : {RXE_WC_SUCCESS, RXE_WC_SUCCESS, RXE_WC_SUCCESS, RXE_WC_LOC_PROT_ERR})
        EXPECT_EQ(status(qp->cq), expected);
}

// With some of the lengths, the doorbell's turn ends between two requests.
TEST_F(Requester, AsksForASparedAckIfSqdHoldsTheNextRequestBack)
{
    u32 asked_apart = 0;
    for (u32 packets = 4; packets <= 64; packets++) {
        create();
        qp->attr.mtu = 4 * kMtu;
        qp->bring_up();
        for (u32 psn = 63; psn < 512; psn += 64) {
            send(4 * 64);
            say(ack(psn));
        }
        send(1); // after a short message, a doorbell has one turn
        say(ack(512));

        for (u32 i = 0; i < 60; i++)
            qp->enqueue({RXE_WR_SEND, {memory.sge(0, packets * qp->attr.mtu)}});
        check(rxe_core_qp_doorbell(qp->core));
        qp->move_to(RXE_QPS_SQD);
        wait();
        ASSERT_FALSE(heard.empty());
        EXPECT_TRUE(heard.back().ack_request) << packets;
        asked_apart += heard.back().opcode == kWriteOnly;
    }
    EXPECT_GT(asked_apart, 0U);
}

TEST_F(Requester, GathersReadsAsAFullWindowOpens)
{
    constexpr u32 kEach = 64; // packets
    create();
    qp->attr.max_rd_atomic = 32;
    qp->bring_up();
    u32 asked = 0;
    u32 answered = 0;
    // Returns how many requests that draws.
    auto answer_one = [&] {
        std::vector<Packet> middles;
        for (u32 i = 0; i < kEach; i++)
            middles.push_back(data(kReadMiddle, answered * kEach + i));
        answered++;
        node.receive(frame_of(middles));
        wait(20 * kMicrosecond);
        asked += heard.size();
        return heard.size();
    };

    for (u32 i = 0; i < 60; i++)
        qp->enqueue({RXE_WR_RDMA_READ, {memory.sge(0, kEach * kMtu)}, {0x1000, 0, 0x99}, 0});
    check(rxe_core_qp_doorbell(qp->core));
    wait(20 * kMicrosecond);
    asked = heard.size();
    while (answered < 20) // the window grows to 512 packets
        answer_one();
    while (answered < 40) {
        const size_t requests = answer_one();
        EXPECT_TRUE(requests == 0 || requests == 4) << requests;
        EXPECT_GE(asked - answered, 5U);
    }
}

TEST_F(Requester, IgnoresStaleAndFutureNaks)
{
    send(3);
    say(ack(0));
    for (const u8 syndrome : {kNakSequence, kNotReady, kNakAccess})
        for (const u32 psn : {0, 3})
            EXPECT_EQ(say(ack(psn, syndrome)), "");
    EXPECT_EQ(qp->state(), RXE_QPS_RTS);
}

TEST_F(Requester, ResendsOnlyTheGapToAPeerThatKeeps)
{
    send(40);
    EXPECT_EQ(say(nak(5)), "SendMiddle 5!");
    EXPECT_EQ(say(nak(5)), "");
    EXPECT_EQ(say_batch({ack(5), nak(6)}), "SendMiddle 6-9!");
    EXPECT_EQ(say_batch({ack(19), nak(20)}), "SendMiddle 20!");
    EXPECT_EQ(say(ack(39)), "");
    EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
}

TEST_F(Requester, RepairsARunThatWasLostAgainAfterOneProbe)
{
    send(40);
    say(nak(5));
    EXPECT_EQ(say_batch({ack(5), nak(6)}), "SendMiddle 6-9!");
    EXPECT_EQ(say_batch({ack(6), nak(7)}), "");
    EXPECT_EQ(wait(10 * kMillisecond), "SendMiddle 7!, SendLast 39!");
    EXPECT_EQ(say_batch({ack(7), nak(8)}), "SendMiddle 8-11!");
}

TEST_F(Requester, TakesAnAckAndALaterNakForALongerGap)
{
    send(10);
    EXPECT_EQ(say(nak(1)), "SendMiddle 1!");
    say(ack(1));
    EXPECT_EQ(say(nak(2)), "SendMiddle 2-5!");
}

TEST_F(Requester, LearnsThatAPeerDropsAndSpendsNoRetryOnNaks)
{
    create();
    qp->attr.retry_count = 0;
    qp->bring_up();
    send(10);
    EXPECT_EQ(say(nak(1)), "SendMiddle 1!");
    EXPECT_EQ(say(ack(1)), "");
    EXPECT_EQ(wait(kMillisecond), "SendMiddle 2-8, SendLast 9!");
    say(ack(9));
    send(10);
    EXPECT_EQ(say(nak(11)), "SendMiddle 11!");
    say(ack(11));
    wait(kMillisecond);
    say(ack(19));
    send(10);
    EXPECT_EQ(say(nak(21)), "SendMiddle 21-28, SendLast 29!");
    EXPECT_EQ(qp->state(), RXE_QPS_RTS);
}

TEST_F(Requester, ProbesWithoutPuttingOffTheTimeout)
{
    send(4);
    EXPECT_EQ(wait(10 * kMillisecond), "SendFirst 0!, SendLast 3!");
    wait(56 * kMillisecond);
    EXPECT_EQ(count(RXE_COMPLETER_RETRY_ERR), 0U);
    EXPECT_EQ(wait(2 * kMillisecond), "SendFirst 0, SendMiddle 1-2, SendLast 3!");
    EXPECT_EQ(count(RXE_COMPLETER_RETRY_ERR), 1U);
}

TEST_F(Requester, NeverProbesWithARead)
{
    EXPECT_EQ(read(4), "Read 0!");
    EXPECT_EQ(wait(66 * kMillisecond), "");
    EXPECT_EQ(wait(2 * kMillisecond), "Read 0!");
}

TEST_F(Requester, AsksForASilentReadEarlyOnceResponsesHaveBeenLost)
{
    read(3);
    read(1);
    say(data(kReadFirst, 0));
    EXPECT_EQ(say(data(kReadLast, 2)), "Read 1!, Read 3!");
    say(data(kReadFirst, 1));
    EXPECT_EQ(wait(10 * kMillisecond), "Read 2-3!");
    EXPECT_EQ(count(RXE_COMPLETER_RETRY_ERR), 0U);
}

TEST_F(Requester, GivesUpAfterItsRetries)
{
    create();
    qp->attr.retry_count = 2;
    qp->bring_up();
    read(1);
    EXPECT_EQ(wait(10 * kSecond), "Read 0!, Read 0!");
    EXPECT_EQ(status(qp->cq), RXE_WC_RETRY_EXC_ERR);
    EXPECT_EQ(count(RXE_RETRY_EXCEEDED_ERR), 1U);
}

TEST_F(Requester, LetsNoAckStandInForAResponse)
{
    for (const u32 opcode : {RXE_WR_RDMA_READ, RXE_WR_ATOMIC_FETCH_AND_ADD}) {
        open();
        const std::string request = post(opcode, 1);
        send(1);
        EXPECT_EQ(say(ack(1)), request + ", SendOnly 1!");
        say(ack(0));
        EXPECT_EQ(status(qp->cq), kNoCompletion);
    }
}

TEST_F(Requester, ResumesAReadAndAcceptsAnyOpcodeForIt)
{
    for (const u8 resumed : {kReadFirst, kReadMiddle}) {
        open();
        memory.blank({memory.all()});
        read(4);
        say(data(kReadFirst, 0));
        EXPECT_EQ(say(data(kReadMiddle, 2)), "Read 1!");
        EXPECT_EQ(heard[0].address, 0x1000 + kMtu);
        EXPECT_EQ(heard[0].length, 3 * kMtu);
        EXPECT_EQ(say(data(kReadLast, 3)), "");
        EXPECT_EQ(say(ack(-1)), ""); // as Linux's rxe answers a duplicate
        for (const Packet &packet :
             {data(resumed, 1), data(kReadFirst, 0), data(kReadMiddle, 2), data(kReadLast, 3)})
            EXPECT_EQ(say(packet), "");
        EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
        for (u32 psn = 0; psn < 4; psn++)
            EXPECT_EQ(memory.read(psn * kMtu, kMtu), Data(kMtu, psn));
    }
}

TEST_F(Requester, AsksForAMissingResponseOnlyAFewTimes)
{
    read(2);
    u32 requests = 0;
    for (int copy = 0; copy < 20; copy++)
        requests += say(data(kReadLast, 1)) == "Read 0!";
    EXPECT_EQ(requests, 3U);
    EXPECT_EQ(wait(60 * kMillisecond), "");
    EXPECT_EQ(wait(10 * kMillisecond), "Read 0!");
}

TEST_F(Requester, FailsOnAResponseThatDoesNotSuit)
{
    Packet too_long = data(kReadOnly, 0);
    too_long.payload.resize(kMtu + 4);
    const std::pair<u32, Packet> cases[] = {
        {RXE_WR_SEND, data(kReadOnly, 0)}, {RXE_WR_RDMA_READ, too_long},
        {RXE_WR_RDMA_READ, {kAtomicAck}},  {RXE_WR_ATOMIC_FETCH_AND_ADD, data(kReadOnly, 0)},
        {RXE_WR_SEND, ack(0, 0x7f)},
    };
    for (const auto &[opcode, response] : cases) {
        open();
        post(opcode, 1);
        say(response);
        EXPECT_EQ(status(qp->cq), RXE_WC_BAD_RESP_ERR);
    }
    EXPECT_TRUE(memory.is_blank());
}

TEST_F(Requester, CompletesWhatPrecedesAFatalNakAndFlushesWhatFollows)
{
    for (int i = 0; i < 3; i++)
        send(1);
    say(ack(1, kNakOperation));
    EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
    EXPECT_EQ(status(qp->cq), RXE_WC_REM_OP_ERR);
    EXPECT_EQ(status(qp->cq), RXE_WC_WR_FLUSH_ERR);
}

TEST_F(Requester, HeedsFencesAndItsLimitOfReads)
{
    for (int i = 0; i < 4; i++)
        read(1);
    EXPECT_EQ(read(1), "");
    EXPECT_EQ(post(RXE_WR_SEND, 1, RXE_SEND_FENCE), "");
    EXPECT_EQ(say(data(kReadOnly, 0)), "Read 4!");
    for (u32 psn = 1; psn < 4; psn++)
        EXPECT_EQ(say(data(kReadOnly, psn)), "");
    EXPECT_EQ(say(data(kReadOnly, 4)), "SendOnly 5!");
}

TEST_F(Requester, StopsAtItsWindowWhichATimeoutShrinks)
{
    EXPECT_EQ(send(300), "SendFirst 0, SendMiddle 1-127!");
    wait(66 * kMillisecond);
    EXPECT_EQ(wait(2 * kMillisecond), "SendFirst 0, SendMiddle 1-31!");
}

TEST_F(Requester, PausesWhileItsHostsQueueIsFull)
{
    create(RXE_QPT_UC);
    qp->bring_up();
    node.nanoseconds_per_byte = 100;
    for (int i = 0; i < 20; i++)
        qp->post({.sges = {memory.all()}});
    wait();
    EXPECT_LT(qp->queued, 600'000U);
    EXPECT_GT(count(RXE_SEND_PAUSES), 0U);
    wait(kSecond);
    EXPECT_EQ(heard.size(), 20 * 300U);
}

} // namespace
