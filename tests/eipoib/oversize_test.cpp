// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Packets that are too long for the other side.
#include "fixture.hpp"

#include <numeric>

namespace fake {
namespace {

constexpr u16 kDontFragment = 0x4000, kMore = 0x2000;
constexpr Mac kGroupMac{{0x33, 0x33, 0, 0, 0, 1}};
const Bytes kGroup = hex("ff02") + Bytes(13) + Bytes{1};

Bytes counting(size_t size)
{
    Bytes bytes(size);
    std::iota(bytes.begin(), bytes.end(), 0x80);
    return bytes;
}

Bytes slice(const Bytes &bytes, size_t from, size_t to)
{
    return {bytes.begin() + from, bytes.begin() + to};
}

struct Datagram {
    u16 fragment = kDontFragment;
    u8 protocol = 17;
    Bytes source = kGuestIp, destination = kPeerIp, options{}, payload = counting(1480);

    Bytes bytes() const
    {
        const size_t size = 20 + options.size();
        const Bytes front = Bytes{static_cast<u8>(0x40 + size / 4), 0} +
                            be16(size + payload.size()) + hex("1234") + be16(fragment) +
                            Bytes{64, protocol};
        const Bytes back = source + destination + options;
        return front + be16(checksum(front + back)) + back + payload;
    }
};

struct Oversize : Fixture {
    Oversize()
    {
        eib.mtu = eib.datagram_mtu = 1424;
        eib.injected.clear();
    }

    eipoib_fate send(const Bytes &packet) { return send_to(peer, packet); }

    eipoib_fate send_to(const Mac &to, const Bytes &packet)
    {
        eib.sent.clear();
        eib.injected.clear();
        return eib.send({to, kGuest, packet[0] >> 4 == 4 ? kIpv4 : kIpv6, 0}, packet).fate;
    }

    // The payload of the fragments that were sent, which must follow each other from `offset`.
    Bytes reassembled(size_t headers, size_t offset = 0, bool more_behind = false)
    {
        Bytes payload;
        for (const Sent &sent : eib.sent) {
            const Bytes &piece = sent.packet, &first = eib.sent.front().packet;
            const bool more = more_behind || &sent != &eib.sent.back();
            const size_t at = offset + payload.size();
            EXPECT_LE(piece.size(), eib.datagram_mtu);
            if (piece[0] >> 4 == 4) {
                EXPECT_EQ(piece.word(2), piece.size());
                EXPECT_EQ(piece.word(4), first.word(4));
                EXPECT_EQ(piece.word(6), at / 8 + (more ? kMore : 0));
                EXPECT_EQ(checksum(slice(piece, 0, headers)), 0);
            } else {
                EXPECT_EQ(piece.word(4), piece.size() - 40);
                EXPECT_EQ(slice(piece, 6, headers - 6), slice(first, 6, headers - 6));
                EXPECT_EQ(piece.word(headers - 6), at + more);
                EXPECT_EQ(slice(piece, headers - 4, headers), slice(first, headers - 4, headers));
            }
            payload = payload + piece.after(headers);
        }
        EXPECT_TRUE(eib.injected.empty());
        return payload;
    }

