// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// VIFs, groups and peers: their making, their limits and their end.
#include "fixture.hpp"

#include <support/kxx_host.hpp>

#include <map>
#include <utility>

namespace fake {
namespace {

constexpr Mac kQuerier{{2, 0, 0, 0, 0, 0}};

Mac station(u8 number)
{
    return {{0x52, 0, 0, 0, 0, number}};
}

using Vifs = Fixture;

TEST_F(Vifs, FirstFramesWaitUpToALimit)
{
    const eipoib_frame frame{kBroadcast, kGuest, kIpv4, 0};
    for (int i = 0; i < EIPOIB_MAX_WAITING; i++)
        ASSERT_EQ(eib.offer(frame, udp(1, 2, {})).fate, EIPOIB_WAIT);
    EXPECT_EQ(eib.offer(frame, udp(1, 2, {})).fate, EIPOIB_BACKLOG_FULL);

    eib.wait(0);
    ASSERT_NE(eib.vif(kGuest), nullptr);
    EXPECT_EQ(eib.offer(frame, udp(1, 2, {})).vif, eib.vif(kGuest));
}

TEST_F(Vifs, FramesThatComeDuringAServiceAreCountedOnce)
{
    auto offer_a_backlog = [&] {
        for (int i = 0; i < EIPOIB_MAX_WAITING; i++)
            ASSERT_EQ(eib.offer({kBroadcast, kGuest, kIpv4, 0}, udp(1, 2, {})).fate, EIPOIB_WAIT);
    };
    eib.offer({kBroadcast, station(1), kIpv4, 0}, udp(1, 2, {}));
    eib.while_creating = offer_a_backlog;
    eib.service();
    ASSERT_EQ(eib.census().stations, 2U);
    offer_a_backlog();
}

TEST_F(Vifs, AFloodStopsAtTheCapAndDisplacesNobody)
{
    const eipoib_vif *vif = announce(kGuest).vif;
    for (u8 number = 1; number < 4; number++)
        EXPECT_EQ(announce(station(number)).fate, EIPOIB_PASS);
    eib.wait(0);
    for (u8 number = 4; number < 200; number++)
        EXPECT_EQ(announce(station(number)).fate, EIPOIB_TABLE_FULL);
    EXPECT_EQ(announce(station(200), 5).fate, EIPOIB_TABLE_FULL);
    EXPECT_FALSE(eib.woken) << "a refusal costs no service";
    EXPECT_EQ(eib.vifs.size(), 5U);

    for (int minute = 0; minute < 7; minute++) {
        eib.wait(60);
        EXPECT_EQ(announce(kGuest).vif, vif);
    }
    EXPECT_EQ(eib.census().stations, 1U);
    EXPECT_EQ(announce(station(200)).fate, EIPOIB_PASS);
}

TEST_F(Vifs, TheyLeaveThePifItsPlaceInThePartition)
{
    eipoib_priv large(EIPOIB_MAX_STATIONS);
    for (const auto &[vlan, room] : {std::pair<u16, u8>{0, 54}, {5, 55}})
        for (u8 number = 1; number < 60; number++)
            EXPECT_EQ(large.send({kBroadcast, station(number), kIpv4, vlan}, udp(1, 2, {})).fate,
                      number <= room ? EIPOIB_PASS : EIPOIB_TABLE_FULL);
}

TEST_F(Vifs, AFrameThatCannotLeaveMakesNone)
{
    eib.send({station(9), kGuest, kIpv4, 0}, udp(1, 2, {}));
    eib.send({kBroadcast, kGuest, 0x88cc, 0}, {});
    EXPECT_EQ(eib.census().stations, 0U);
}

TEST_F(Vifs, AnIdleStationIsProbedAndStaysIfItAnswers)
{
    announce(kGuest);
    announce(station(1));
    const u32 qpn = eipoib::qpn_of(eib.vif(kGuest)->address);

    for (int second = 0; second < 1000; second++) {
        eib.wait(1);
        for (const Received &probe : std::exchange(eib.injected, {})) {
            if (probe.frame.destination != kGuest)
                continue;
            EXPECT_EQ(probe.packet,
                      hex("0001 0800 06 04 0001 020000000000 00000000 000000000000") + kGuestIp);
            EXPECT_EQ(eib.send({kQuerier, kGuest, kArp, 0}, ethernet_arp(2, kGuest, kQuerier)).fate,
                      EIPOIB_ABSORB);
        }
        ASSERT_TRUE(second >= 299 || eib.vif(station(1)));
    }
    ASSERT_NE(eib.vif(kGuest), nullptr);
    EXPECT_EQ(eipoib::qpn_of(eib.vif(kGuest)->address), qpn);
    EXPECT_EQ(eib.vif(station(1)), nullptr);
}

TEST_F(Vifs, AVlanIsAPartitionWithItsOwnListener)
{
    const Sent sent = announce(kGuest, 0x123);
    EXPECT_EQ(sent.vif->pkey, 0x8123);
    EXPECT_EQ(raw(sent.destination), hex("00ffffff ff12 401b 8123 0000 0000 0000 ffff ffff"));
    EXPECT_EQ(announce(kGuest).vif->pkey, 0xffff);

    eipoib_vif *listener = eib.vif({}, 0x123);
    ASSERT_NE(listener, nullptr);
    EXPECT_EQ(eib.receive(listener, kPeer, EIPOIB_BROADCAST, kIpv4, udp(1, 2, {})).frame.vlan,
              0x123);

    eib.wait(400);
    EXPECT_EQ(eib.vifs.size(), 1U);
}

TEST_F(Vifs, RegisteredVlansAreListenedToUpToALimit)
{
    for (u16 vlan = 0; vlan < 2 + EIPOIB_MAX_VLANS; vlan++)
        ASSERT_EQ(eipoib_core_add_vlan(eib.core, vlan), 0);
    EXPECT_EQ(eipoib_core_add_vlan(eib.core, 99), -ENOSPC);
    EXPECT_EQ(announce(kGuest, 99).fate, EIPOIB_TABLE_FULL);
    EXPECT_EQ(eib.census().stations, 0U);

    eib.wait(400);
    EXPECT_EQ(eib.vifs.size(), 1U + EIPOIB_MAX_VLANS);
    EXPECT_EQ(eib.vif({}, 1), nullptr);

    for (const u16 vlan : {0, 2})
        eipoib_core_remove_vlan(eib.core, vlan);
    eib.wait(0);
    EXPECT_NE(eib.vif(), nullptr);
    EXPECT_EQ(eib.vif({}, 2), nullptr);
    EXPECT_EQ(announce(kGuest, 99).fate, EIPOIB_PASS);
}

TEST_F(Vifs, OneThatCannotBeMadeIsTriedAgainEachSecond)
{
    eib.can_create = false;
    EXPECT_EQ(announce(kGuest).fate, EIPOIB_NO_LINK);
    eib.can_create = true;
    eib.service();
    EXPECT_EQ(announce(kGuest).fate, EIPOIB_NO_LINK);
    eib.wait(1);
    EXPECT_EQ(announce(kGuest).fate, EIPOIB_PASS);
}

TEST_F(Vifs, OneThatIsRemovedOrTakenDownIsReplaced)
{
    eib.remove(announce(kGuest).vif);
    EXPECT_EQ(eib.census().stations, 0U);

    announce(kGuest).vif->up = false;
    eib.service();
    EXPECT_TRUE(announce(kGuest).vif->up);
    EXPECT_EQ(eib.vifs.size(), 2U);
}

TEST_F(Vifs, AllEndWithTheInterfaceButRegisteredVlansComeBack)
{
    ASSERT_EQ(eipoib_core_add_vlan(eib.core, 5), 0);
    announce(kGuest, 6);
    eib.up = false;
    EXPECT_EQ(eib.service(), 0U);
    EXPECT_TRUE(eib.vifs.empty());

    eib.up = true;
    eib.service();
    EXPECT_EQ(eib.vifs.size(), 2U);
    EXPECT_NE(eib.vif({}, 5), nullptr);
}

TEST(Core, CreationFailsWithoutMemory)
{
    support::allocation_fails = [] { return true; };
    const eipoib_config config{};
    EXPECT_EQ(eipoib_core_create(nullptr, &config), nullptr);
}

struct Groups : Fixture {
    Sent igmp(std::string_view message, u16 vlan = 0)
    {
        return eib.send({{{0x01, 0x00, 0x5e, 0, 0, 0x16}}, kGuest, kIpv4, vlan},
                        ipv4(2, hex("e0000016"), hex(message)));
    }

