// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Verbs by LID.
#include "rig.hpp"

#include <gtest/gtest.h>

using namespace rig;

namespace {

class Traffic : public testing::Test {
protected:
    static constexpr u32 kBytes = 100'001;

    Traffic()
    {
        net.sweep();
        Data noise(kBytes);
        for (u8 &byte : noise)
            byte = net.world.random.next();
        local.write(0, noise);
        sender.bring_up();
        receiver.bring_up();
    }

    u32 run(Qp &qp, const Wr &wr)
    {
        qp.post(wr);
        net.world.run(2 * kSecond);
        const std::optional<Completion> done = qp.cq.poll();
        return done ? done->status : ~0U;
    }

    // A WRITE, and a READ of the same.
    void expect_round_trip(Port &to, bool global)
    {
        Qp &client = near.node.qp(), &server = to.node.qp();
        Mr &there = to.node.mr(kBytes), &back = near.node.mr(kBytes);
        for (Qp *qp : {&client, &server}) {
            qp->attr.mtu = 4096;
            qp->attr.address.global = global;
        }
        connect(client, near, server, to);
        EXPECT_EQ(run(client, {RXE_WR_RDMA_WRITE, {local.sge(0, kBytes)}, there.sge(0, kBytes)}),
                  0U);
        EXPECT_EQ(run(client, {RXE_WR_RDMA_READ, {back.sge(0, kBytes)}, there.sge(0, kBytes)}), 0U);
        EXPECT_TRUE(back.read(0, kBytes) == local.read(0, kBytes));

        rxe_qp_attr attr;
        rxe_core_qp_query(client.core, &attr);
        EXPECT_EQ(attr.mtu, 4096U) << "though packets are smaller";
    }

    std::optional<Completion> datagram(u32 ah, u32 bytes = 100, u32 qpn = 0)
    {
        receiver.post_receive({remote.sge(0, 40 + 4096)});
        run(sender, {.sges = {local.sge(0, bytes)}, .ah = ah, .qpn = qpn ? qpn : receiver.qpn});
        return receiver.cq.poll();
    }

    u32 handle(const rxe_address &address)
    {
        return near.node.make<Ah>(*near.node.pd, address).number;
    }