    eipoib_vif *const vif = announce(kGuest).vif;
    const Mac peer = meet(kPeer);
};

TEST_F(Oversize, WhatJustFitsPasses)
{
    EXPECT_EQ(send(Datagram{.payload = counting(1404)}.bytes()), EIPOIB_PASS);
    EXPECT_EQ(send(Datagram{.payload = counting(1405)}.bytes()), EIPOIB_TOO_LONG);

    const Bytes padded = Datagram{.payload = counting(1404)}.bytes();
    EXPECT_EQ(send(padded + Bytes(4)), EIPOIB_ABSORB);
    EXPECT_EQ(eib.sent.at(0).packet, padded);
}

TEST_F(Oversize, Ipv4WithDfDrawsFragmentationNeeded)
{
    const Bytes packet = Datagram{}.bytes();
    ASSERT_EQ(eib.send({peer, kGuest, kIpv4, 7}, packet).fate, EIPOIB_TOO_LONG);
    const Received &error = eib.injected.back();

    EXPECT_EQ(error.frame.destination, kGuest);
    EXPECT_EQ(error.frame.vlan, 7);
    EXPECT_EQ(slice(error.packet, 0, 10), hex("4500 0240 0000 4000 4001"));
    EXPECT_EQ(slice(error.packet, 12, 22), kPeerIp + kGuestIp + hex("0304"));
    EXPECT_EQ(error.packet.after(24), hex("0000") + be16(1424) + slice(packet, 0, 548));
    EXPECT_EQ(checksum(slice(error.packet, 0, 20)), 0);
    EXPECT_EQ(checksum(error.packet.after(20)), 0);
    EXPECT_TRUE(eib.sent.empty());
}

TEST_F(Oversize, Ipv6DrawsPacketTooBig)
{
    const Bytes packet = ipv6(6, kUnicastIpv6, counting(1460));
    for (const auto &[mtu, told] : {std::pair{1424U, 1424U}, {1020U, 1280U}}) {
        eib.mtu = mtu;
        ASSERT_EQ(send(packet), EIPOIB_TOO_LONG);
        const Bytes &error = eib.injected.at(0).packet;

        EXPECT_EQ(slice(error, 0, 42),
                  hex("60000000 04d8 3a40") + kUnicastIpv6 + slice(packet, 8, 24) + hex("0200"));
        EXPECT_EQ(error.after(44), hex("0000") + be16(told) + slice(packet, 0, 1232));
        EXPECT_EQ(icmpv6_checksum(error), 0);
    }
}

TEST_F(Oversize, AChecksumThatLandsOnTheLengthIsFoundOut)
{
    eib.checksum_at = 4;
    EXPECT_EQ(send_to(kGroupMac, ipv6(17, kGroup, counting(1460))), EIPOIB_MALFORMED);
    EXPECT_TRUE(eib.sent.empty());
}

TEST_F(Oversize, Ipv4ThatMayNotBeAnsweredIsFragmented)
{
    for (const Datagram &datagram : {Datagram{.fragment = 0},
                                     {.fragment = 0, .payload = counting(65515)},
                                     {.source = Bytes(4)},
                                     {.destination = hex("ef000001")},
                                     {.protocol = 1, .payload = Bytes{11} + counting(1479)}}) {
        EXPECT_EQ(send(datagram.bytes()), EIPOIB_ABSORB);
        EXPECT_EQ(reassembled(20), datagram.payload);
        EXPECT_EQ(eib.sent.at(0).packet.word(4) == 0x1234, datagram.fragment == 0);
    }

    send_to(kBroadcast, Datagram{.destination = hex("c0a800ff")}.bytes());
    EXPECT_EQ(reassembled(20), counting(1480));
}

TEST_F(Oversize, AFragmentIsFragmentedFurther)
{
    send(Datagram{.fragment = kMore + 185}.bytes());
    EXPECT_EQ(reassembled(20, 1480, true), counting(1480));
    send(Datagram{.fragment = 185}.bytes());
    EXPECT_EQ(reassembled(20, 1480), counting(1480));

    send(ipv6(44, kUnicastIpv6, hex("1100 05a9 cafef00d") + counting(1448)));
    EXPECT_EQ(reassembled(48, 1448, true), counting(1448));
    EXPECT_EQ(slice(eib.sent.at(1).packet, 44, 48), hex("cafef00d"));
}

TEST_F(Oversize, LaterFragmentsKeepOnlyTheOptionsThatAreCopied)
{
    const Bytes options = hex("07070400000000 94040000 00");
    send(Datagram{.fragment = 0, .options = options, .payload = counting(3000)}.bytes());
    EXPECT_EQ(reassembled(32), counting(3000));
    EXPECT_EQ(slice(eib.sent.at(0).packet, 20, 32), options);
    EXPECT_EQ(slice(eib.sent.at(2).packet, 20, 32), hex("01010101010101 94040000 00"));
}

TEST_F(Oversize, Ipv6ThatCannotLearnTheMtuIsFragmented)
{
    eib.mtu = eib.datagram_mtu = 1020;
    EXPECT_EQ(send(ipv6(6, kUnicastIpv6, counting(1240))), EIPOIB_ABSORB);
    EXPECT_EQ(reassembled(48), counting(1240));
    EXPECT_EQ(eib.sent.at(0).packet[6], 44);
    EXPECT_EQ(eib.sent.at(0).packet[40], 6);

    // Hop-by-hop options are repeated, and those for the destination are not.
    const Bytes rest = hex("1100 0104 00000000") + counting(1400);
    send_to(kGroupMac, ipv6(0, kGroup, hex("3c00 0104 00000000") + rest));
    EXPECT_EQ(reassembled(56), rest);
    EXPECT_EQ(slice(eib.sent.at(1).packet, 40, 49), hex("2c00 0104 00000000 3c"));
}

TEST_F(Oversize, OnlyAPeerThatTakesConnectionsGetsMoreThanADatagram)
{
    eib.mtu = 65520;
    EXPECT_EQ(send(Datagram{}.bytes()), EIPOIB_PASS);
    send_to(kGroupMac, ipv6(17, kGroup, counting(1460)));
    EXPECT_EQ(reassembled(48), counting(1460));

    Address plain = kPeer;
    plain.flags = 0;
    EXPECT_EQ(send_to(meet(plain), Datagram{}.bytes()), EIPOIB_TOO_LONG);
}

TEST_F(Oversize, WhatIsTooLongForTheBridgeIsTreatedAlike)
{
    eib.bridge_mtu = 1400;
    eib.mtu = 1020;
    auto receive = [&](u16 protocol, const Bytes &packet) {
        return eib.receive(vif, kPeer, EIPOIB_UNICAST, protocol, packet).fate;
    };

    EXPECT_EQ(receive(kIpv4, Datagram{.payload = counting(1380)}.bytes()), EIPOIB_PASS);
    EXPECT_EQ(receive(kIpv4, Datagram{.fragment = 0}.bytes()), EIPOIB_ABSORB);
    ASSERT_EQ(eib.injected.size(), 2U);
    EXPECT_EQ(raw(eib.injected[1].frame), raw(eipoib_frame{kGuest, peer, kIpv4, 0}));
    EXPECT_EQ(eib.injected[0].packet.size(), 1396U);
    EXPECT_EQ(eib.injected[0].packet.after(20) + eib.injected[1].packet.after(20), counting(1480));

    EXPECT_EQ(receive(kIpv6, ipv6(6, kUnicastIpv6, counting(1460))), EIPOIB_TOO_LONG);
    ASSERT_EQ(eib.sent.size(), 1U);
    EXPECT_EQ(eib.sent[0].vif, vif);
    EXPECT_EQ(raw(eib.sent[0].destination), raw(kPeer));
    EXPECT_EQ(eib.sent[0].packet.size(), 1020U);
    EXPECT_EQ(eib.sent[0].packet.word(46), 1400);
}

TEST_F(Oversize, WhatIsDamagedIsNotMadeToLookWhole)
{
    Bytes spoilt = Datagram{.fragment = 0}.bytes();
    spoilt[8]--;
    for (const Bytes &packet :
         {spoilt, slice(Datagram{}.bytes(), 0, 1499), Datagram{.fragment = 0x1fff}.bytes(),
          ipv6(44, kUnicastIpv6, hex("1100 fff8 00000001") + counting(1448)),
          ipv6(0, kUnicastIpv6, hex("11ff") + counting(1458))}) {
        EXPECT_EQ(send(packet), EIPOIB_MALFORMED);
        EXPECT_TRUE(eib.sent.empty() && eib.injected.empty());
    }

    // The headers alone fill a fragment.
    EXPECT_EQ(send_to(kGroupMac, ipv6(0, kGroup, hex("11ac") + counting(1458))), EIPOIB_TOO_LONG);
}

} // namespace
} // namespace fake
