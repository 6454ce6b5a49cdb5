// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Rows and trains are taken as one, but each of their packets is judged as if it had come alone.
#include "fixture.hpp"

namespace {

using namespace fake;

// The parameter is the size of a buffer's pieces: some packets straddle two, or all do, or none.
class Together : public Scripted, public testing::WithParamInterface<u32> {
protected:
    static constexpr u32 kPackets = 20;

    Together() { world.piece_bytes = GetParam(); }

    void start_afresh()
    {
        open();
        memory.blank({memory.all()});
    }

    void corrupt(Frame &frame, u32 packet, u32 byte) const
    {
        frame.bytes[packet * frame.stride + byte] ^= 0x10;
    }

    std::string say_frame(const Frame &frame)
    {
        node.receive(frame);
        return wait(5 * kMillisecond);
    }

    // Whether `bytes` from `offset` on are those of `sent`, and nothing else has been written.
    bool holds_only(u32 offset, u32 bytes) const
    {
        Data expected(memory.size, Memory::kBlank);
        std::copy_n(sent.begin(), bytes, expected.begin() + offset);
        return memory.read(0, memory.size) == expected && memory.is_blank_around();
    }

    Data part(u32 index, u32 bytes) const
    {
        return {sent.begin() + size_t{index} * bytes, sent.begin() + size_t{index + 1} * bytes};
    }

    const Data sent = world.random.data(memory.size);
};

class Row : public Together {
protected:
    // Begins a message of kPackets + 2 at `offset`, with packet 0.
    void begin(u8 middle, u32 offset)
    {
        constexpr u32 kBytes = (kPackets + 2) * kMtu;
        start_afresh();
        Packet first{u8(middle - 1), 0, false, memory.iova + offset, memory.key, kBytes};
        first.payload = part(0, kMtu);
        // The SGEs end inside a packet, and inside a word.
        const Sges sges{memory.sge(offset, 1001), memory.sge(offset + 1001, kBytes - 1001)};
        if (middle == kSendMiddle)
            qp->post_receive(sges);
        if (middle == kReadMiddle) {
            qp->post({RXE_WR_RDMA_READ, sges, {0x1000, 0, 0x99}});
            wait();
        }
        say(first);
    }

    std::vector<Packet> middles(u8 opcode, u32 from = 1, u32 to = kPackets) const
    {
        std::vector<Packet> packets;
        for (u32 psn = from; psn <= to; psn++)
            packets.push_back({.opcode = opcode, .psn = psn, .payload = part(psn, kMtu)});
        return packets;
    }

    Packet last(u8 middle) const
    {
        return {.opcode = u8(middle + 1),
                .psn = kPackets + 1,
                .ack_request = middle != kReadMiddle,
                .payload = part(kPackets + 1, kMtu)};
    }
};

INSTANTIATE_TEST_SUITE_P(, Row, testing::Values(100, 1000, 0x10000));

TEST_P(Row, PlacesNoByteOfABadPacketOrOfThoseBehindIt)
{
    for (const u8 opcode : {kWriteMiddle, kSendMiddle, kReadMiddle}) {
        for (u32 bad = 0; bad < kPackets; bad++) {
            SCOPED_TRACE(testing::Message() << "opcode " << int(opcode) << ", packet " << bad);
            const u32 offset = bad % 2 ? 8 * bad : bad;
            begin(opcode, offset);
            const u64 before = count(RXE_DROP_BAD_ICRC);
            Frame frame = frame_of(middles(opcode));
            const u32 places[] = {2, 12, 12 + kMtu - 1, 12 + kMtu + 3}; // P_Key, payload, ICRC
            corrupt(frame, bad, places[bad % 4]);
            say_frame(frame);
            EXPECT_TRUE(holds_only(offset, (1 + bad) * kMtu));
            EXPECT_EQ(count(RXE_DROP_BAD_ICRC), before + 1);

            say_frame(frame_of(middles(opcode, 1 + bad)));
            say(last(opcode));
            EXPECT_TRUE(holds_only(offset, (kPackets + 2) * kMtu));
            EXPECT_EQ(status(qp->cq), opcode == kWriteMiddle ? kNoCompletion : u32{RXE_WC_SUCCESS});
        }
    }
}

TEST_P(Row, DoesNotFailTheQpForALastPacketThatIsDamagedIntoAMiddleOne)
{
    begin(kWriteMiddle, 0);
    std::vector<Packet> packets = middles(kWriteMiddle);
    packets.push_back(last(kWriteMiddle));
    packets.back().ack_request = false;
    Frame frame = frame_of(packets);
    frame.bytes[size_t{kPackets} * frame.stride] = kWriteMiddle;
    say_frame(frame);
    EXPECT_TRUE(holds_only(0, (1 + kPackets) * kMtu));
    EXPECT_EQ(say(last(kWriteMiddle)), "Ack 21");
}

TEST_P(Row, EndsWhereItsMessageMust)
{
    for (const u8 opcode : {kWriteMiddle, kSendMiddle}) {
        begin(opcode, 0);
        // A SEND may fill its receive with middle packets. A WRITE must leave some for its last.
        const u32 taken = opcode == kSendMiddle ? kPackets + 2 : kPackets + 1;
        say_frame(frame_of(middles(opcode, 1, kPackets + 5)));
        ASSERT_EQ(heard.size(), 1U);
        EXPECT_EQ(std::pair(heard[0].syndrome, heard[0].psn), std::pair(kNakInvalid, taken));
        EXPECT_TRUE(holds_only(0, taken * kMtu));
    }
}

TEST_P(Row, TakesPacketsThatGroHasMergedWithOneId)
{
    begin(kWriteMiddle, 0);
    Frame merged = frame_of(middles(kWriteMiddle));
    merged.bytes.clear();
    for (const Packet &packet : middles(kWriteMiddle)) {
        const Frame alone = frame_of({packet});
        merged.bytes.insert(merged.bytes.end(), alone.bytes.begin(), alone.bytes.end());
    }
    say_frame(merged);
    EXPECT_TRUE(holds_only(0, (1 + kPackets) * kMtu));
    EXPECT_EQ(count(RXE_DROP_BAD_ICRC), 0U);
}

class Train : public Together {
protected:
    static constexpr u32 kEach = 36;
    static constexpr u32 kOffset = 100; // so that one of them lies in two pages

