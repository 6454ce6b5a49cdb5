// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// IPv6 neighbour discovery, whose link-layer options are 8 bytes on Ethernet and 24 on IPoIB.
//
// An option names the message's sender, except in a redirect. There it is optional and names a
// third party, who may have no address on the other side, so it is left out.
#pragma once

#include "packet.hpp"
#include "peers.hpp"

namespace eipoib {

// RFC 4861, sections 4.3 and 4.4.
struct NeighbourMessage {
    static constexpr u8 kSolicitation = 135, kAdvertisement = 136;
    static constexpr u8 kSolicited = 0x40;

    u8 type;
    u8 code;
    kxx::Be16 checksum;
    u8 flags;
    u8 reserved[3];
    Ipv6 target;
};

constexpr u8 kSourceOption = 1, kTargetOption = 2;

struct EthernetOption {
    u8 type;
    u8 units = 1;
    Mac mac;
};

// RFC 4391, section 9.3.
struct IpoibOption {
    u8 type;
    u8 units = 3;
    u8 zero[2] = {};
    Address address;
};

// Whether the packet gives an address as its sender's own. If so, that is the message's target.
bool read_claim(const Packet &packet, const Ipv6Header &ip, NeighbourMessage &message);

// Both pass any other packet as it is.
Fate discovery_to_ipoib(Packet &packet, const Ipv6Header &ip, const eipoib_vif *vif);
Fate discovery_to_ethernet(Packet &packet, const Ipv6Header &ip, Peers &peers, u32 now);

} // namespace eipoib
