// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Links between ports and the switch: how they come up, and every way in which they go down.
#include "rig.hpp"

#include <gtest/gtest.h>

using namespace rig;

namespace {

constexpr u8 kPolling = 2, kDisabled = 3, kLinkUp = 5;

using PortEvents = std::vector<rxe_port_event>;
using Troubles = std::vector<rxe_port_trouble>;

class Link : public testing::Test {
protected:
    u8 state_at_switch(u8 cable) { return net.direct({}, kGet, kPortInfo, cable)->data[32] & 0xf; }

    Subnet net{4};
    Port &port = net.add_port();
    const u8 cable = net.cable_of(port);
};

TEST_F(Link, WaitsInInitForAnSm)
{
    net.world.run(60 * kSecond);
    EXPECT_EQ(port.status().state, kInit);
    EXPECT_EQ(port.status().physical_state, kLinkUp);
    EXPECT_EQ(port.events, PortEvents{});

    net.sweep();
    EXPECT_EQ(port.status().state, kActive);
    EXPECT_EQ(port.status().sm_lid, Subnet::kSmLid);
    EXPECT_EQ(port.events, (PortEvents{RXE_PORT_LID_CHANGE, RXE_PORT_SM_CHANGE, RXE_PORT_ACTIVE}));
    EXPECT_EQ(port.troubles, Troubles{});
}

TEST_F(Link, ASilentHostIsALinkDownAndATrapUntilItIsRepressed)
{
    net.sweep();
    net.loses = [](const Frame &frame) { return frame.from() == 1; };
    net.world.run(4 * kSecond);
    EXPECT_EQ(state_at_switch(cable), kActive);
    net.world.run(5 * kSecond);
    EXPECT_EQ(state_at_switch(cable), kDown);
    EXPECT_EQ(port.status().physical_state, kPolling);
    EXPECT_EQ(port.events.back(), RXE_PORT_ERR);
    EXPECT_EQ(port.count(RXE_LINK_DOWNED), 1U);
    EXPECT_TRUE(net.direct({}, kGet, kSwitchInfo)->data[11] & 4) << "PortStateChange";

    ASSERT_EQ(net.traps.size(), 2U);
    Data repress = net.traps[0];
    EXPECT_EQ(field(repress, 64 + 4, 2), 128U);
    repress[3] = 7;
    net.exchange(Subnet::kSwitchLid, repress);
    net.world.run(10 * kSecond);
    EXPECT_EQ(net.traps.size(), 2U);
    EXPECT_EQ(port.troubles, Troubles{RXE_TROUBLE_NO_SWITCH});
}

TEST_F(Link, OutlastsAStalledHostAndHeavyLoss)
{
    net.sweep();
    net.world.stall(60 * kSecond);
    net.loses = [this](const Frame &) { return net.world.random.next() % 10 == 0; };
    net.world.run(3600 * kSecond);
    EXPECT_EQ(port.status().state, kActive);
    EXPECT_EQ(port.count(RXE_LINK_DOWNED), 0U);
}

TEST_F(Link, ASwitchThatRestartsHasTheSameCabling)
{
    Port &second = net.add_port();
    const u8 second_cable = net.cable_of(second);
    net.sweep();
    net.restart_switch();
    net.loses = [](const Frame &frame) { return frame.from() != 2; };
    net.world.run(kSecond);
    net.loses = [](const Frame &) { return false; };
    net.world.run(kSecond);

    EXPECT_EQ(port.status().state, kInit);
    EXPECT_EQ(port.events.back(), RXE_PORT_ERR);
    EXPECT_EQ(net.cable_of(second), second_cable);
    net.sweep();
    EXPECT_EQ(second.status().state, kActive);
}

TEST_F(Link, FollowsItsInterface)
{
    const std::function<void()> troubles[] = {
        [this] { port.facts.has_carrier = false; }, [this] { port.facts.mtu = 1400; },
        [this] { port.facts.address[0] = 0; }, [this] { port.facts.is_enabled = false; }};
    const rxe_port_facts good = port.facts;
    for (const auto &trouble : troubles) {
        net.sweep();
        ASSERT_EQ(port.status().state, kActive);
        trouble();
        net.world.run(7 * kSecond);
        EXPECT_EQ(port.status().state, kDown);
        EXPECT_EQ(port.status().physical_state, port.facts.is_enabled ? kPolling : kDisabled);
        EXPECT_EQ(state_at_switch(cable), kDown);
        port.facts = good;
        net.world.run(kSecond);
    }
    EXPECT_EQ(port.troubles, (Troubles{RXE_TROUBLE_SMALL_MTU, RXE_TROUBLE_NO_ADDRESS}));
}

TEST_F(Link, TheSmTakesEitherEndDownAndGetsItsAnswer)
{
    for (const Subnet::Route &route : {Subnet::Route{cable}, Subnet::Route{}}) {
        net.sweep();
        EXPECT_EQ(net.change_port(route, route.empty() ? cable : 1,
                                  [](Data &info) { info[32] |= kDown; }),
                  0);
        net.world.run(kSecond);
        EXPECT_EQ(port.status().state, kInit);
        EXPECT_EQ(state_at_switch(cable), kInit);
    }
}

TEST_F(Link, ADisabledPortOfTheSwitchKeepsItsHostOut)
{
    EXPECT_EQ(net.change_port({}, cable, [](Data &info) { info[33] |= kDisabled << 4; }), 0);
    net.world.run(20 * kSecond);
    EXPECT_EQ(port.status().state, kDown);
    EXPECT_EQ(port.troubles, Troubles{RXE_TROUBLE_DISABLED});
    EXPECT_EQ(net.change_port({}, cable, [](Data &info) { info[33] |= kPolling << 4; }), 0);
    net.world.run(kSecond);
    EXPECT_EQ(net.cable_of(port), cable);
}

TEST_F(Link, ATwinAndAHostTooManyAreRefusedWithOneLineEach)
{
    const Port &twin = net.add_port(port.guid);
    net.add_port();
    net.add_port();
    const Port &surplus = net.add_port();
    net.add_port();
    net.world.run(60 * kSecond);
    EXPECT_EQ(twin.troubles, Troubles{RXE_TROUBLE_DUPLICATE_GUID});
    EXPECT_EQ(surplus.troubles, Troubles{RXE_TROUBLE_FULL});
    EXPECT_EQ(net.log.size(), 4U + 3U);
    EXPECT_EQ(port.count(RXE_LINK_DOWNED), 0U);
}

TEST_F(Link, AnotherVersionIsRefusedByBothEnds)
{
    Data later = hello(9, 1);
    later[0] = 2;
    net.send(9, kPortUdp, Subnet::kSwitchHost, kSwitchUdp, later);
    net.send(Subnet::kSwitchHost, kSwitchUdp, 1, kPortUdp, {2, 0, 6, 6});
    net.world.run(kSecond / 2);
    ASSERT_EQ(net.to_strangers.size(), 1U);
    EXPECT_EQ(field(net.to_strangers[0], 0, 4), 0x01000606U);
    EXPECT_EQ(port.count(RXE_DROP_BAD_HEADER), 1U);
}

TEST_F(Link, OnlyTheDriversUdpPortTakesALinkAndOnlyItsSessionEndsIt)
{
    net.send(9, 40'000, Subnet::kSwitchHost, kSwitchUdp, hello(9, 1));
    net.send(9, kPortUdp, Subnet::kSwitchHost, kSwitchUdp, hello(port.guid, 1, 2));
    net.world.run(kMillisecond);
    EXPECT_TRUE(net.to_strangers.empty());
    EXPECT_EQ(state_at_switch(cable), kInit);
}

TEST_F(Link, WhatTheWholeSegmentHasSeenCannotTakeItDown)
{
    Data search;
    net.loses = [&search](const Frame &frame) {
        if (frame.is_multicast())
            search = frame.bytes;
        return false;
    };
    Port &second = net.add_port();
    Data refusal{1, 0, 6, 1, 0, 0, 0, 0};
    refusal.insert(refusal.end(), &search.at(16), &search.at(24));
    refusal.resize(24);
    net.send(Subnet::kSwitchHost, kSwitchUdp, 2, kPortUdp, refusal);
    net.world.run(kMillisecond);
    EXPECT_EQ(second.count(RXE_LINK_DOWNED), 0U);
    EXPECT_EQ(second.count(RXE_DROP_BAD_STATE), 1U);
}

TEST(Switch, Has254Ports)
{
    Subnet net(254);
    for (u32 host = 2; host < 256; host++)
        if (host != Subnet::kSwitchHost && host != Subnet::kSmHost)
            net.send(host, kPortUdp, Subnet::kSwitchHost, kSwitchUdp, hello(0x2000 + host, 1));
    Port &last = net.add_port();
    EXPECT_EQ(net.direct({254}, kGet, kNodeInfo)->data[2], 1) << "an adapter";
    net.sweep();
    EXPECT_EQ(last.status().state, kActive);
}

} // namespace
