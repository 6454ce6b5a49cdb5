// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "simulator.hpp"

#include <gtest/gtest.h>

using namespace ipoib;
using sim::Network;
using sim::Node;

namespace {

constexpr u32 kSearchMs = 10 + 40 + 160 + 640 + 2560;

Address nobody(u32 number)
{
    Gid gid{{0xfe, 0x80}};
    kxx::store(&gid.raw[12], kxx::Be32(number));
    return make_address(0, 5, gid);
}

Address group(u32 number)
{
    Gid mgid{{0xff, 0x12, 0x60, 0x1b}};
    kxx::store(&mgid.raw[12], kxx::Be32(number));
    return make_address(0, kMulticastQpn, mgid);
}

struct PathsTest : testing::Test {
    Network network;
    Node &node = network.add();
    Node &peer = network.add();
};

TEST_F(PathsTest, FirstPacketsWaitInOrderUpToABound)
{
    for (u32 i = 0; i < kMaxWaitingPerEntry + 2; i++)
        node.send(peer.address(), 100);
    network.run(10);

    EXPECT_EQ(node.queries, 1U);
    EXPECT_EQ(node.drops[IPOIB_DROP_NO_ROOM], 2U);
    ASSERT_EQ(peer.received.size(), kMaxWaitingPerEntry);
    for (u32 i = 0; i < kMaxWaitingPerEntry; i++)
        EXPECT_EQ(peer.received[i].id, i + 1);
}

TEST_F(PathsTest, AnotherCpuDoesNotOvertakeThoseThatWaited)
{
    node.send(peer.address(), 100);
    node.other_cpu = [&] { node.send(peer.address(), 100); };
    network.run(10);

    ASSERT_EQ(peer.received.size(), 2U);
    EXPECT_LT(peer.received[0].id, peer.received[1].id);
}

TEST_F(PathsTest, AnAbsentPeerCostsOneQueryAtATime)
{
    peer.silent = true;
    for (u32 ms = 0; ms < kSearchMs + Paths::kFailureMs / 2; ms += 10) {
        node.send(peer.address(), 100);
        network.run(10);
        ASSERT_LE(node.live_queries, 1U);
    }
    EXPECT_EQ(node.queries, 5U);
    EXPECT_EQ(node.held_packets, 0U);

    peer.silent = false;
    network.run(Paths::kFailureMs + Link::kTickMs);
    node.send(peer.address(), 100);
    network.run(10);
    EXPECT_EQ(peer.received.size(), 1U);
}

TEST_F(PathsTest, APacketOutlastsQueriesThatGoUnanswered)
{
    peer.silent = true;
    node.send(peer.address(), 100);
    network.run(100);
    peer.silent = false;
    network.run(200);
    EXPECT_EQ(peer.received.size(), 1U);
}

TEST_F(PathsTest, ABusyPathIsRefreshedWithoutLossAndAnIdleOneGoes)
{
    const u32 seconds = 100;
    for (u32 i = 0; i < seconds; i++) {
        node.send(peer.address(), 100);
        network.run(1000);
    }
    EXPECT_EQ(peer.received.size(), seconds);
    EXPECT_EQ(node.queries, 1 + seconds * 1000 / Paths::kRefreshMs);

    network.run(2 * (Paths::kRefreshMs + Link::kTickMs));
    EXPECT_EQ(node.live_ahs, 0U);
    EXPECT_EQ(node.service_due, ~0ULL) << "an idle link needs no timer";
}

TEST_F(PathsTest, AFloodOfDestinationsIsBoundedAndDisplacesNobody)
{
    node.send(peer.address(), 100);
    network.run(10);
    for (u32 i = 0; i < 3 * Paths::kCapacity; i++)
        node.send(nobody(i), 100);
    network.run(10);
    EXPECT_EQ(node.live_queries, Paths::kCapacity - 1);
    EXPECT_EQ(node.held_packets, kMaxWaitingPerTable);

    node.send(peer.address(), 100);
    EXPECT_EQ(peer.received.size(), 2U);
}

TEST_F(PathsTest, AFloodOfGroupsStarvesNeitherBroadcastNorPeersNorOtherGroups)
{
    peer.groups = {group(0)};
    peer.update();
    for (u32 i = 1; i < 3 * Paths::kCapacity; i++)
        node.send(group(i), 100);

    node.send(make_address(0, kMulticastQpn, broadcast_gid(0xffff)), 56, Protocol::Arp);
    node.send(peer.address(), 100);
    network.run(10);
    EXPECT_EQ(peer.received.size(), 2U);
    EXPECT_EQ(node.live_ahs, Paths::kGroupsKept + 2);

    node.send(group(0), 100, Protocol::Ipv6);
    network.run(10);
    EXPECT_EQ(peer.received.size(), 3U);
}

TEST_F(PathsTest, GoingDownDropsWhatWaits)
{
    node.send(nobody(1), 100);
    network.run(10);
    node.send(nobody(2), 100); // which the service has not seen
    node.up = false;
    node.update();
    EXPECT_EQ(node.drops[IPOIB_DROP_UNREACHABLE], 2U);
    network.run(kSearchMs);
}

} // namespace
