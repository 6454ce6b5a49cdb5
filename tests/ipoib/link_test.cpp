// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Link state, the MTU and groups.
#include "simulator.hpp"

#include <gtest/gtest.h>

using namespace ipoib;
using sim::Network;
using sim::Node;

namespace {

Address group(u16 number, u16 pkey = IPOIB_DEFAULT_PKEY)
{
    Gid mgid = in_partition({{0xff, 0x12, 0x40, 0x1b}}, pkey);
    kxx::store(&mgid.raw[14], kxx::Be16(number));
    return make_address(0, kMulticastQpn, mgid);
}

TEST(Link, RunsOnlyWhenAllIsThere)
{
    Network network;
    Node &node = network.add();
    EXPECT_EQ(node.outcome.state, IPOIB_RUNNING);

    node.pkey_index = -1;
    EXPECT_EQ(node.update().state, IPOIB_NO_PKEY);
    node.sources[0].entry = nullptr;
    EXPECT_EQ(node.update().state, IPOIB_ADDRESS_PENDING);
    EXPECT_EQ(node.outcome.retry_ms, Link::kAddressPollMs);
    node.sources.clear();
    EXPECT_EQ(node.update().state, IPOIB_NO_ADDRESS);
    node.lower_up = false;
    EXPECT_EQ(node.update().state, IPOIB_LOWER_DOWN);
    node.up = false;
    EXPECT_EQ(node.update().state, IPOIB_DOWN);

    node.send(group(1), 100);
    EXPECT_EQ(node.drops[IPOIB_DROP_NO_CARRIER], 1U);
}

TEST(Link, KeepsItsGidWhileTheLowerDeviceHasIt)
{
    const ib_gid_attr other{{{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 7}}};
    Network network;
    Node &node = network.add();

    node.sources.insert(node.sources.begin(), {other.gid, &other});
    EXPECT_EQ(node.update().address.gid, node.entry.gid);
    EXPECT_EQ(node.starts, 1U);

    node.sources.pop_back();
    EXPECT_EQ(node.update().address.gid, other.gid);
    EXPECT_EQ(node.source, &other);
}

TEST(Link, WaitsForAGidThatTheUserInsistsOn)
{
    const ib_gid_attr other{{{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 7}}};
    Network network;
    Node &node = network.add();
    node.outcome.address.gid = other.gid;
    node.insist = true;
    EXPECT_EQ(node.update().state, IPOIB_NO_SUCH_ADDRESS);

    node.sources.push_back({other.gid, &other});
    EXPECT_EQ(node.update().state, IPOIB_RUNNING);
    EXPECT_EQ(node.source, &other);
}

TEST(Link, RestartsWhenItsKeyMoves)
{
    Network network;
    Node &node = network.add();
    node.pkey_index = 3;
    node.update();
    EXPECT_EQ(node.starts, 2U);
}

TEST(Link, RetriesAFailedStart)
{
    Network network;
    network.failure = 1;
    Node &node = network.add();
    EXPECT_EQ(node.outcome.state, IPOIB_START_FAILED);
    EXPECT_EQ(node.outcome.retry_ms, Link::kRetryMs);
    network.failure = 0;
    EXPECT_EQ(node.update().state, IPOIB_RUNNING);
}

TEST(Link, DropsWhatHasNoPlaceOnIt)
{
    Network network;
    Node &node = network.add(), &peer = network.add();
    node.send(peer.address(), 100, Protocol{0x8100});
    node.send(make_address(0, 1, peer.entry.gid), 100);
    node.send(make_address(0, kMulticastQpn, peer.entry.gid), 100);
    node.send(make_address(0, 5, {{0x20, 0x01}}), 100);
    EXPECT_EQ(node.drops[IPOIB_DROP_PROTOCOL], 1U);
    EXPECT_EQ(node.drops[IPOIB_DROP_ADDRESS], 3U);
}

TEST(Mtu, FollowsThePathAndTheLowerDevice)
{
    const struct {
        u32 provider, lower, port, mtu, most;
    } cases[] = {
        {0, 1500, 1024, 1020, 1020},    {0, 9000, 4096, 4092, 4092},
        {4096, 1500, 1024, 1424, 1424}, {4096, 1503, 1024, 1424, 1424},
        {4096, 9000, 4096, 2044, 4092}, {4096, 68, 256, 68, 68},
    };
    for (const auto &[provider, lower, port, mtu, most] : cases) {
        Network network;
        ipoib_config config = Network::defaults();
        config.provider_mtu = provider;
        Node &node = network.add(config);
        node.lower_mtu = lower;
        node.port_mtu = port;
        EXPECT_EQ(node.update().mtu, mtu) << lower;
        EXPECT_EQ(node.outcome.max_mtu, most);
        EXPECT_EQ(ipoib_link_set_mtu(node.link, 4093), -EINVAL);
        EXPECT_EQ(ipoib_link_set_mtu(node.link, 4092), 0);
        EXPECT_EQ(ipoib_link_mtu(node.link), most);
    }
}

TEST(Mtu, AWishOutlastsASmallLowerDevice)
{
    Network network;
    Node &node = network.add();
    EXPECT_EQ(ipoib_link_set_mtu(node.link, 900), 0);
    node.port_mtu = 512;
    EXPECT_EQ(node.update().mtu, 508U);
    node.port_mtu = 1024;
    EXPECT_EQ(node.update().mtu, 900U);
}

TEST(Mtu, AChangeOfModeRaisesOrClamps)
{
    Network network;
    Node &node = network.add();
    node.set_connected(true);
    EXPECT_EQ(node.outcome.mtu, 65520U);
    EXPECT_EQ(node.outcome.max_mtu, 65520U);
    EXPECT_EQ(node.outcome.datagram_mtu, 1020U);
    EXPECT_EQ(ipoib_link_set_mtu(node.link, 9000), 0);
    node.set_connected(true);
    EXPECT_EQ(node.outcome.mtu, 9000U);
    node.set_connected(false);
    EXPECT_EQ(node.outcome.mtu, 1020U);
}

TEST(Mtu, ConnectedModeNeedsACm)
{
    Network network;
    ipoib_config config = Network::defaults();
    config.receive_size = 0;
    Node &node = network.add(config);
    EXPECT_EQ(ipoib_link_set_connected(node.link, true), -EOPNOTSUPP);
    EXPECT_EQ(node.address().flags, 0);
    EXPECT_TRUE(node.services.empty());
}

TEST(Groups, OnlyMembersReceive)
{
    Network network;
    Node &sender = network.add(), &member = network.add(), &other = network.add();
    member.groups = {group(1, 0x8005), group(1)}; // the same group, twice
    member.update();

    sender.send(group(1, 0x8007), 100);
    sender.send(make_address(0, kMulticastQpn, broadcast_gid(0xffff)), 100, Protocol::Arp);
    network.run(10);
    EXPECT_EQ(member.received.size(), 2U);
    EXPECT_EQ(other.received.size(), 1U);
    EXPECT_TRUE(sender.received.empty());

    member.groups.clear();
    member.update();
    EXPECT_EQ(member.joined, std::vector{broadcast_gid(0xffff)});
}

TEST(Groups, AreBoundedAndRoomIsReused)
{
    Network network;
    Node &node = network.add();
    for (u16 number = 0; number < IPOIB_MAX_GROUPS + 4; number++)
        node.groups.push_back(group(number));
    EXPECT_EQ(node.update().groups_missed, 5U);
    EXPECT_EQ(node.outcome.retry_ms, 0U);
    EXPECT_EQ(node.joined.size(), size_t{IPOIB_MAX_GROUPS});

    node.groups.erase(node.groups.begin(), node.groups.begin() + 5);
    EXPECT_EQ(node.update().groups_missed, 0U);
}

TEST(Groups, AFailedJoinIsRetried)
{
    Network network;
    Node &node = network.add();
    node.groups = {group(1)};
    network.failure = 1;
    EXPECT_EQ(node.update().retry_ms, Link::kRetryMs);
    network.failure = 0;
    node.update();
    EXPECT_EQ(node.joined.size(), 2U);
}

} // namespace
