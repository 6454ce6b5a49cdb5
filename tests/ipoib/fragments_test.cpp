// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <kxx/checksum.hpp>
#include <link/address.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

using namespace ipoib;

namespace {

using Packet = std::vector<u8>;

constexpr u16 kDontFragment = 0x4000;
constexpr u32 kRandomId = 0x01020304;

u16 field(const Packet &packet, size_t at)
{
    return kxx::load<kxx::Be16>(&packet.at(at)).get();
}

Packet part(const Packet &packet, size_t from, size_t to)
{
    return {packet.data() + from, packet.data() + to};
}

Packet filled(Packet headers, u32 length)
{
    while (headers.size() < length)
        headers.push_back(headers.size() % 251);
    return headers;
}

Packet ipv4(u32 length, u16 flags = 0, const Packet &options = {})
{
    Packet packet(20);
    packet[0] = 0x45 + options.size() / 4;
    kxx::store(&packet[2], kxx::Be16(length));
    kxx::store(&packet[6], kxx::Be16(flags));
    packet.insert(packet.end(), options.begin(), options.end());
    return filled(packet, length);
}

Packet ipv6(u32 length, u8 next = 17, const Packet &extensions = {})
{
    Packet packet(40);
    packet[0] = 0x60;
    kxx::store(&packet[4], kxx::Be16(length - 40));
    packet[6] = next;
    packet.insert(packet.end(), extensions.begin(), extensions.end());
    return filled(packet, length);
}

struct Fragments : testing::Test {
    std::vector<Packet> cut(const Packet &packet, u32 mtu)
    {
        kxx::store(facts.link.protocol, kxx::Be16(packet[0] >> 4 == 6 ? 0x86dd : 0x0800));
        std::copy_n(packet.begin(), std::min(packet.size(), sizeof(facts.head)), facts.head);
        facts.length = packet.size();
        facts.mtu = mtu;

        std::vector<Packet> all;
        for (ipoib_fragment next; ipoib_cut_fragment(&facts, all.size(), &next);) {
            Packet &made = all.emplace_back(next.header, next.header + next.header_length);
            made.insert(made.end(), &packet[next.offset], &packet[next.offset] + next.length);
            EXPECT_LE(made.size(), mtu);
        }
        return all;
    }

