// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "simulator.hpp"

#include <gtest/gtest.h>

#include <algorithm>

using namespace ipoib;
using sim::Network;
using sim::Node;

namespace {

constexpr u32 kLarge = 60000;

struct Connections : testing::Test {
    Connections() { node.set_connected(true); }

    // Whether a packet arrives, given time to connect.
    bool carries(Node &from, Node &to, u32 length = kLarge)
    {
        const u32 id = from.send(to.address(), length);
        network.run(100);
        return !to.received.empty() && to.received.back().id == id;
    }

    void flood(Node &from, Node &to)
    {
        from.send(to.address(), 1424);
        network.run(100);
        for (u32 i = 0; i < 2 * IPOIB_BUSY_PACKETS; i++)
            from.send(to.address(), 1424);
    }

    static std::vector<u32> ids(const Node &receiver)
    {
        std::vector<u32> all;
        for (const auto &delivery : receiver.received)
            all.push_back(delivery.id);
        return all;
    }

    Node &add_peer(u32 ipoib_config::*field, u32 value)
    {
        ipoib_config config = Network::defaults();
        config.*field = value;
        return network.add(config);
    }

    Network network;
    Node &node = network.add();
    Node &peer = network.add();
};

TEST_F(Connections, ListenOnLinuxsServiceAndTheRfcs)
{
    EXPECT_EQ(peer.services, (std::vector<u64>{0x1000000000000011, 0x0100000000000011}));
}

TEST_F(Connections, SmallPacketsDoNotOvertakeThoseThatWaitForOne)
{
    for (u32 length : {kLarge, 100U, kLarge, 100U})
        node.send(peer.address(), length);
    network.run(100);

    EXPECT_EQ(ids(peer), (std::vector<u32>{1, 2, 3, 4}));
    EXPECT_TRUE(std::ranges::all_of(peer.received, &Node::Delivery::connected));
    EXPECT_EQ(node.connects, 1U);
}

TEST_F(Connections, ArpStaysOnTheUdQp)
{
    EXPECT_TRUE(carries(node, peer));
    node.send(peer.address(), 56, Protocol::Arp);
    ASSERT_EQ(peer.received.size(), 2U);
    EXPECT_FALSE(peer.received[1].connected);
}

TEST_F(Connections, WhatWaitedForOneInVainGoesAsDatagrams)
{
    peer.services.clear();
    node.send(peer.address(), 100);
    EXPECT_TRUE(carries(node, peer, 100));
    EXPECT_EQ(ids(peer), (std::vector<u32>{1, 2}));
}

TEST_F(Connections, DatagramModeBeginsAfterWhatIsUnderWay)
{
    EXPECT_TRUE(carries(node, peer));
    node.send(peer.address(), 100);
    node.send(peer.address(), 100);
    node.other_cpu = [&] { node.send(peer.address(), 100); };
    node.set_connected(false);
    network.run(100);

    ASSERT_EQ(ids(peer), (std::vector<u32>{1, 2, 3, 4}));
    EXPECT_FALSE(peer.received.back().connected);
}

TEST_F(Connections, DatagramModeTakesOverWhatWaitedAndOutwaitsNoDeadPeer)
{
    Node &dead = network.add();
    EXPECT_TRUE(carries(node, dead));
    dead.silent = true;
    node.send(dead.address(), 100);

    node.send(peer.address(), 56, Protocol::Arp);
    network.run(10);
    node.send(peer.address(), 100);
    const u64 before = network.now;
    node.set_connected(false);
    EXPECT_EQ(network.now - before, Outbound::kFlushMs);
    EXPECT_EQ(peer.received.size(), 2U);
}

TEST_F(Connections, APeerWithTinyBuffersGetsNoDatagramsBesideThem)
{
    Node &tiny = add_peer(&ipoib_config::receive_size, 604);
    EXPECT_TRUE(carries(node, tiny, 600));
    EXPECT_FALSE(carries(node, tiny, 601));
    EXPECT_EQ(node.too_big, std::vector<u32>{600});
}

TEST_F(Connections, LongMulticastTeachesTheDatagramMtu)
{
    node.send(make_address(0, kMulticastQpn, broadcast_gid(0xffff)), 1021);
    network.run(10);
    EXPECT_EQ(node.too_big, std::vector<u32>{1020});
}

TEST_F(Connections, OnlyABusyOneHasADeepReceiveQueue)
{
    for (u32 i = 0; i < 2 * IPOIB_BUSY_PACKETS; i++)
        EXPECT_TRUE(carries(node, peer));
    EXPECT_EQ(peer.deep_connections, 0U);

    flood(node, peer);
    network.run(2 * Link::kTickMs);
    EXPECT_EQ(peer.deep_connections, 1U);

    network.run(Inbound::kCalmMs + Link::kTickMs);
    for (u32 i = 0; i < Network::kExtraReceives; i++)
        EXPECT_TRUE(carries(node, peer));
    EXPECT_EQ(peer.deep_connections, 0U);
    EXPECT_EQ(peer.live_connections, 1U);
}

TEST_F(Connections, DeepReceiveQueuesAreBoundedAndChangeHands)
{
    std::vector<Node *> others;
    for (u32 i = 0; i < Inbound::kMaxDeep; i++) {
        Node &other = *others.emplace_back(&network.add());
        other.set_connected(true);
        flood(other, peer);
    }
    for (u32 ms = 0; ms < 2 * Inbound::kCalmMs; ms += Link::kTickMs) {
        flood(node, peer);
        for (Node *other : others)
            other->send(peer.address(), kLarge);
        network.run(Link::kTickMs);
        if (ms == 2 * Link::kTickMs) {
            EXPECT_EQ(peer.deep_connections, Inbound::kMaxDeep);
        }
    }
    EXPECT_EQ(peer.deep_connections, 1U);
}

TEST_F(Connections, CrossingRequestsMakeOneEachWay)
{
    peer.set_connected(true);
    node.send(peer.address(), kLarge);
    EXPECT_TRUE(carries(peer, node));
    EXPECT_EQ(peer.received.size(), 1U);
    EXPECT_EQ(node.live_connections, 2U);
}

TEST_F(Connections, TheSmallerReceiveSizeHolds)
{
    Node &small = add_peer(&ipoib_config::receive_size, 8196);
    EXPECT_TRUE(carries(node, small, 8192));
    EXPECT_FALSE(carries(node, small, 8193));
    EXPECT_EQ(node.too_big, std::vector<u32>{8192});
}

TEST_F(Connections, AReplyWithNoUsableSizeIsARefusal)
{
    Node &odd = add_peer(&ipoib_config::receive_size, 4);
    EXPECT_FALSE(carries(node, odd));
    EXPECT_EQ(node.too_big, std::vector<u32>{1020});
    EXPECT_EQ(node.live_connections, 0U);
}

TEST_F(Connections, ADatagramOnlyPeerGetsNoRequest)
{
    Node &plain = add_peer(&ipoib_config::max_inbound, 0);
    EXPECT_TRUE(carries(node, plain, 1020));
    EXPECT_FALSE(carries(node, plain, 1021));
    EXPECT_EQ(node.too_big, std::vector<u32>{1020});
    EXPECT_EQ(node.connects, 0U);
}

TEST_F(Connections, ADatagramOnlyPeerGetsNoMoreThanTheUsualMtu)
{
    Node &fast = add_peer(&ipoib_config::provider_mtu, 4096);
    fast.lower_mtu = 9000;
    fast.set_connected(true);
    EXPECT_FALSE(carries(fast, add_peer(&ipoib_config::max_inbound, 0), 2045));
    EXPECT_EQ(fast.too_big, std::vector<u32>{2044});
}

TEST_F(Connections, AFullPeerRefusesAndIsLeftAloneForAWhile)
{
    Node &full = add_peer(&ipoib_config::max_inbound, 1);
    peer.set_connected(true);
    EXPECT_TRUE(carries(peer, full));

    EXPECT_FALSE(carries(node, full));
    EXPECT_TRUE(carries(node, full, 1020));
    EXPECT_EQ(node.too_big, std::vector<u32>{1020});
    EXPECT_EQ(node.connects, 1U);

    peer.set_connected(false);
    network.run(Outbound::kRefusedMs + Link::kTickMs);
    EXPECT_TRUE(carries(node, full));
}

TEST_F(Connections, ARebootedPeerGetsANewRequest)
{
    for (u32 qpn : {0x11, 0x12}) {
        EXPECT_TRUE(carries(node, peer));
        peer.reboot(qpn);
        node.send(peer.address(), kLarge);
        network.run(Network::kTries * Network::kRetryMs + Outbound::kUnreachableMs);
        EXPECT_TRUE(carries(node, peer));
    }
    EXPECT_TRUE(node.too_big.empty()) << "an outage must not lower the path MTU";
}

TEST_F(Connections, ARebootedSenderReplacesItsOldConnection)
{
    Node &full = add_peer(&ipoib_config::max_inbound, 1);
    EXPECT_TRUE(carries(node, full));
    node.reboot(node.config.qpn);
    node.set_connected(true);
    EXPECT_TRUE(carries(node, full));
    EXPECT_EQ(full.live_connections, 1U);
}

TEST_F(Connections, IdleOnesEndAndBusyOnesStay)
{
    for (u32 ms = 0; ms < 2 * Inbound::kSilenceMs; ms += Outbound::kIdleMs / 2) {
        EXPECT_TRUE(carries(node, peer));
        network.run(Outbound::kIdleMs / 2);
    }
    EXPECT_EQ(node.connects, 1U);

    node.silent = true;
    network.run(Outbound::kIdleMs);
    EXPECT_EQ(node.live_connections, 0U);
    EXPECT_EQ(peer.live_connections, 1U) << "it never heard the DREQ";
    network.run(Inbound::kSilenceMs);
    EXPECT_EQ(peer.live_connections, 0U);
}

TEST_F(Connections, ACongestedOneEndsOnlyIfNothingGetsThrough)
{
    EXPECT_TRUE(carries(node, peer));
    peer.receive_pause_ms = Outbound::kStallMs / 2;
    for (u32 i = 0; i < 2 * Network::kCongestedPackets; i++)
        node.send(peer.address(), kLarge);
    network.run(10 * Outbound::kStallMs);
    EXPECT_EQ(node.live_connections, 1U);

    peer.receive_pause_ms = Outbound::kIdleMs;
    network.run(2 * Outbound::kStallMs + Link::kTickMs);
    EXPECT_EQ(node.live_connections, 0U);
}

TEST_F(Connections, BadRequestsAreRejected)
{
    const ib_gid_attr on_a_vlan = peer.entry;
    const ipoib_request good{&peer.entry, node.entry.gid, PrivateData{5, 2048}.serialize(),
                             1024,        0xffff,         true};
    const std::function<void(ipoib_request &)> faults[] = {
        [&](auto &request) { request.local = &on_a_vlan; },
        [](auto &request) {
            request.remote = {{0x20, 0x01}};
        },
        [](auto &request) {
            request.private_data = PrivateData{1, 2048}.serialize();
        },
        [](auto &request) {
            request.private_data = PrivateData{5, 4}.serialize();
        },
        [](auto &request) { request.path_mtu = 2048; },
        [](auto &request) { request.path_mtu = 0; },
        [](auto &request) { request.pkey = 0x8001; },
        [](auto &request) { request.reliable = false; },
    };
    for (const auto &fault : faults) {
        ipoib_request request = good;
        fault(request);
        EXPECT_FALSE(ipoib_link_request(peer.link, nullptr, &request)) << &fault - faults;
    }

    // Good ones are bounded too, while nothing answers them.
    for (u32 i = 0; i < Inbound::kMaxPending; i++)
        EXPECT_TRUE(ipoib_link_request(peer.link, nullptr, &good));
    EXPECT_FALSE(ipoib_link_request(peer.link, nullptr, &good));
}

} // namespace
