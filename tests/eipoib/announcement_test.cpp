// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Telling the peers of a station's new VIF.
#include "fixture.hpp"

#include <utility>

namespace fake {
namespace {

constexpr Mac kQuerier{{2, 0, 0, 0, 0, 0}};
const Bytes kQuerierIpv6 = hex("fe80 0000 0000 0000 ffff ffff ffff ffff");
const Bytes kSolicitedGroup = hex("ff02 0000 0000 0000 0000 0001 ff00 0002");

Bytes from_address(const Bytes &source, Bytes packet)
{
    std::copy(source.begin(), source.end(), &packet[12]);
    return packet;
}

// A router's, which overrides.
Bytes advertisement()
{
    return icmpv6(kQuerierIpv6, hex("8800 0000 e0000000") + kUnicastIpv6);
}

struct Announcement : Fixture {
    // Lets time pass, while the station answers for its two addresses if it is there.
    void live(u32 seconds, bool there = true)
    {
        eib.sent.clear();
        probes.clear();
        for (u32 second = 0; second <= seconds; second++) {
            eib.wait(second > 0);
            for (const Received &probe : std::exchange(eib.injected, {})) {
                if (probe.frame.destination != kGuest)
                    continue;
                probes.push_back(probe.packet);
                if (there && probe.frame.protocol == kIpv6)
                    eib.send({kQuerier, kGuest, kIpv6, 0}, advertisement());
                else if (there && probe.packet.after(24) == kGuestIp)
                    eib.send({kQuerier, kGuest, kArp, 0}, ethernet_arp(2, kGuest, kQuerier));
            }
        }
    }

    void expect_announced()
    {
        live(5);
        const eipoib_vif *vif = eib.vif(kGuest);
        ASSERT_NE(vif, nullptr);
        ASSERT_EQ(eib.sent.size(), 2U);
        for (const Sent &sent : eib.sent) {
            EXPECT_EQ(sent.vif, vif);
            EXPECT_EQ(raw(sent.destination), hex("00ffffff ff12401bffff 000000000000 ffffffff"));
            EXPECT_EQ(sent.packet, hex("0020 0800 1404 0001") + raw(vif->address) + kGuestIp +
                                       Bytes(20) + kGuestIp);
        }
    }

    const Mac peer = meet(kPeer);
    std::vector<Bytes> probes;
};

TEST_F(Announcement, ASilentStationIsAnnouncedHoweverItsAddressChanges)
{
    const std::function<void()> changes[] = {
        [&] { eib.remove(eib.vif(kGuest)); },
        [&] { eib.vif(kGuest)->up = false; },
        [&] { eib.vif(kGuest)->address.gid.raw[15]++; },
        [&] { eipoib_core_topology_changed(eib.core); },
        [&] {
            eib.up = false;
            eib.service();
            eib.now += 1000;
            eib.up = true;
        },
    };
    announce(kGuest);
    for (const auto &change : changes) {
        live(100);
        change();
        eib.service();
        expect_announced();
    }
    live(1000);
    EXPECT_TRUE(eib.sent.empty());
}

TEST_F(Announcement, Ipv6KeepsTheFlagsThatTheStationGives)
{
    eib.send({peer, kGuest, kIpv6, 0}, advertisement());
    live(100);
    eib.remove(eib.vif(kGuest));
    live(5);

    EXPECT_EQ(probes.at(0).after(8), kQuerierIpv6 + kSolicitedGroup + hex("8700") +
                                         be16(probes[0].word(42)) + Bytes(4) + kUnicastIpv6 +
                                         hex("0101 020000000000"));
    EXPECT_EQ(icmpv6_checksum(probes[0]), 0);

    const Sent &sent = eib.sent.at(0);
    EXPECT_EQ(raw(sent.destination), hex("00ffffff ff12601bffff 000000000000 00000001"));
    EXPECT_EQ(sent.packet, hex("60000000 0030 3aff") + kUnicastIpv6 + hex("ff02") + Bytes(13) +
                               hex("01 8800") + be16(sent.packet.word(42)) + hex("a0000000") +
                               kUnicastIpv6 + hex("0203 0000") + raw(eib.vif(kGuest)->address));
    EXPECT_EQ(icmpv6_checksum(sent.packet), 0);
}

TEST_F(Announcement, OfARoutersSourcesOnlyItsOwnIsAnnounced)
{
    eib.wait(100);
    for (const Bytes &source : {hex("08080808"), kGuestIp})
        eib.send({peer, kGuest, kIpv4, 0}, from_address(source, udp(1, 2, {})));
    expect_announced();

    live(100);
    eib.remove(eib.vif(kGuest));
    expect_announced();
    for (const Bytes &probe : probes)
        EXPECT_EQ(probe.after(24), kGuestIp);
}

TEST_F(Announcement, TheBridgeDoesNotAnswerForThePifsAddress)
{
    eib.pif_ip = kGuestIp;
    EXPECT_EQ(eib.send({peer, kGuest, kArp, 0}, ethernet_arp(2, kGuest, peer)).fate, EIPOIB_ABSORB);
    announce(kGuest);
    live(100);
    EXPECT_FALSE(probes.empty());
    EXPECT_TRUE(eib.sent.empty());
}

TEST_F(Announcement, GuessesDisplaceNoClaim)
{
    announce(kGuest);
    for (u8 host = 1; host < 100; host++)
        eib.send({peer, kGuest, kIpv4, 0}, from_address({10, 0, 0, host}, udp(1, 2, {})));
    live(0, false);
    EXPECT_EQ(probes.size(), 16U);
    expect_announced();
}

TEST_F(Announcement, AStationThatHasLeftIsNeitherAnnouncedNorAskedForEver)
{
    eib.remove(announce(kGuest).vif);
    live(1000, false);
    EXPECT_EQ(probes.size(), 7U);
    EXPECT_TRUE(eib.sent.empty());

    eipoib_core_topology_changed(eib.core);
    live(200);
    EXPECT_TRUE(probes.empty());
    EXPECT_EQ(eib.vif(kGuest), nullptr);
}

TEST_F(Announcement, AStationThatAcquiresAnAddressIsLeftAlone)
{
    announce(kGuest);
    live(0, false);
    eib.send({kBroadcast, kGuest, kIpv4, 0}, udp(68, 67, {}));
    live(50);
    EXPECT_TRUE(probes.empty());
}

TEST_F(Announcement, APeerThatWasMetElsewhereIsSoughtOnceASecond)
{
    eipoib_priv other;
    auto send = [&](const Mac &to) {
        return other.send({to, kGuest, kIpv4, 0}, ipv4(6, kPeerIp, {})).fate;
    };
    send({{0x52, 0x54, 0, 0, 0, 9}});
    EXPECT_EQ(send(peer), EIPOIB_NO_DESTINATION);
    EXPECT_EQ(send(peer), EIPOIB_NO_DESTINATION);
    ASSERT_EQ(other.sent.size(), 1U);
    EXPECT_EQ(other.sent[0].packet,
              hex("0020 0800 1404 0001") + raw(other.vif()->address) + Bytes(24) + kPeerIp);

    other.receive(other.vif(), kPeer, EIPOIB_UNICAST, kArp, ipoib_arp(2, kPeer, {}));
    EXPECT_EQ(send(peer), EIPOIB_PASS);
}

} // namespace
} // namespace fake