    ipoib_oversize facts{.id = kRandomId, .routed = true};
};

TEST_F(Fragments, OfIpv4)
{
    const Packet packet = ipv4(3000);
    const auto all = cut(packet, 1424);
    ASSERT_EQ(all.size(), 3U);

    const u16 places[] = {0x2000, 0x2000 | 175, 350};
    Packet joined = part(packet, 0, 20);
    for (size_t i = 0; i < all.size(); i++) {
        EXPECT_EQ(field(all[i], 2), all[i].size());
        EXPECT_EQ(field(all[i], 6), places[i]);
        EXPECT_EQ(kxx::Checksum().add({all[i].data(), 20}).result(), 0);
        joined.insert(joined.end(), all[i].begin() + 20, all[i].end());
    }
    EXPECT_EQ(joined, packet);
}

TEST_F(Fragments, OfAnIpv4FragmentStayInTheirDatagram)
{
    const auto all = cut(ipv4(1500, 0x2000 | 185), 1424);
    ASSERT_EQ(all.size(), 2U);
    EXPECT_EQ(field(all[0], 6), 0x2000 | 185);
    EXPECT_EQ(field(all[1], 6), 0x2000 | 360);
    EXPECT_EQ(field(all[1], 4), 0) << "its identification";
}

TEST_F(Fragments, RepeatOnlyTheOptionsThatAreToBeCopied)
{
    const Packet options = {7, 7, 4, 0, 0, 0, 0, 1, 0x94, 4, 0, 0}; // record route, router alert
    const auto all = cut(ipv4(1500, 0, options), 1424);
    ASSERT_EQ(all.size(), 2U);
    EXPECT_EQ(part(all[0], 20, 32), options);
    EXPECT_EQ(part(all[1], 20, 32), (Packet{1, 1, 1, 1, 1, 1, 1, 1, 0x94, 4, 0, 0}));
}

TEST_F(Fragments, AreNotMadeAgainstTheWillOfASenderWhoCanBeTold)
{
    for (const Packet &packet : {ipv4(1500, kDontFragment), ipv6(1500)}) {
        facts = {.routed = true};
        EXPECT_TRUE(cut(packet, 1424).empty());
        EXPECT_EQ(ipoib_path_mtu(&facts), 1424U);
        facts = {.consent = true, .routed = true};
        EXPECT_EQ(cut(packet, 1424).size(), 2U);
        facts = {.routed = false};
        EXPECT_EQ(cut(packet, 1424).size(), 2U);
    }
}

TEST_F(Fragments, AreMadeOfIpv4MulticastWhichDrawsNoIcmp)
{
    facts.link.destination.gid = broadcast_gid(0xffff);
    EXPECT_TRUE(cut(ipv6(1500), 1424).empty());

    const auto all = cut(ipv4(1500, kDontFragment), 1424);
    ASSERT_EQ(all.size(), 2U);
    EXPECT_EQ(field(all[0], 6), 0x2000);
    EXPECT_EQ(field(all[1], 4), kRandomId & 0xffff);
}

TEST_F(Fragments, GiveIpv6ItsLeastMtu)
{
    EXPECT_TRUE(cut(ipv6(1281), 1020).empty());
    EXPECT_EQ(ipoib_path_mtu(&facts), 1280U);

    const Packet packet = ipv6(1280);
    const auto all = cut(packet, 1020);
    ASSERT_EQ(all.size(), 2U);
    EXPECT_EQ(part(all[0], 4, 7), (Packet{976 >> 8, 976 & 0xff, 44}));
    EXPECT_EQ(part(all[0], 40, 48), (Packet{17, 0, 0, 1, 1, 2, 3, 4}));
    EXPECT_EQ(part(all[1], 40, 48), (Packet{17, 0, 968 >> 8, 968 & 0xff, 1, 2, 3, 4}));
    EXPECT_EQ(part(all[1], 48, all[1].size()), part(packet, 40 + 968, 1280));
}

TEST_F(Fragments, OfAnIpv6FragmentHaveOneFragmentHeader)
{
    const auto all = cut(ipv6(1280, 44, {17, 0, 0x10, 0x01, 9, 9, 9, 9}), 1020);
    ASSERT_EQ(all.size(), 2U);
    EXPECT_EQ(all[0].size() + all[1].size(), 1280U + 48);
    EXPECT_EQ(part(all[1], 40, 48), (Packet{17, 0, 0x13, 0xc9, 9, 9, 9, 9}));
}

TEST_F(Fragments, AreMadeOfAnIpv6FragmentOfAnyLength)
{
    EXPECT_EQ(cut(ipv6(1496, 44, {17, 0, 0, 1, 9, 9, 9, 9}), 1424).size(), 2U);
}

TEST_F(Fragments, RepeatHopByHopOptionsButNotThoseForTheDestination)
{
    const auto all = cut(ipv6(1280, 0, {60, 0, 5, 2, 0, 0, 1, 0, 17, 0, 1, 4, 0, 0, 0, 0}), 1020);
    ASSERT_EQ(all.size(), 2U);
    EXPECT_EQ(all[1][6], 0);
    EXPECT_EQ(part(all[1], 40, 49), (Packet{44, 0, 5, 2, 0, 0, 1, 0, 60}));
}

TEST_F(Fragments, AreMadeOfSegmentsAndNotOfTheirBatch)
{
    cut(ipv6(9000), 1020);
    facts.segmented = true;
    EXPECT_EQ(ipoib_remedy_for(&facts), IPOIB_REPORT);
    facts.segments_fit = true;
    EXPECT_EQ(ipoib_remedy_for(&facts), IPOIB_SEGMENT) << "IPv6 learns no MTU below 1280";

    facts = {.routed = false};
    cut(ipv4(9000), 1020);
    EXPECT_EQ(ipoib_remedy_for(&facts), IPOIB_FRAGMENT);
    facts.segmented = true;
    EXPECT_EQ(ipoib_remedy_for(&facts), IPOIB_SEGMENT);
}

TEST_F(Fragments, AreNotMadeOfWhatIsMalformed)
{
    facts.consent = true;
    EXPECT_TRUE(cut(filled(ipv4(1500), 1501), 1020).empty());
    EXPECT_TRUE(cut(filled(ipv6(1500), 1501), 1020).empty());
    EXPECT_TRUE(cut(ipv4(1500, 0x1fff), 1020).empty()) << "it ends beyond 64 KiB";
    EXPECT_TRUE(cut(ipv6(1500, 0, {17, 255}), 1020).empty()) << "its options outrun it";
    EXPECT_TRUE(cut(ipv6(1500), 55).empty()) << "no payload fits";
}

} // namespace
