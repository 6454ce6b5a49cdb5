// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What the agents of a port and of the switch answer, refuse and ignore.
#include "rig.hpp"

#include <gtest/gtest.h>

using namespace rig;

namespace {

constexpr u16 kUnsupported = 0x0c, kBadField = 0x1c;

class Agents : public testing::Test {
protected:
    Subnet net;
    Port &port = net.add_port();
    const Subnet::Route route{net.cable_of(port)};
};

TEST_F(Agents, AWrongSetChangesNothing)
{
    const std::function<void(Data &)> mistakes[] = {
        [](Data &info) { info[32] |= kActive; }, // before Armed
        [](Data &info) { info[32] |= kInit; },
        [](Data &info) { info[32] |= 9; },
        [](Data &info) { info[33] |= 0x50; },
        [](Data &info) { set_field(info, 16, 2, 0xc000); },
        [](Data &info) { set_field(info, 18, 2, 0xffff); },
        [](Data &info) { info[34] = 1; }, // with an odd LID
        [](Data &info) { info[29] = 1; }, // 1X
        [](Data &info) { info[36] = 0x60; },
        [](Data &info) { info[43] = 0x40; }, // eight lanes
    };
    const Data before = net.direct(route, kGet, kPortInfo)->data;
    for (const auto &mistake : mistakes)
        EXPECT_EQ(net.change_port(route, 1,
                                  [&](Data &info) {
                                      info[17] = 7;
                                      mistake(info);
                                  }),
                  kBadField)
            << &mistake - mistakes;
    EXPECT_EQ(net.direct(route, kGet, kPortInfo)->data, before);
    EXPECT_TRUE(port.events.empty());
}

TEST_F(Agents, WhatDoesNotExistIsRefused)
{
    for (const Subnet::Route &to : {route, Subnet::Route{}}) {
        EXPECT_EQ(net.direct(to, kGet, 0xff90)->status, kUnsupported);
        EXPECT_EQ(net.direct(to, kSet, kNodeInfo)->status, kUnsupported);
        EXPECT_EQ(net.direct(to, kGet, kPortInfo, 9)->status, kBadField);
        EXPECT_EQ(net.direct(to, kSet, kPkeys, 2)->status, kBadField);
        EXPECT_EQ(net.direct(to, kSet, kGuidInfo, 1)->status, kBadField);
    }
    EXPECT_EQ(net.direct({}, kSet, kLinear, 768)->status, kBadField);
    EXPECT_EQ(net.direct({}, kSet, kMulticast, 128)->status, kBadField);
    EXPECT_EQ(net.direct({}, kSet, kMulticast, 1U << 28)->status, kBadField);
    EXPECT_FALSE(net.direct({0}, kGet, kNodeInfo));
    EXPECT_FALSE(net.direct({200}, kGet, kNodeInfo));
}

TEST_F(Agents, TablesAndTheirEvents)
{
    net.direct(route, kSet, kPkeys, 1, {0, 0, 0x80, 0x05});
    EXPECT_EQ(rxe_core_pkey(port.node.core, 33), 0x8005);
    net.direct(route, kSet, kPkeys, 1, {0, 0, 0x80, 0x05});
    net.direct(route, kSet, kGuidInfo, 0, Data(16, 0x77));
    EXPECT_EQ(port.status().guids[0], port.guid);
    EXPECT_EQ(port.status().guids[1], 0x7777777777777777U);
    net.change_port(route, 1, [](Data &info) { info[51] |= 0x80; });
    EXPECT_EQ(port.events,
              (std::vector{RXE_PORT_PKEY_CHANGE, RXE_PORT_GID_CHANGE, RXE_PORT_REREGISTER}));
}

TEST_F(Agents, TheMKeyGuardsAPortUntilItsLeaseEnds)
{
    for (const Subnet::Route &to : {route, Subnet::Route{}}) {
        net.change_port(to, 0, [](Data &info) {
            set_field(info, 0, 8, 0xabcd);
            set_field(info, 26, 2, 60);
            info[34] = 1 << 6;
        });
        EXPECT_EQ(field(net.direct(to, kGet, kPortInfo)->data, 0, 8), 0U) << "hidden";
        EXPECT_FALSE(net.direct(to, kSet, kPkeys));
        net.key = 0xabcd;
        EXPECT_EQ(field(net.direct(to, kGet, kPortInfo)->data, 44, 2), 1U) << "violations";
        EXPECT_EQ(net.change_port(to, 0, [](Data &info) { info[34] = 2 << 6; }), 0);

        net.key = 0;
        net.world.run(100 * kSecond);
        EXPECT_FALSE(net.direct(to, kGet, kNodeInfo));
        net.world.run(59 * kSecond);
        EXPECT_FALSE(net.direct(to, kGet, kNodeInfo));
        net.world.run(2 * kSecond);
        EXPECT_EQ(field(net.direct(to, kGet, kPortInfo).value().data, 0, 8), 0xabcdU);
    }
}

TEST_F(Agents, ANewCapabilityIsATrap)
{
    net.sweep();
    ASSERT_TRUE(rxe_core_port_change_capabilities(port.core, 2, 0));
    EXPECT_FALSE(rxe_core_port_change_capabilities(port.core, 2, 0));
    port.kick();
    net.world.run(kMillisecond);
    ASSERT_EQ(net.traps.size(), 1U);
    EXPECT_EQ(field(net.traps[0], 64 + 4, 2), 144U);
    EXPECT_EQ(field(net.traps[0], 64 + 16, 4), port.status().capabilities);
}

TEST_F(Agents, AnSmpComesOnlyFromTheSwitch)
{
    net.sweep();
    Data info = net.direct(route, kGet, kPortInfo)->data;
    info[32] = info[33] = 0;
    info[17] = 66;
    u32 password = 0;
    net.loses = [&password](const Frame &frame) {
        if (frame.from() == 1 && frame.bytes.size() == 64)
            password = field(frame.bytes, 20, 4);
        return false;
    };
    net.world.run(kSecond);
    auto smp = [&](u32 qkey, bool management = true) {
        return with_lrh(Subnet::kSmLid, 1, management,
                        encode({.opcode = kUd + kSendOnly,
                                .qkey = qkey,
                                .payload = net.smp(kSet, kPortInfo, 0, info)}));
    };

    net.send(Subnet::kSmHost, kSwitchUdp, 1, kPortUdp, smp(password));
    net.send(Subnet::kSwitchHost, 40'000, 1, kPortUdp, smp(password));
    net.send(Subnet::kSwitchHost, kSwitchUdp, 1, kPortUdp, smp(password, false));
    net.send(Subnet::kSwitchHost, kSwitchUdp, 1, kPortUdp, smp(password + 1));
    net.send(Subnet::kSmHost, kPortUdp, Subnet::kSwitchHost, kSwitchUdp, smp(password));
    net.send(9, kPortUdp, Subnet::kSwitchHost, kSwitchUdp, smp(Subnet::kSmSession));

    Qp &user = port.node.qp({.type = RXE_QPT_UD});
    Mr &mad = port.node.mr(256);
    mad.write(0, net.smp(kSet, kPortInfo, 0, info));
    user.bring_up();
    user.post({.sges = {mad.sge(0, 256)},
               .ah = port.node.make<Ah>(*port.node.pd, port.address_of(port)).number});
    net.world.run(kMillisecond);
    EXPECT_EQ(port.status().lid, 1);
    EXPECT_EQ(port.count(RXE_DROP_BAD_ADDRESS) + port.count(RXE_DROP_BAD_HEADER), 4U);
    EXPECT_EQ(port.count(RXE_DROP_BAD_QKEY), 1U);

    net.send(Subnet::kSmHost, kPortUdp, Subnet::kSwitchHost, kSwitchUdp, smp(Subnet::kSmSession));
    net.world.run(kMillisecond);
    EXPECT_EQ(port.status().lid, 66);
}

TEST_F(Agents, OnlyTheKernelHasQp0AndOnlyOnInfiniband)
{
    EXPECT_EQ(error_of([this] { port.node.qp({.type = RXE_QPT_SMI}); }), EOPNOTSUPP);
    EXPECT_EQ(error_of([this] { net.world.add_node().qp({.type = RXE_QPT_SMI, .user = false}); }),
              EOPNOTSUPP);
}

TEST_F(Agents, CountersAreClearedOneByOne)
{
    net.sweep();
    net.world.run(kSecond);
    Data request = net.smp(kSet, 0x12, 0, {0, route[0], 0x40, 0}); // PortXmitPkts
    request[1] = 4;
    const Data at_switch = net.exchange(Subnet::kSwitchLid, request).value();
    EXPECT_EQ(field(at_switch, 64 + 32, 4), 0U);
    EXPECT_EQ(field(at_switch, 64 + 36, 4), port.count(RXE_SENT_PKTS));

    request[65] = 1;
    Data at_port(RXE_MAD_BYTES);
    const rxe_counts counts = port.counts();
    ASSERT_TRUE(rxe_core_answer_mad(port.core, request.data(), &counts, at_port.data()));
    EXPECT_EQ(field(at_port, 64 + 32, 4), 0U);
    EXPECT_EQ(field(at_port, 64 + 24, 4), field(at_switch, 64 + 28, 4)) << "words";
    EXPECT_EQ(field(at_port, 64 + 24, 4), 72 * port.count(RXE_SENT_PKTS));
}

} // namespace