    std::vector<Packet> writes() const
    {
        std::vector<Packet> packets;
        for (u32 psn = 0; psn < kPackets; psn++) {
            const Sge to = memory.sge(kOffset + psn * kEach, kEach);
            packets.push_back({kWriteOnly, psn, true, to.address, to.key, kEach});
            packets.back().payload = part(psn, kEach);
        }
        return packets;
    }

    std::string ring()
    {
        check(rxe_core_qp_doorbell(qp->core));
        return wait();
    }
};

INSTANTIATE_TEST_SUITE_P(, Train, testing::Values(40, 1000, 0x10000));

TEST_P(Train, CountsEachWriteAsAMessage)
{
    EXPECT_EQ(say_batch(writes()), "Ack 19");
    EXPECT_EQ(heard[0].msn, kPackets);
    EXPECT_TRUE(holds_only(kOffset, kPackets * kEach));
}

TEST_P(Train, StopsAtAWriteThatIsAmiss)
{
    const Mr &read_only = node.mr(kEach, RXE_ACCESS_REMOTE_READ);
    const std::pair<std::function<void(Packet &)>, u8> faults[] = {
        {[](Packet &packet) { packet.key ^= 1; }, kNakAccess},
        {[&](Packet &packet) { packet.address = memory.iova + memory.size - 1; }, kNakAccess},
        {[&](Packet &packet) { packet.address = memory.iova - 1; }, kNakAccess},
        {[&](Packet &packet) { packet.key = read_only.key, packet.address = read_only.iova; },
         kNakAccess},
        {[](Packet &packet) { packet.length++; }, kNakInvalid},
        {[](Packet &packet) { packet.length--; }, kNakInvalid},
    };
    for (const auto &[spoil, nak] : faults) {
        for (const u32 bad : {0, 1, 2, 9, 19}) {
            start_afresh();
            std::vector<Packet> packets = writes();
            spoil(packets[bad]);
            say_batch(packets);
            ASSERT_FALSE(heard.empty());
            EXPECT_EQ(std::pair(heard.back().syndrome, heard.back().psn), std::pair(nak, bad));
            EXPECT_TRUE(holds_only(kOffset, bad * kEach)) << bad;
        }
    }
    EXPECT_TRUE(read_only.is_blank());
}

TEST_P(Train, StopsAtAWriteWithABadIcrc)
{
    for (u32 bad = 1; bad < kPackets - 1; bad++) {
        start_afresh();
        Frame frame = frame_of(writes());
        corrupt(frame, bad, bad % 2 ? 19 : 30); // its address, or its payload
        EXPECT_EQ(say_frame(frame),
                  "Ack " + std::to_string(bad - 1) + ", Nak " + std::to_string(bad));
        EXPECT_TRUE(holds_only(kOffset, bad * kEach)) << bad;
    }
}

TEST_P(Train, CarriesEachRequestsOwnHeadersAndBytes)
{
    Mr &other = node.mr(kEach);
    memory.write(0, sent);
    other.write(0, part(7, kEach));
    const Sge far{0x1000, 0, 0x99};
    qp->enqueue({RXE_WR_RDMA_WRITE, {memory.sge(0, kEach)}, far});
    qp->enqueue({RXE_WR_RDMA_WRITE, {memory.sge(kEach, kEach)}, {0x2000, 0, 0x98}});
    qp->enqueue({RXE_WR_RDMA_WRITE, {other.all()}, far});
    qp->enqueue({.opcode = RXE_WR_RDMA_WRITE, .remote = far, .bytes = part(3, kEach)});
    qp->enqueue({RXE_WR_SEND});
    qp->enqueue(
        {.sges = {memory.sge(0, 0), memory.sge(4 * kEach, 5), memory.sge(4 * kEach + 5, 31)},
         .flags = RXE_SEND_SOLICITED});
    qp->enqueue({.opcode = RXE_WR_SEND_WITH_IMM, .sges = {memory.sge(0, kMtu)}, .immediate = 5});
    qp->enqueue({RXE_WR_SEND, {memory.sge(0, kMtu + 1)}});
    ring();

    ASSERT_EQ(heard.size(), 9U);
    const std::pair<u8, Data> expected[] = {{kWriteOnly, part(0, kEach)},
                                            {kWriteOnly, part(1, kEach)},
                                            {kWriteOnly, part(7, kEach)},
                                            {kWriteOnly, part(3, kEach)},
                                            {kSendOnly, {}},
                                            {kSendOnly, part(4, kEach)},
                                            {kSendOnlyImm, part(0, kMtu)},
                                            {kSendFirst, part(0, kMtu)}};
    for (u32 i = 0; i < std::size(expected); i++) {
        EXPECT_EQ(std::pair(heard[i].opcode, heard[i].payload), expected[i]) << i;
        EXPECT_EQ(std::pair(heard[i].psn, heard[i].solicited), std::pair(i, i == 5));
    }
    EXPECT_EQ(std::tuple(heard[1].address, heard[1].key, heard[1].length),
              std::tuple(0x2000, 0x98, kEach));
    EXPECT_NE(heard[6].immediate, 0U);
}

TEST_P(Train, SendsNothingFromARequestWithABadKeyOn)
{
    const Sge good = memory.sge(0, kEach);
    const Sge beyond = memory.sge(memory.size - 1, kEach);
    for (const Sges &bad :
         {Sges{{good.address, kEach, good.key ^ 1}}, Sges{beyond}, Sges{good, beyond}}) {
        open();
        for (u32 i = 0; i < 6; i++)
            qp->enqueue({RXE_WR_SEND, i == 3 ? bad : Sges{good}});
        EXPECT_EQ(ring(), "SendOnly 0-2!");
        EXPECT_EQ(say({kAck, 2}), "");
        for (const u32 expected : {RXE_WC_SUCCESS, RXE_WC_SUCCESS, RXE_WC_SUCCESS,
                                   RXE_WC_LOC_PROT_ERR, RXE_WC_WR_FLUSH_ERR, RXE_WC_WR_FLUSH_ERR})
            EXPECT_EQ(status(qp->cq), expected);
    }
}

// Each service and size, with more requests than a turn has room for.
TEST_P(Train, LeavesATurnEnoughForTheRequestThatStopsIt)
{
    for (const u32 type : {RXE_QPT_RC, RXE_QPT_UC}) {
        for (const u32 bytes : {1024, 4096}) {
            create(type);
            qp->attr.mtu = 4096;
            qp->bring_up();
            const Sge good = memory.sge(0, bytes);
            qp->enqueue({RXE_WR_SEND, {{good.address, bytes, good.key ^ 1}}});
            for (u32 i = 0; i < 62; i++)
                qp->enqueue({RXE_WR_SEND, {good}});
            EXPECT_EQ(ring(), "");
            EXPECT_EQ(status(qp->cq), RXE_WC_LOC_PROT_ERR);
        }
    }
}

TEST_P(Train, KeepsNoWorkerBusyWhileItsHostsQueueIsFull)
{
    create(RXE_QPT_UC);
    qp->attr.mtu = 4096;
    qp->bring_up();
    qp->queued = 1 << 20;
    for (u32 i = 0; i < 63; i++)
        qp->enqueue({RXE_WR_SEND, {memory.sge(0, 4096)}});
    EXPECT_EQ(ring(), "");
    wait(kMillisecond);
    EXPECT_LE(qp->runs, 1U);
    qp->queued = 0;
}

TEST_P(Train, EndsAtAFence)
{
    qp->enqueue({RXE_WR_RDMA_READ, {memory.sge(0, 4)}});
    for (u32 i = 0; i < 4; i++)
        qp->enqueue({.flags = i == 2 ? u32{RXE_SEND_FENCE} : 0});
    EXPECT_EQ(ring(), "Read 0!, SendOnly 1-2!");
    EXPECT_EQ(say({.opcode = kReadOnly, .payload = Data(4)}), "SendOnly 3-4!");
}

} // namespace