    Subnet net;
    Port &near = net.add_port();
    Port &far = net.add_port();
    Mr &local = near.node.mr(kBytes);
    Mr &remote = far.node.mr(kBytes);
    Qp &sender = near.node.qp({.type = RXE_QPT_UD});
    Qp &receiver = far.node.qp({.type = RXE_QPT_UD});
};

TEST_F(Traffic, GoesDirectInBatchesWhateverTheLinkDoesToThem)
{
    for (const bool global : {false, true}) {
        for (const u32 link : {0, 1, 2}) {
            net.world.splits_batches = link == 1;
            net.world.has_gro = link == 2;
            expect_round_trip(far, global);
        }
    }
    EXPECT_GT(near.count(RXE_SENT_BATCHES), 0U);
    EXPECT_EQ(near.count(RXE_RESENT_PKTS) + far.count(RXE_DROP_BAD_ICRC), 0U);
    EXPECT_EQ(net.relayed, 0U);
}

TEST_F(Traffic, ThePacketsAreThoseOfTheProtocol)
{
    u32 seen = 0;
    net.world.tap = [&seen](const Frame &frame) {
        for (u32 index = 0; index < frame.packets(); index++, seen++) {
            const View packet = frame.packet(index);
            EXPECT_TRUE(
                with_lrh(frame.from(), frame.to(), false, {packet.begin() + 8, packet.end()}) ==
                Data(packet.begin(), packet.end()));
        }
    };
    expect_round_trip(far, false);
    EXPECT_GT(seen, 2 * kBytes / 1024);
}

TEST_F(Traffic, IsRelayedWithoutADirectoryAndSurvivesLoss)
{
    net.loses = [this](const Frame &frame) {
        return (frame.bytes[1] == 0 && frame.bytes[2] == 5 && frame.bytes[23] > 0) ||
               (frame.bytes[0] == 1 && frame.bytes[1] == 2 && net.world.random.next() % 50 == 0);
    };
    net.restart_switch();
    net.world.run(kSecond);
    net.sweep();
    expect_round_trip(far, false);
    EXPECT_GT(net.relayed, 2 * kBytes / 1024);
}

TEST_F(Traffic, NeedsNoPacketWithinAPortButMeetsFaultsThere)
{
    expect_round_trip(near, false);
    EXPECT_EQ(near.count(RXE_SAME_DEVICE_BYTES), 2 * kBytes);
    near.node.set_faults("packet corrupt nth=5\npacket reorder nth=9\npacket delay=1ms nth=20");
    expect_round_trip(near, true);
    EXPECT_EQ(near.count(RXE_DROP_BAD_ICRC), 1U);
}

TEST_F(Traffic, FaultsKnowAPeerByItsHostAndAMadByItsHeader)
{
    near.node.set_faults(
        "packet out peer=fe80::2 duplicate nth=3\npacket in peer=fe80::2 delay=1ms nth=3\n"
        "packet peer=fe80::3 drop\npacket in mad=smp method=get attribute=node_info drop nth=1\n"
        "packet mad=sa drop");
    expect_round_trip(far, false);
    EXPECT_GE(far.count(RXE_DUPLICATE_REQUEST), 1U);
    EXPECT_TRUE(net.exchange(1, net.smp(kGet, kPortInfo, 0)));
    EXPECT_FALSE(net.exchange(1, net.smp(kGet, kNodeInfo, 0)));
    EXPECT_TRUE(net.exchange(1, net.smp(kGet, kNodeInfo, 0)));

    std::vector<u64> fired;
    for (const rxe_rule_report &rule : near.node.faults())
        fired.push_back(rule.fired);
    EXPECT_EQ(fired, (std::vector<u64>{1, 1, 0, 1, 0}));
    EXPECT_TRUE(
        near.node.try_faults("packet mad=sa attribute=req drop").starts_with("attribute=req:"));
}

TEST_F(Traffic, ADatagramSaysWhereItCameFrom)
{
    net.lmc = 2;
    net.lids.clear();
    net.sweep();
    rxe_address address = near.address_of(far);
    address.dlid += 3;
    address.path_bits = 1;
    address.sl = 5;
    for (const bool global : {false, true}) {
        address.global = global;
        const Completion got = datagram(handle(address), 4096).value();
        EXPECT_EQ(got.length, 40U + 4096);
        EXPECT_EQ(got.flags, global ? u32{RXE_WC_GRH} : 0U);
        EXPECT_EQ(got.slid, 4 + 1);
        EXPECT_EQ(got.path_bits, 3);
        EXPECT_EQ(got.sl, 5);
        EXPECT_TRUE(remote.read(40, 4096) == local.read(0, 4096));
    }
    EXPECT_EQ(field(remote.read(0, 40), 16, 8), near.guid);

    for (u8 *wrong : {&address.destination[15], &address.destination[7], &address.source[0]}) {
        *wrong ^= 1;
        EXPECT_FALSE(datagram(handle(address))) << "another port's GID, or a group as the source";
        *wrong ^= 1;
    }
}

TEST_F(Traffic, AHandleFollowsItsLidToAnotherHost)
{
    const u32 to_first = handle(near.address_of(near)), to_second = handle(near.address_of(far));
    EXPECT_FALSE(datagram(to_first));
    EXPECT_TRUE(datagram(to_second));
    std::swap(net.lids[&near], net.lids[&far]);
    net.sweep();
    EXPECT_TRUE(datagram(to_first));
    EXPECT_FALSE(datagram(to_second));
    EXPECT_EQ(net.relayed, 0U);
}

TEST_F(Traffic, MulticastObeysTheSwitchsTable)
{
    rxe_address group = near.address_of(far);
    group.dlid = 0xc001;
    EXPECT_EQ(error_of([&] { handle(group); }), EINVAL) << "without a GRH";
    group.global = true;
    group.destination[0] = 0xff;
    check(rxe_core_qp_attach(receiver.core, group.destination));
    EXPECT_FALSE(datagram(handle(group), 100, 0xffffff));

    const u8 both = 1 << net.cable_of(near) | 1 << net.cable_of(far);
    net.direct({}, kSet, kMulticast, 0, {0, 0, 0, both});
    EXPECT_TRUE(datagram(handle(group), 100, 0xffffff));
    EXPECT_EQ(near.count(RXE_DROP_NO_GROUP), 0U)
        << "nothing goes back by the port that it came from";
    check(rxe_core_qp_detach(receiver.core, group.destination));
}

TEST_F(Traffic, APortThatIsNotActiveSendsAndTakesNoData)
{
    const u32 ah = handle(near.address_of(far));
    net.change_port({net.cable_of(near)}, 1, [](Data &info) { info[32] |= kDown; });
    net.world.run(kSecond);
    EXPECT_FALSE(datagram(ah));
    EXPECT_EQ(near.count(RXE_SEND_ERR), 1U);

    net.send(2, 50'000, 1, kPortUdp,
             with_lrh(2, 1, false,
                      encode({.opcode = kUd + kSendOnly, .qkey = kQkey, .qpn = sender.qpn})));
    net.world.run(kMillisecond);
    EXPECT_EQ(near.count(RXE_DROP_BAD_STATE), 1U);
}

TEST_F(Traffic, AConnectedQpHearsOnlyItsPeersLid)
{
    Qp &client = near.node.qp(), &server = far.node.qp();
    connect(client, near, server, far);
    server.post_receive({remote.sge(0, 8)});
    for (const u16 from : {3, 1}) {
        net.send(1, 50'000, 2, kPortUdp,
                 with_lrh(from, 2, false, encode({.opcode = kSendOnly, .qpn = server.qpn})));
        net.world.run(kMillisecond);
        EXPECT_EQ(server.cq.poll().has_value(), from == 1);
    }
}

} // namespace
