// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What becomes of each kind of packet.
#include "fixture.hpp"

namespace fake {
namespace {

const Bytes kBroadcastAddress = hex("00ffffff ff12 401b ffff 0000 0000 0000 ffff ffff");
const Bytes kSolicited = hex("ff02 0000 0000 0000 0000 0001 ff00 0002");
constexpr Mac kSolicitedMac{{0x33, 0x33, 0xff, 0, 0, 2}};

struct Translation : Fixture {
    Sent send(u16 protocol, const Bytes &packet) { return send_to(peer, protocol, packet); }

    Sent send_to(const Mac &to, u16 protocol, const Bytes &packet)
    {
        return eib.send({to, kGuest, protocol, 0}, packet);
    }

    Received receive(u16 protocol, const Bytes &packet)
    {
        return eib.receive(vif, kPeer, EIPOIB_UNICAST, protocol, packet);
    }

    eipoib_vif *const vif = announce(kGuest).vif;
    const Mac peer = meet(kPeer);
};

Bytes solicitation(const Bytes &options)
{
    return icmpv6(kUnicastIpv6, hex("8700 0000 00000000") + kUnicastIpv6 + options);
}

Bytes discover(std::string_view flags, std::string_view client_ip = "00000000", u16 id = 0)
{
    return udp(68, 67,
               hex("01 01 06 00 0000") + be16(id) + hex("0000") + hex(flags) + hex(client_ip) +
                   Bytes(12) + raw(kGuest) + Bytes(203));
}

TEST_F(Translation, APeersMacHoldsItsQpn)
{
    EXPECT_EQ(Bytes(peer.raw, peer.raw + 4), hex("02 123456"));
}

TEST_F(Translation, UnicastIpIsUntouchedBothWays)
{
    for (const auto &[protocol, packet] : {std::pair{kIpv4, ipv4(6, kPeerIp, Bytes(100, 7))},
                                           {kIpv6, ipv6(6, kUnicastIpv6, Bytes(100, 135))}}) {
        eib.can_edit = false;
        const Sent sent = send(protocol, packet);
        ASSERT_EQ(sent.fate, EIPOIB_PASS);
        EXPECT_EQ(sent.vif, vif);
        EXPECT_EQ(raw(sent.destination), raw(kPeer));

        const Received received = receive(protocol, packet);
        ASSERT_EQ(received.fate, EIPOIB_PASS);
        EXPECT_EQ(raw(received.frame), raw(eipoib_frame{kGuest, peer, protocol, 0}));
    }
}

TEST_F(Translation, ArpGoesOutWithTheVifsAddressAndWithoutPadding)
{
    const Sent request = send_to(kBroadcast, kArp, ethernet_arp(1, kGuest, {}) + Bytes(18));
    EXPECT_EQ(raw(request.destination), kBroadcastAddress);
    EXPECT_EQ(request.packet, ipoib_arp(1, vif->address, {}));

    EXPECT_EQ(send(kArp, ethernet_arp(2, kGuest, peer)).packet, ipoib_arp(2, vif->address, kPeer));
}

TEST_F(Translation, ArpComesInWithThePeersMac)
{
    EXPECT_EQ(receive(kArp, ipoib_arp(1, kPeer, vif->address)).packet, ethernet_arp(1, peer, {}));
    EXPECT_EQ(receive(kArp, ipoib_arp(2, kPeer, vif->address)).packet,
              ethernet_arp(2, peer, kGuest));
}

TEST_F(Translation, AGratuitousReplyStillNamesItsSenderTwice)
{
    EXPECT_EQ(send_to(kBroadcast, kArp, ethernet_arp(2, kGuest, kGuest)).packet,
              ipoib_arp(2, vif->address, vif->address));
    EXPECT_EQ(
        eib.receive(eib.vif(), kPeer, EIPOIB_BROADCAST, kArp, ipoib_arp(2, kPeer, kPeer)).packet,
        ethernet_arp(2, peer, peer));
}

TEST_F(Translation, OnlyAnArpRequestForAnUnknownMacIsBroadcast)
{
    const Mac unknown{{0x52, 0x54, 0, 0, 0, 0x99}};
    EXPECT_EQ(raw(send_to(unknown, kArp, ethernet_arp(1, kGuest, {})).destination),
              kBroadcastAddress);
    EXPECT_EQ(send_to(unknown, kArp, ethernet_arp(2, kGuest, unknown)).fate, EIPOIB_NO_DESTINATION);
    EXPECT_EQ(send_to(unknown, kIpv4, ipv4(6, kPeerIp, {})).fate, EIPOIB_NO_DESTINATION);
}

TEST_F(Translation, BadArpIsMalformed)
{
    for (const size_t wrong : {1, 2, 4, 5, 7}) {
        Bytes out = ethernet_arp(1, kGuest, {}), in = ipoib_arp(1, kPeer, {});
        out[wrong] = in[wrong] = 9;
        EXPECT_EQ(send(kArp, out).fate, EIPOIB_MALFORMED) << wrong;
        EXPECT_EQ(receive(kArp, in).fate, EIPOIB_MALFORMED) << wrong;
    }
    EXPECT_EQ(receive(kArp, ethernet_arp(1, kGuest, {})).fate, EIPOIB_MALFORMED);
    EXPECT_EQ(receive(kArp, ipoib_arp(1, {0, {0, 0, 1}, kPeer.gid}, {})).fate, EIPOIB_MALFORMED);
    EXPECT_EQ(receive(kArp, ipoib_arp(1, {0, {0, 0, 9}, {{0xff}}}, {})).fate, EIPOIB_MALFORMED);
}

TEST_F(Translation, EveryDiscoveryMessageHasItsOptionsRewritten)
{
    const Bytes nonce = hex("0e01 010203040506");
    for (const auto &[type, size] : {std::pair{133, 8}, {134, 16}, {135, 24}, {136, 24}}) {
        const Bytes head = Bytes{static_cast<u8>(type)} + Bytes(size - 1) + nonce;
        const auto with = [&](std::string_view kind, const Bytes &address) {
            return icmpv6(kUnicastIpv6, head + hex("01") + hex(kind) + address + hex("02") +
                                            hex(kind) + address + nonce);
        };
        EXPECT_EQ(send(kIpv6, with("01", raw(kGuest)) + Bytes(3)).packet,
                  with("03 0000", raw(vif->address)));
        EXPECT_EQ(receive(kIpv6, with("03 0000", raw(kPeer))).packet, with("01", raw(peer)));
    }
}

TEST_F(Translation, DiscoveryIsFoundBehindOptions)
{
    const auto with = [](const Bytes &option) {
        return ipv6(0, kUnicastIpv6,
                    hex("3c00 0104 00000000  3a01 010c") + Bytes(12) +
                        solicitation(option).after(40));
    };
    EXPECT_EQ(send(kIpv6, with(hex("0101") + raw(kGuest))).packet,
              with(hex("0103 0000") + raw(vif->address)));
    EXPECT_EQ(receive(kIpv6, with(hex("0103 0000") + raw(kPeer))).packet,
              with(hex("0101") + raw(peer)));
}

TEST_F(Translation, ARedirectLosesItsTargetsAddress)
{
    const Bytes head = hex("89") + Bytes(39), rest = hex("0401 000000000000");
    const Bytes bare = icmpv6(kUnicastIpv6, head + rest);
    EXPECT_EQ(send(kIpv6, icmpv6(kUnicastIpv6, head + hex("0201") + raw(peer) + rest)).packet,
              bare);
    EXPECT_EQ(
        receive(kIpv6, icmpv6(kUnicastIpv6, head + hex("0203 0000") + raw(kPeer) + rest)).packet,
        bare);
}

TEST_F(Translation, BadDiscoveryIsMalformed)
{
    const Bytes option = hex("0101") + raw(kGuest);
    Bytes damaged = solicitation(option), cut = damaged;
    damaged.back() ^= 1;
    cut.pop_back();

    for (const Bytes &packet :
         {damaged, cut, solicitation(hex("0e00 000000000000")), solicitation(hex("0e")),
          solicitation(hex("0e02 000000000000")), solicitation(hex("0103 0000") + raw(kPeer)),
          solicitation(option + option + option), icmpv6(kUnicastIpv6, hex("8700 0000"))})
        EXPECT_EQ(send(kIpv6, packet).fate, EIPOIB_MALFORMED);

    EXPECT_EQ(receive(kIpv6, solicitation(option)).fate, EIPOIB_MALFORMED);
    EXPECT_EQ(receive(kIpv6, solicitation(hex("0103") + Bytes(22))).fate, EIPOIB_MALFORMED);
}

TEST_F(Translation, GroupsComeFromTheIpHeader)
{
    const Bytes v4 = ipv4(17, hex("ef810203"), {}), v6 = ipv6(17, kSolicited, {});
    const Mac v4_mac{{0x01, 0x00, 0x5e, 0x01, 0x02, 0x03}};

    EXPECT_EQ(raw(send_to(v4_mac, kIpv4, v4).destination),
              hex("00ffffff ff12 401b ffff 0000 0000 0000 0f81 0203"));
    EXPECT_EQ(raw(send_to(kSolicitedMac, kIpv6, v6).destination),
              hex("00ffffff ff12 601b ffff 0000 0000 0001 ff00 0002"));
    EXPECT_EQ(send_to(v4_mac, kIpv4, ipv4(17, kPeerIp, {})).fate, EIPOIB_NO_DESTINATION);

    const auto hear = [&](u16 protocol, const Bytes &packet) {
        return eib.receive(eib.vif(), kPeer, EIPOIB_MULTICAST, protocol, packet);
    };
    EXPECT_EQ(raw(hear(kIpv4, v4).frame.destination), raw(v4_mac));
    EXPECT_EQ(raw(hear(kIpv6, v6).frame.destination), raw(kSolicitedMac));
    EXPECT_EQ(hear(kIpv4, ipv4(17, kPeerIp, {})).fate, EIPOIB_NO_DESTINATION);
}

TEST_F(Translation, ABroadcastComesUpOnceAndNeverBack)
{
    const Bytes packet = udp(1, 2, {});
    const auto fate = [&](eipoib_vif *at, const Address &from, eipoib_cast cast) {
        return eib.receive(at, from, cast, kIpv4, packet).fate;
    };
    Address namesake = vif->address;
    namesake.gid = kPeer.gid;

    EXPECT_EQ(fate(eib.vif(), kPeer, EIPOIB_BROADCAST), EIPOIB_PASS);
    EXPECT_EQ(fate(vif, kPeer, EIPOIB_BROADCAST), EIPOIB_ABSORB);
    EXPECT_EQ(fate(eib.vif(), vif->address, EIPOIB_BROADCAST), EIPOIB_ABSORB);
    EXPECT_EQ(fate(eib.vif(), namesake, EIPOIB_BROADCAST), EIPOIB_PASS);
    EXPECT_EQ(fate(eib.vif(), {0, {0, 0, 9}, kOwnGid}, EIPOIB_BROADCAST), EIPOIB_PASS) << "the PIF";
    EXPECT_EQ(fate(eib.vif(), kPeer, EIPOIB_UNICAST), EIPOIB_NO_DESTINATION);
}

TEST_F(Translation, ADhcpClientWithoutAnAddressAsksForBroadcast)
{
    // Every seventh checksum, so that some sums carry.
    for (u32 id = 0; id <= 0xffff; id += 7)
        ASSERT_EQ(send_to(kBroadcast, kIpv4, discover("0000", "00000000", id)).packet,
                  discover("8000", "00000000", id));

    Bytes unsummed = discover("0000");
    unsummed[26] = unsummed[27] = 0;
    const Bytes sent = send_to(kBroadcast, kIpv4, unsummed).packet;
    EXPECT_EQ(sent.word(26), 0);
    EXPECT_EQ(sent.word(38), 0x8000);

    Bytes fragment = discover("0000");
    fragment[7] = 1;
    for (const Bytes &same : {discover("8000"), discover("0000", "c0a80011"), fragment})
        EXPECT_EQ(send_to(kBroadcast, kIpv4, same).packet, same);
}

TEST_F(Translation, TheLinksOwnRocePacketsDoNotEnterItAgain)
{
    auto from = [&](const eipoib_gid &source, u16 port) {
        const Bytes packet = hex("60000000 0008 1140") + raw(source) + kBroadcastAddress.after(4) +
                             be16(50000) + be16(port) + hex("0008 0000");
        return send_to(kSolicitedMac, kIpv6, packet).fate;
    };
    EXPECT_EQ(from(kOwnGid, 4791), EIPOIB_LOOP);
    EXPECT_EQ(from(kPeer.gid, 4791), EIPOIB_LOOP);
    EXPECT_EQ(from(kPeer.gid, 4792), EIPOIB_PASS);
    EXPECT_EQ(from({{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 9}}, 4791), EIPOIB_PASS) << "a station's RoCE";
    EXPECT_NE(from({{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 9}}, 4794), EIPOIB_PASS) << "InfiniBand in UDP";
}

TEST_F(Translation, WhatCannotBeCarriedSaysWhy)
{
    const Bytes packet = ipv4(6, kPeerIp, {});
    for (const u16 protocol : {0x0026, 0x8035, 0x8100, 0x88ca}) {
        EXPECT_EQ(send(protocol, packet).fate, EIPOIB_BAD_PROTOCOL);
        EXPECT_EQ(receive(protocol, packet).fate, EIPOIB_BAD_PROTOCOL);
    }
    for (const Mac &source : {Mac{}, kBroadcast})
        EXPECT_EQ(eib.send({peer, source, kIpv4, 0}, packet).fate, EIPOIB_MALFORMED);
    EXPECT_EQ(send(kIpv6, packet + Bytes(20)).fate, EIPOIB_MALFORMED);
    EXPECT_EQ(receive(kIpv4, Bytes(19, 0x45)).fate, EIPOIB_MALFORMED);
    EXPECT_EQ(eib.receive(vif, {0, {}, kPeer.gid}, EIPOIB_UNICAST, kIpv4, packet).fate,
              EIPOIB_MALFORMED);

    eib.can_edit = false;
    EXPECT_EQ(announce(kGuest).fate, EIPOIB_NO_MEMORY);
    EXPECT_EQ(send(kIpv6, solicitation({})).fate, EIPOIB_NO_MEMORY);
    EXPECT_EQ(send_to(kBroadcast, kIpv4, discover("0000")).fate, EIPOIB_NO_MEMORY);
}

} // namespace
} // namespace fake
