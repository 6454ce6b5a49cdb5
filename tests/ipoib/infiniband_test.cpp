// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A link whose subnet has an administrator.
#include "simulator.hpp"

#include <gtest/gtest.h>

using namespace ipoib;
using sim::Network;
using sim::Node;

namespace {

class Infiniband : public testing::Test {
protected:
    Infiniband() { network.run(10); }

    static Address group(u32 number)
    {
        return make_address(0, kMulticastQpn, make_mgid<Gid>(Signature::Ipv4, 0xffff, number));
    }

    bool reaches(const Address &to, u32 length = 100)
    {
        far.received.clear();
        near.send(to, length);
        network.run(50);
        return far.received.size() == 1;
    }

    Network network;
    Node &near = network.add(Network::infiniband());
    Node &far = network.add(Network::infiniband());
};

TEST_F(Infiniband, TheBroadcastGroupGivesTheLinkItsTerms)
{
    EXPECT_EQ(near.outcome.state, IPOIB_RUNNING);
    EXPECT_EQ(near.outcome.mtu, 2044U);
    EXPECT_EQ(near.qkey, 0xb1bU);
    EXPECT_TRUE(reaches(far.address(), 2044));
    EXPECT_TRUE(reaches(group(kBroadcastGroup)));

    network.group_terms = {.qkey = 0x1234, .mtu = 4096, .lid = 0xc007};
    network.forget_members();
    network.run(10);
    EXPECT_EQ(near.outcome.mtu, 4092U);
    EXPECT_EQ(near.qkey, 0x1234U);
    EXPECT_TRUE(reaches(group(kBroadcastGroup), 4092));
}

TEST_F(Infiniband, ARefusedJoinIsTriedEverLessOftenUntilItWorks)
{
    network.sa_has_broadcast = false;
    Node &late = network.add(Network::infiniband());
    EXPECT_EQ(late.outcome.state, IPOIB_JOINING);
    network.run(60'000);
    EXPECT_EQ(late.outcome.state, IPOIB_NO_BROADCAST);
    EXPECT_EQ(late.joins, 7U) << "at 0, 1, 3, 7, 15, 31 and 47 s";

    network.sa_has_broadcast = true;
    network.run(17'000);
    EXPECT_EQ(late.outcome.state, IPOIB_RUNNING);
}

TEST_F(Infiniband, TrafficOutlastsTheAdministrator)
{
    ASSERT_TRUE(reaches(far.address()));
    network.sa_is_alive = false;
    for (u32 second = 0; second < 200; second++) {
        network.sa_host_refuses = second >= 100;
        ASSERT_TRUE(reaches(far.address())) << second;
        network.run(950);
    }
    EXPECT_TRUE(reaches(group(kBroadcastGroup))) << "the first broadcast";
}

TEST_F(Infiniband, AnotherAdministratorIsJoinedWithNoRestart)
{
    far.groups = {group(9)};
    far.update();
    near.set_connected(true);
    network.run(10);
    ASSERT_TRUE(reaches(group(9)));
    ASSERT_TRUE(reaches(far.address(), 60'000));

    network.sa_is_alive = false;
    network.forget_members();
    network.run(5000);
    EXPECT_TRUE(reaches(group(9))) << "the switch still forwards";
    network.sa_is_alive = true;
    network.group_terms.lid = 0xc123;
    network.run(40'000);

    EXPECT_TRUE(reaches(group(9)));
    EXPECT_TRUE(reaches(far.address(), 60'000));
    EXPECT_EQ(near.starts + far.starts + near.connects, 3U);
}

TEST_F(Infiniband, AGroupsNewLidIsFoundWithinSeconds)
{
    far.groups = {group(9)};
    far.update();
    network.run(10);
    ASSERT_TRUE(reaches(group(9)));
    network.group_terms.lid = 0xc123;
    network.forget_members();
    network.run(2100);
    EXPECT_TRUE(reaches(group(9)));
}

TEST_F(Infiniband, NoGroupIsJoinedOnTermsThatMayBeStale)
{
    far.groups = {group(9)};
    far.update();
    network.run(10);
    ASSERT_TRUE(reaches(group(9)));
    const u32 joins = near.joins + far.joins;
    network.sa_has_broadcast = false;
    network.forget_members();
    network.run(2500);
    EXPECT_EQ(near.joins + far.joins - joins, 4U) << "each has tried the broadcast group twice";

    network.sa_has_broadcast = true;
    network.group_terms.rate = 16;
    network.run(5000);
    EXPECT_EQ(far.starts, 2U);
    EXPECT_TRUE(reaches(group(9)));
}

TEST_F(Infiniband, SendingToManyGroupsDoesNotFloodTheAdministrator)
{
    for (u32 number = 0; number < 100'000; number++) {
        near.send(group(number), 100);
        if (number % 100 == 0)
            network.run(3);
    }
    EXPECT_LT(near.joins, 4 * Paths::kCapacity) << "in three seconds";
}

TEST_F(Infiniband, AGidThatTheSmSetsLaterIsFound)
{
    const std::vector<ipoib_source> sources = std::exchange(far.sources, {});
    EXPECT_EQ(far.update().state, IPOIB_NO_ADDRESS);
    far.sources = sources;
    network.run(1100);
    EXPECT_EQ(far.outcome.state, IPOIB_RUNNING);
}

TEST_F(Infiniband, APeersNewLidIsFoundOnceTheStackDoubtsIt)
{
    ASSERT_TRUE(reaches(far.address()));
    far.lid = 77;
    far.update();
    network.run(3000);
    EXPECT_EQ(far.starts, 2U);
    EXPECT_FALSE(reaches(far.address()));

    const u32 queries = near.queries;
    for (u32 doubts = 0; doubts < 100; doubts++) {
        ipoib_link_doubt(near.link, &far.address().gid);
        network.run(10);
    }
    network.run(100);
    EXPECT_TRUE(reaches(far.address()));
    EXPECT_LE(near.queries - queries, 2U);
}

TEST_F(Infiniband, ASenderIsKnownByItsLid)
{
    bool pending = false;
    for (const u16 lid : {far.lid, u16{500}}) {
        EXPECT_FALSE(ipoib_link_sender(near.link, lid, &pending));
        EXPECT_TRUE(pending);
        network.run(10);
        EXPECT_EQ(ipoib_link_sender(near.link, lid, &pending) != nullptr, lid == far.lid);
        EXPECT_FALSE(pending);
    }
}

TEST_F(Infiniband, UmcastLeavesAProgramsGroupAlone)
{
    far.joined_by_programs = {group(9).gid};
    far.groups = {group(9), group(10)};
    far.umcast = true;
    far.update();
    network.run(10);
    EXPECT_FALSE(reaches(group(9)));
    EXPECT_TRUE(reaches(group(10)));

    far.umcast = false;
    far.update();
    network.run(10);
    EXPECT_TRUE(reaches(group(9)));
}

TEST_F(Infiniband, AllIsWellAfterLossesAndFailures)
{
    far.groups = {group(9)};
    network.loss = network.failure = 0.2;
    for (u32 round = 0; round < 300; round++) {
        Node &node = network.pick(2) ? near : far;
        node.up = network.pick(8);
        node.lid += 2 * !network.pick(10);
        node.update();
        if (!network.pick(10))
            network.forget_members();
        near.send(network.pick(2) ? far.address() : group(9), 100);
        network.run(network.pick(2000));
    }

    network.loss = network.failure = 0;
    for (Node *node : {&near, &far}) {
        node->up = true;
        node->update();
    }
    network.run(70'000);
    EXPECT_TRUE(reaches(far.address()));
    EXPECT_TRUE(reaches(group(9)));
}

} // namespace