    Sent report(const Bytes &message)
    {
        return eib.send({{{0x33, 0x33, 0, 0, 0, 0x16}}, kGuest, kIpv6, 0}, mld(message));
    }

    // The last byte of each.
    Bytes joined(u16 vlan = 0)
    {
        eib.wait(0);
        Bytes ends;
        for (const Bytes &mgid : eib.vif({}, vlan)->groups)
            ends.push_back(mgid.back());
        return ends;
    }

    static Bytes group(u8 number) { return hex("ff05") + Bytes(13) + Bytes{number}; }
};

TEST_F(Groups, ReportsOfEveryVersionJoin)
{
    igmp("1200 0000 ef000001");
    igmp("1600 0000 ef000002");
    igmp("1700 0000 ef000003");
    igmp("1600 0000 0a000004");
    igmp("2200 0000 0000 0006  0400 0000 ef000005  0300 0000 ef000006"
         "0101 0001 ef000007 0a000001 00000000  0600 0001 ef000008 0a000001  0200 0000 ef000009");
    report(hex("8300 0000 0000 0000") + group(0x11));
    report(hex("8400 0000 0000 0000") + group(0x12));
    report(hex("8f00 0000 0000 0003  0500 0001") + group(0x13) + Bytes(16) + hex("0100 0000") +
           group(0x14) + hex("0400 0000") + group(0x15));
    EXPECT_EQ(joined(), hex("01 02 05 07 09 11 13 15"));
}

TEST_F(Groups, AReportKeepsAVifButMakesNone)
{
    EXPECT_EQ(igmp("1600 0000 ef000001").vif, eib.vif());
    EXPECT_EQ(eib.vif(kGuest), nullptr);

    announce(kGuest);
    for (int i = 0; i < 9; i++) {
        eib.wait(100);
        igmp("1600 0000 ef000001");
    }
    EXPECT_NE(eib.vif(kGuest), nullptr);
    EXPECT_EQ(joined(), hex("01"));
}

TEST_F(Groups, OneThatIsNoLongerReportedIsLeft)
{
    igmp("1600 0000 ef000001");
    eib.wait(300);
    EXPECT_EQ(joined(), hex("01"));
    eib.wait(100);
    EXPECT_EQ(joined(), Bytes());
}

TEST_F(Groups, EachVlanHasItsOwnAndANewListenerJoinsThem)
{
    igmp("1600 0000 ef000001");
    igmp("1600 0000 ef000002", 7);
    eib.remove(eib.vif({}, 7));
    EXPECT_EQ(joined(), hex("01"));
    EXPECT_EQ(joined(7), hex("02"));
}

TEST_F(Groups, ThoseBeyondTheLimitAreCounted)
{
    for (u8 number = 0; number < 250; number++)
        report(hex("8300 0000 0000 0000") + group(number));
    EXPECT_EQ(joined().size(), size_t{EIPOIB_MAX_GROUPS});
    EXPECT_EQ(eib.census().groups_refused, 250U - EIPOIB_MAX_GROUPS);
}

TEST_F(Groups, QueriesAreWellFormed)
{
    ASSERT_EQ(eib.injected.size(), 3U);
    const Received &v4 = eib.injected[0], &router = eib.injected[1], &v6 = eib.injected[2];

    EXPECT_EQ(raw(v4.frame), raw(eipoib_frame{{{1, 0, 0x5e, 0, 0, 1}}, kQuerier, kIpv4, 0}));
    EXPECT_EQ(v4.packet, hex("4600 0024 0000 0000 0102 44d3 00000000 e0000001 9404 0000"
                             "110a ec91 00000000 0264 0000"));

    EXPECT_EQ(raw(v6.frame), raw(eipoib_frame{{{0x33, 0x33, 0, 0, 0, 1}}, kQuerier, kIpv6, 0}));
    EXPECT_EQ(v6.packet.word(4), v6.packet.size() - 40);
    EXPECT_EQ(v6.packet[48], 130);
    EXPECT_EQ(icmpv6_checksum(v6.packet, 48), 0);

    EXPECT_EQ(raw(router.frame.destination), hex("3333 0000 006a"));
    EXPECT_EQ(router.packet.word(48), 0x9764);
    EXPECT_EQ(icmpv6_checksum(router.packet, 48), 0);
}

TEST_F(Groups, NewcomersDrawAtMostOneQueryASecond)
{
    eib.wait(10);
    eib.injected.clear();
    for (u8 number = 1; number < 4; number++)
        eib.send({kBroadcast, station(number), kIpv4, 0}, udp(1, 2, {}));
    EXPECT_EQ(eib.injected.size(), 3U);
    eib.wait(50);
    EXPECT_EQ(eib.injected.size(), 6U);

    eipoib_core_topology_changed(eib.core);
    eib.service();
    EXPECT_EQ(eib.injected.size(), 9U);
}

using Peers = Fixture;

Address port(u32 number)
{
    Address address = kPeer;
    kxx::store(&address.gid.raw[9], number * 2654435761U);
    kxx::store(&address.gid.raw[12], number * number);
    return address;
}

TEST_F(Peers, HostsAgreeOnAMac)
{
    eipoib_priv other;
    for (u32 number = 1; number < 20; number++) {
        const Address address = port(number);
        eipoib_core_slid(other.core, &address.gid, other.now);
    }
    EXPECT_EQ(eipoib_core_slid(other.core, &kPeer.gid, other.now),
              eipoib_core_slid(eib.core, &kPeer.gid, eib.now));
}

TEST_F(Peers, OneKnownOnlyByItsPacketsIsOfferedAConnection)
{
    const Mac peer =
        eib.receive(eib.vif(), kPeer, EIPOIB_BROADCAST, kIpv4, udp(1, 2, {})).frame.source;
    EXPECT_EQ(raw(eib.send({peer, kGuest, kIpv4, 0}, udp(1, 2, {})).destination), raw(kPeer));
}

TEST_F(Peers, AFullTableRefusesAndKeepsEveryMacForAnHour)
{
    std::map<Bytes, u32> known;
    for (u32 number = 0; number < 20000; number++) {
        const Mac mac = meet(port(number));
        ASSERT_TRUE(mac == Mac{} || known.emplace(raw(mac), number).second) << "a MAC is shared";
    }
    EXPECT_EQ(known.size(), 4096U);

    eib.now += 3599;
    EXPECT_EQ(meet(kPeer), Mac{});
    for (const auto &[mac, number] : known)
        ASSERT_EQ(raw(eib.send({kxx::load<Mac>(mac.data()), kGuest, kIpv4, 0}, udp(1, 2, {}))
                          .destination),
                  raw(port(number)));

    eib.now += 3599;
    EXPECT_EQ(meet(kPeer), Mac{});
    eib.now += 1;
    EXPECT_NE(meet(kPeer), Mac{});
}

} // namespace
} // namespace fake
