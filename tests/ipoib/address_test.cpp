// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <link/subnet.hpp>

#include <gtest/gtest.h>

#include <cstring>

using namespace ipoib;

namespace {

const Gid kHere = link_local_gid({0x52, 0x54, 0, 0x12, 0x34, 0x56});
const Gid kThere = link_local_gid({0x52, 0x54, 0, 0, 0, 2});
const Address kSelf = make_address(0x80, 0x123456, kHere);

TEST(Address, IsFlagsQpnAndGid)
{
    const u8 expected[] = {0x80, 0x12, 0x34, 0x56, 0xfe, 0x80, 0,    0,    0,    0,
                           0,    0,    0x50, 0x54, 0,    0xff, 0xfe, 0x12, 0x34, 0x56};
    EXPECT_EQ(std::memcmp(&kSelf, expected, sizeof(expected)), 0);
    EXPECT_EQ(qpn_of(kSelf), 0x123456U);
}

TEST(Address, BroadcastCarriesThePkey)
{
    const u8 expected[] = {0, 0xff, 0xff, 0xff, 0xff, 0x12, 0x40, 0x1b, 0x80, 0xf0,
                           0, 0,    0,    0,    0,    0,    0xff, 0xff, 0xff, 0xff};
    Address broadcast;
    ipoib_broadcast_address(0x80f0, &broadcast);
    EXPECT_EQ(std::memcmp(&broadcast, expected, sizeof(expected)), 0);
}

TEST(Address, OnlyTheInterfaceIdMayChange)
{
    for (size_t at = 0; at < sizeof(Address); at++) {
        Address changed = kSelf;
        reinterpret_cast<u8 *>(&changed)[at] ^= 1;
        EXPECT_EQ(ipoib_address_may_become(&kSelf, &changed), at >= 12) << at;
    }
    const Address zero = make_address(0x80, 0x123456, {{0xfe, 0x80}});
    EXPECT_FALSE(ipoib_address_may_become(&kSelf, &zero));
}

TEST(Pkey, GetsFullMembershipOrIsRefused)
{
    EXPECT_EQ(ipoib_full_pkey(1), 0x8001);
    EXPECT_EQ(ipoib_full_pkey(0x7fff), 0xffff);
    EXPECT_EQ(ipoib_full_pkey(0xffff), 0xffff);
    for (s64 bad : {0, 0x8000, 0x10001, -1})
        EXPECT_EQ(ipoib_full_pkey(bad), 0) << bad;
}

TEST(PrivateData, IgnoresTheReservedByte)
{
    const PrivateData data = PrivateData::parse({{0xaa, 1, 2, 3}, {0, 0, 0xff, 0xf4}});
    EXPECT_EQ(data.qpn, 0x010203U);
    EXPECT_EQ(data.receive_size, 65524U);
    const ipoib_private_data wire = data.serialize();
    EXPECT_EQ(std::memcmp(&wire, "\0\1\2\3\0\0\xff\xf4", sizeof(wire)), 0);
}

TEST(Arrival, IsToldByTheGids)
{
    const Gid all = broadcast_gid(0x8001);
    const Gid group = {{0xff, 0x12, 0x60, 0x1b, 0x80, 0x01, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
    const Gid global = {{0x20, 0x01, 0x0d, 0xb8}};

    const Subnet &roce = Subnet::of(IPOIB_ROCE);
    EXPECT_EQ(roce.classify(kSelf, Protocol{0x0800}, kThere, 5, kHere), IPOIB_FOR_HOST);
    EXPECT_EQ(roce.classify(kSelf, Protocol{0x0806}, kThere, 5, all), IPOIB_FOR_ALL);
    EXPECT_EQ(roce.classify(kSelf, Protocol{0x86dd}, kThere, 5, group), IPOIB_FOR_GROUP);
    EXPECT_EQ(roce.classify(kSelf, Protocol{0x86dd}, kHere, 0x123456, group), IPOIB_OWN_ECHO);
    // A sibling has the same GID, and a peer may have the same QPN.
    EXPECT_EQ(roce.classify(kSelf, Protocol{0x86dd}, kHere, 5, group), IPOIB_FOR_GROUP);
    EXPECT_EQ(roce.classify(kSelf, Protocol{0x86dd}, kThere, 0x123456, group), IPOIB_FOR_GROUP);

    EXPECT_EQ(roce.classify(kSelf, Protocol{0x0800}, global, 5, kHere), IPOIB_OFF_LINK);
    EXPECT_EQ(roce.classify(kSelf, Protocol{0x0800}, kThere, 5, global), IPOIB_OFF_LINK);
    EXPECT_EQ(roce.classify(kSelf, Protocol{0x8100}, kThere, 5, kHere), IPOIB_BAD_PROTOCOL);
}

} // namespace
