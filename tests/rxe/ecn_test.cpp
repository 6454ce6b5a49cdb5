// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Marks from the network, and the CNPs that tell of them.
#include "fixture.hpp"

namespace {

using namespace fake;

class Ecn : public Scripted {
protected:
    Ecn()
    {
        world.tap = [this](const Frame &frame) { frames.push_back(frame); };
    }

    void receive_marked(const Packet &packet)
    {
        Frame frame = frame_of({packet});
        frame.mark();
        node.receive(frame);
    }

    // How many packets go out, of a WRITE that is longer than the window.
    size_t post_long()
    {
        qp->post({RXE_WR_RDMA_WRITE, {memory.all()}, {0x1000, 0, 0x99}});
        wait();
        return heard.size();
    }

    const Packet cnp{.opcode = kCnp, .payload = Data(16)};
    std::vector<Frame> frames;
};

TEST_F(Ecn, IsOfferedByConnectedQpsAlone)
{
    for (const bool ipv6 : {false, true}) {
        for (const u32 type : {RXE_QPT_RC, RXE_QPT_UC, RXE_QPT_UD}) {
            create(type);
            qp->aim_at(kPeer, 0x55, ipv6);
            qp->attr.address.traffic_class = 0x68;
            qp->bring_up();
            qp->post({.ah = node.make<Ah>(*node.pd, qp->attr.address).number});
            wait();
            const Data &ip = frames.back().envelope;
            EXPECT_EQ(u8(ipv6 ? ip[0] << 4 | ip[1] >> 4 : ip[1]), type == RXE_QPT_UD ? 0x68 : 0x6a);
        }
    }
}

TEST_F(Ecn, MarksDrawACnpAsAnAdapterWouldSendItButNotEach)
{
    receive_marked({kWriteOnly, 0});
    receive_marked({kWriteOnly, 1});
    wait();
    ASSERT_EQ(frames.size(), 1U);
    Data expected{0x81, 0, 0xff, 0xff, 0x40, 0, 0, 0x55};
    expected.resize(28);
    EXPECT_EQ(Data(frames[0].bytes.begin(), frames[0].bytes.end() - 4), expected);

    receive_marked({kWriteOnly, 2, true});
    EXPECT_EQ(wait(), "Cnp 3, Ack 2"); // its PSN is zero
    EXPECT_EQ(count(RXE_NP_ECN_MARKED_ROCE_PACKETS), 3U);
    EXPECT_EQ(count(RXE_NP_CNP_SENT), 2U);
}

TEST_F(Ecn, MarksOnAReadResponseDrawACnpToo)
{
    qp->post({RXE_WR_RDMA_READ, {memory.sge(0, 8)}, {0x1000, 0, 0x99}});
    wait();
    receive_marked({.opcode = kReadOnly, .payload = Data(8)});
    EXPECT_EQ(wait(), "Cnp 3");
    EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
}

TEST_F(Ecn, MarksOnWhatIsNoDataOrFromAStrangerDrawNone)
{
    receive_marked(cnp);
    receive_marked({kAck});
    Frame stranger = frame_of({{kWriteOnly}});
    stranger.envelope[15]++;
    stranger.seal();
    stranger.mark();
    node.receive(stranger);
    EXPECT_EQ(wait(), "");

    open(RXE_QPT_UD);
    receive_marked({.opcode = kUd | kSendOnly, .qkey = kQkey});
    EXPECT_EQ(wait(), "");
}

TEST_F(Ecn, CnpsOfOneRoundTripTakeAQuarterOfTheWindow)
{
    for (u32 i = 0; i < 60; i++)
        qp->post({RXE_WR_RDMA_WRITE, {memory.sge(0, 4 * kMtu)}});
    wait();
    ASSERT_EQ(heard.size(), 128U);
    for (u32 i = 0; i < 5; i++)
        say(cnp);
    say({kAck, 127});
    EXPECT_EQ(heard.size(), 96U); // and two for the round trip, which are too few for a request
    EXPECT_EQ(count(RXE_RP_CNP_HANDLED), 5U);
}

TEST_F(Ecn, ACnpOfAnotherPartitionSlowsNothing)
{
    ASSERT_EQ(post_long(), 128U);
    say({.opcode = kCnp, .pkey = 0x8001, .payload = Data(16)});
    say({kAck, 127});
    EXPECT_EQ(heard.size(), 300U - 128);
}

TEST_F(Ecn, CnpsForRequestsDoNotSlowResponsesByWayOfAcks)
{
    constexpr u32 kWrites = 7000;
    for (u32 psn = 0; psn < kWrites; psn++) {
        if (psn % 100 == 0)
            say(cnp);
        say({kWriteOnly, psn, true});
    }
    const Sge all = memory.all();
    say({kRead, kWrites, false, all.address, all.key, all.length});
    EXPECT_EQ(heard.size(), 300U);
}

TEST_F(Ecn, CnpsSlowUcUntilItHasHadALull)
{
    constexpr u64 kWhile = 200 * kMicrosecond;
    open(RXE_QPT_UC);
    for (u32 round = 0; round < 20; round++) {
        say(cnp);
        post_long();
        while (status(qp->cq) == kNoCompletion)
            wait(kWhile);
    }
    EXPECT_LT(post_long(), 100U);

    wait(kSecond);
    EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
    EXPECT_EQ(post_long(), 300U);
}

} // namespace
