// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include "fake.hpp"

#include <gtest/gtest.h>

namespace fake {

constexpr Mac kGuest{{0x52, 0x54, 0, 0, 0, 0x11}};
constexpr Mac kBroadcast{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
constexpr Address kPeer{
    0x80, {0x12, 0x34, 0x56}, {{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2}}};

inline const Bytes kGuestIp = hex("c0a80011"), kPeerIp = hex("c0a80002");
inline const Bytes kUnicastIpv6 = hex("fd00 0000 0000 0000 0000 0000 0000 0002");

inline Bytes ethernet_arp(u16 operation, const Mac &sender, const Mac &target)
{
    return hex("0001 0800 06 04") + be16(operation) + raw(sender) + kGuestIp + raw(target) +
           kPeerIp;
}

inline Bytes ipoib_arp(u16 operation, const Address &sender, const Address &target)
{
    return hex("0020 0800 14 04") + be16(operation) + raw(sender) + kGuestIp + raw(target) +
           kPeerIp;
}

struct Fixture : testing::Test {
    Sent announce(const Mac &mac, u16 vlan = 0)
    {
        return eib.send({kBroadcast, mac, kArp, vlan}, ethernet_arp(1, mac, {}));
    }

    // The MAC under which the stations come to know an interface.
    Mac meet(const Address &peer)
    {
        return eib.receive(eib.vif(), peer, EIPOIB_BROADCAST, kArp, ipoib_arp(1, peer, {}))
            .frame.source;
    }

    eipoib_priv eib;
};

} // namespace fake
