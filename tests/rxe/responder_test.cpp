// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What an RC responder answers, packet by packet.
#include "fixture.hpp"

namespace {

using namespace fake;

class Responder : public Scripted {
protected:
    // Packet N writes a word of Ns to the Nth word.
    Packet write(u32 psn, bool ack_request = true) const
    {
        Packet packet{kWriteOnly, psn, ack_request, memory.iova + 8 * psn, memory.key, 8};
        packet.payload.assign(8, psn);
        return packet;
    }

    std::vector<Packet> writes(u32 from, u32 to) const
    {
        std::vector<Packet> packets;
        for (u32 psn = from; psn <= to; psn++)
            packets.push_back(write(psn, psn == to));
        return packets;
    }

    Packet read(u32 psn, u32 packets, u32 skipped = 0) const
    {
        return {kRead, psn, true, memory.iova + skipped * kMtu, memory.key, packets * kMtu};
    }

    Packet add(u32 psn) const { return {kFetchAdd, psn, true, memory.iova, memory.key, 0, 1}; }

    static Packet send(u8 opcode, u32 psn, u32 bytes = kMtu)
    {
        return {.opcode = opcode, .psn = psn, .ack_request = true, .payload = Data(bytes, psn)};
    }

    bool has(u32 psn) const { return memory.read(8 * psn, 8) == Data(8, psn); }
};

TEST_F(Responder, AcknowledgesWhenAskedAndOnceForABatch)
{
    EXPECT_EQ(say(write(0, false)), "");
    EXPECT_EQ(say_batch({write(1), write(2), write(3)}), "Ack 3");
    EXPECT_EQ(heard[0].msn, 4U);
    EXPECT_TRUE(has(0) && has(3));
}

TEST_F(Responder, GathersTheMiddleOfAMessageButNotForEver)
{
    qp->post_receive({memory.all()});
    say(send(kSendFirst, 0));
    Packet middle = send(kSendMiddle, 2);
    middle.ack_request = false;
    EXPECT_EQ(say(middle), "");
    EXPECT_EQ(wait(5 * kMillisecond), "Nak 1");

    say(send(kSendMiddle, 1));
    middle.psn = 3 + 16; // a multiple of 16 on the wire
    EXPECT_EQ(say(middle), "Nak 3");
}

TEST_F(Responder, AnswersDuplicateWritesWithoutExecutingThem)
{
    say_batch(writes(0, 4));
    memory.blank({memory.all()});
    EXPECT_EQ(say(write(4)), "Ack 4");
    EXPECT_EQ(say(write(1)), "Ack 4");
    Packet stale = write(1);
    stale.psn = -0x7ffff0;
    EXPECT_EQ(say(stale), "Ack 4");
    EXPECT_TRUE(memory.is_blank());
    EXPECT_EQ(count(RXE_DUPLICATE_REQUEST), 3U);
}

TEST_F(Responder, GivesADuplicateSendNoReceive)
{
    qp->post_receive({memory.all()});
    qp->post_receive({memory.all()});
    EXPECT_EQ(say(send(kSendOnly, 0)), "Ack 0");
    EXPECT_EQ(say(send(kSendOnly, 0)), "Ack 0");
    EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
    EXPECT_EQ(status(qp->cq), kNoCompletion);
}

TEST_F(Responder, KeepsEarlyPacketsAndSendsOneNak)
{
    EXPECT_EQ(say(write(3)), "Nak 0");
    EXPECT_EQ(say(write(1)), "");
    EXPECT_EQ(say(write(2)), "");
    EXPECT_EQ(say(write(2)), "");
    EXPECT_TRUE(memory.is_blank());
    EXPECT_EQ(say(write(0)), "Ack 3");
    EXPECT_TRUE(has(0) && has(1) && has(2) && has(3));
}

TEST_F(Responder, KeepsEveryKindOfEarlyRequest)
{
    qp->post_receive({memory.sge(1000, kMtu)});
    EXPECT_EQ(say(read(1, 2)), "Nak 0");
    EXPECT_EQ(say(add(3)), "");
    EXPECT_EQ(say(send(kSendOnly, 4)), "");
    EXPECT_EQ(say(write(0)), "ReadFirst 1, ReadLast 2, AtomicAck 3, Ack 4");
    EXPECT_EQ(heard[0].payload[0], 0); // after the WRITE, and before the atomic
    EXPECT_EQ(memory.word(0), 1U);
}

TEST_F(Responder, DoesNotKeepWhatIsFarAhead)
{
    Packet far = write(1);
    far.psn = 0x7fffff;
    EXPECT_EQ(say(far), "Nak 0");
    EXPECT_EQ(live_buffers(), 0U);
    EXPECT_EQ(count(RXE_DROP_BAD_PSN), 1U);
}

TEST_F(Responder, SendsAnAckBeforeTheNakForTheNextGap)
{
    EXPECT_EQ(say_batch({write(1), write(3)}), "Nak 0");
    EXPECT_EQ(say(write(0)), "Ack 1, Nak 2");
}

TEST_F(Responder, RepeatsTheLastAckAfterAReplay)
{
    say_batch(writes(1, 5));
    EXPECT_EQ(say(write(0)), "Ack 5");
    EXPECT_EQ(say_batch(writes(1, 5)), "Ack 5");
    EXPECT_EQ(wait(kSecond), "Ack 5, Ack 5, Ack 5");
    EXPECT_EQ(wait(kSecond), "");
}

TEST_F(Responder, StopsKeepingForAPeerThatGoesBackN)
{
    for (u32 gap = 0; gap < 30; gap += 10) {
        say_batch(writes(gap + 1, gap + 9));
        EXPECT_EQ(live_buffers(), 1U);
        say(write(gap));
        say_batch(writes(gap + 1, gap + 9));
    }
    EXPECT_EQ(say_batch(writes(31, 39)), "Nak 30");
    EXPECT_EQ(live_buffers(), 0U);
}

TEST_F(Responder, DropsKeptPacketsOnRnrResetAndError)
{
    say(write(1));
    EXPECT_EQ(say(send(kSendOnly, 0)), "NotReady 0");
    EXPECT_EQ(heard[0].syndrome, kNotReady | qp->attr.min_rnr_timer);
    EXPECT_EQ(say(write(1)), "");
    EXPECT_EQ(live_buffers(), 0U);

    for (const rxe_qp_state state : {RXE_QPS_RESET, RXE_QPS_ERR}) {
        open();
        say(write(1));
        EXPECT_EQ(live_buffers(), 1U);
        qp->move_to(state);
        EXPECT_EQ(live_buffers(), 0U);
    }
}

TEST_F(Responder, ExecutesAnAtomicOnceAndRemembersItsAnswer)
{
    const u64 before = memory.word(0);
    for (u32 psn = 0; psn < 9; psn++)
        say(add(psn));
    EXPECT_EQ(say(add(1)), "AtomicAck 1");
    EXPECT_EQ(heard[0].operand, before + 1);
    EXPECT_EQ(say(add(0)), ""); // the QP remembers eight
    EXPECT_EQ(memory.word(0), before + 9);
}

TEST_F(Responder, AnswersADuplicateReadFromWhereItAsks)
{
    memory.write(0, world.random.data(4 * kMtu));
    EXPECT_EQ(say(read(0, 4)), "ReadFirst 0, ReadMiddle 1-2, ReadLast 3");
    EXPECT_EQ(say(read(2, 2, 2)), "ReadFirst 2, ReadLast 3");
    EXPECT_EQ(heard[0].payload, memory.read(2 * kMtu, kMtu));
    EXPECT_EQ(say(read(0, 1)), "ReadOnly 0");
    EXPECT_EQ(say(read(2, 3, 2)), ""); // longer than it was
}

TEST_F(Responder, ChecksTheKeyOfADuplicateRead)
{
    say(read(0, 1));
    Mr &secret = node.mr(kMtu, RXE_ACCESS_LOCAL_WRITE);
    Packet forged = read(0, 1);
    forged.key = secret.key;
    EXPECT_EQ(say(forged), "");
    EXPECT_EQ(qp->state(), RXE_QPS_RTS);
}

TEST_F(Responder, RepeatsNoReadOnceItsQpHasLostTheRight)
{
    EXPECT_EQ(say(read(0, 1)), "ReadOnly 0");
    const rxe_qp_attr attr{.access = RXE_ACCESS_REMOTE_WRITE};
    check(rxe_core_qp_modify(qp->core, RXE_QPS_RTS, &attr, RXE_QP_ACCESS_FLAGS));
    EXPECT_EQ(say(read(0, 1)), "");
}

TEST_F(Responder, NeverAcknowledgesAReadWithTheAckOfADuplicate)
{
    say(write(0));
    say(read(1, 1));
    EXPECT_EQ(say(write(0)), "Ack 0");
}

// The requester may have received the start of the first response since it went back.
TEST_F(Responder, PutsNoOlderAckBetweenAResponseAndItsReplay)
{
    say(write(0));
    say(read(1, 3));
    EXPECT_EQ(say(write(0)), "");
    EXPECT_EQ(say(read(1, 3)), "ReadFirst 1, ReadMiddle 2, ReadLast 3");
    EXPECT_EQ(wait(kSecond), "");

    // A requester whose window does not reach the READ needs it.
    EXPECT_EQ(say(write(0)), "");
    EXPECT_EQ(wait(5 * kMillisecond), "Ack 0");
}

TEST_F(Responder, SendsNoAckInsideAReadResponse)
{
    say(write(0));
    say(add(1));
    say(read(2, 1));
    // A full queue pauses the response for a millisecond.
    node.queue_limit = 4 * kMtu;
    ASSERT_EQ(say(read(3, 300)), "ReadFirst 3, ReadMiddle 4");
    node.queue_limit = ~0U;

    // Duplicates bring older answers back in front of it.
    for (const Packet &duplicate : {write(0), read(2, 1), write(0), add(1), write(0)})
        EXPECT_EQ(say(duplicate), "");
    const std::string answers = wait(kSecond);
    EXPECT_LT(answers.find("ReadLast 302"), answers.find(" Ack")) << answers;
}

TEST_F(Responder, HoldsAWriteBackUntilAnEarlierReadHasBeenSent)
{
    Packet last_word = write(300);
    last_word.address = memory.iova + memory.size - 8;
    node.receive(frame_of({read(0, 300)}));
    EXPECT_EQ(say(last_word), "ReadFirst 0, ReadMiddle 1-298, ReadLast 299, Ack 300");
    EXPECT_EQ(heard[299].payload, Data(kMtu, Memory::kBlank));
}

TEST_F(Responder, FailsAReadWhoseMemoryGoesMidway)
{
    node.receive(frame_of({read(0, 300)}));
    memory.deregister();
    EXPECT_EQ(wait(), "NakAccess 0");
    EXPECT_EQ(qp->events, Events{RXE_EVENT_QP_ACCESS_ERR});
}

TEST_F(Responder, EndsTheConnectionOnAMalformedRequest)
{
    auto changed = [](Packet packet, auto Packet::*field, auto value) {
        packet.*field = value;
        return packet;
    };
    const std::vector<Packet> scripts[] = {
        {send(kSendMiddle, 0)},
        {send(kSendFirst, 0), send(kSendFirst, 1)},
        {send(kSendFirst, 0), send(kWriteLast, 1)},
        {send(kSendFirst, 0), read(1, 1)},
        {send(kSendFirst, 0, kMtu - 4)},
        {send(kSendOnly, 0, kMtu + 4)},
        {changed(write(0), &Packet::length, 4)},
        {changed(write(0), &Packet::length, 12)},
        {changed(changed(write(0), &Packet::opcode, kWriteFirst), &Packet::payload, Data(kMtu))},
        {changed(read(0, 1), &Packet::length, 0x80000001)},
        {changed(add(0), &Packet::address, memory.iova + 4)},
        {changed(changed(write(0), &Packet::opcode, kAtomicWrite), &Packet::payload, Data(12))},
        {changed(changed(read(0, 1), &Packet::opcode, kFlush), &Packet::flush, 0)},
        {changed(changed(read(0, 1), &Packet::opcode, kFlush), &Packet::flush, 4)},
    };
    for (const auto &script : scripts) {
        SCOPED_TRACE(&script - scripts);
        open();
        qp->post_receive({node.mr(1000).all()});
        std::string answer;
        for (const Packet &packet : script)
            answer = say(packet);
        EXPECT_EQ(answer, "NakInvalid " + std::to_string(script.back().psn));
        EXPECT_EQ(qp->state(), RXE_QPS_ERR);
        EXPECT_EQ(qp->events, Events{RXE_EVENT_QP_REQ_ERR});
    }
    EXPECT_TRUE(memory.is_blank());
}

TEST_F(Responder, WritesNothingPastTheLengthThoughMiddlePacketsGoOn)
{
    Packet first{kWriteFirst, 0, false, memory.iova, memory.key, 3 * kMtu};
    first.payload.assign(kMtu, 1);
    say(first);
    std::vector<Packet> row;
    for (u32 psn = 1; psn < 8; psn++)
        row.push_back({.opcode = kWriteMiddle, .psn = psn, .payload = Data(kMtu, 1)});
    const Data beyond = memory.read(3 * kMtu, 5 * kMtu);

    EXPECT_TRUE(say_batch(row).starts_with("NakInvalid"));
    EXPECT_EQ(qp->state(), RXE_QPS_ERR);
    EXPECT_EQ(memory.read(3 * kMtu, 5 * kMtu), beyond);
}

TEST_F(Responder, OnUcWaitsForPacketsThatWereOvertaken)
{
    open(RXE_QPT_UC);
    for (int i = 0; i < 4; i++)
        qp->post_receive({memory.all()});
    say(send(kUc | kSendOnly, 3, 5));
    say(send(kUc | kSendLast, 2));
    say(send(kUc | kSendFirst, 0));
    wait(10 * kMillisecond);
    EXPECT_EQ(say(send(kUc | kSendMiddle, 1)), "");
    EXPECT_EQ(qp->cq.poll().value().length, 3 * kMtu);
    EXPECT_EQ(qp->cq.poll().value().length, 5U);
    EXPECT_EQ(count(RXE_DROP_BAD_PSN), 0U);
}

TEST_F(Responder, OnUcDoesNotWaitUntilItsReceivesRunOut)
{
    open(RXE_QPT_UC);
    for (int i = 0; i < 8; i++)
        qp->post_receive({memory.all()});
    u32 delivered = 0;
    for (u32 psn = 1; psn <= 100; psn++) {
        say(send(kUc | kSendOnly, psn, 8));
        for (; qp->cq.poll(); delivered++)
            qp->post_receive({memory.all()});
    }
    EXPECT_EQ(delivered, 100U);
}

TEST_F(Responder, OnUcWaitsForManyGapsAtOnceAndForNoneThatIsFarAhead)
{
    open(RXE_QPT_UC);
    for (u32 psn = 1; psn < 20; psn += 2) {
        qp->post_receive({memory.all()});
        qp->post_receive({memory.all()});
        say(send(kUc | kSendOnly, psn, psn));
    }
    wait(20 * kMillisecond);
    for (u32 psn = 1; psn < 20; psn += 2)
        EXPECT_EQ(qp->cq.poll().value().length, psn);

    for (const u32 psn : {30, 100'000}) {
        qp->post_receive({memory.all()});
        say(send(kUc | kSendOnly, psn, psn % 256));
    }
    EXPECT_EQ(qp->cq.poll().value().length, 30U);
    EXPECT_EQ(qp->cq.poll().value().length, 100'000U % 256);
}

TEST_F(Responder, OnUcLosesOnlyTheMessageThatHasAGap)
{
    open(RXE_QPT_UC);
    qp->post_receive({memory.all()}, 7);
    say(send(kUc | kSendFirst, 0));
    say(send(kUc | kSendLast, 2));
    wait(20 * kMillisecond);
    say(send(kUc | kSendMiddle, 1));
    EXPECT_EQ(count(RXE_DROP_BAD_PSN), 2U);

    say(send(kUc | kSendFirst, 10));
    say(send(kUc | kSendLast, 11, 5));
    EXPECT_EQ(wait(20 * kMillisecond), "");
    const Completion completion = qp->cq.poll().value();
    EXPECT_EQ(completion.wr_id, 7U);
    EXPECT_EQ(completion.length, kMtu + 5);
    EXPECT_EQ(memory.read(0, kMtu), Data(kMtu, 10));
}

} // namespace
