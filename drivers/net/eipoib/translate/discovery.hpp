// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// IPv6 neighbour discovery, whose link-layer options are 8 bytes on Ethernet and 24 on IPoIB.
//
// An option names the message's sender, except in a redirect. There it is optional and names a
// third party, who may have no address on the other side, so it is left out.
#pragma once

#include "packet.hpp"
#include "peers.hpp"

namespace eipoib {

// Both pass any other packet as it is.
Fate discovery_to_ipoib(Packet &packet, const Ipv6Header &ip, const eipoib_vif *vif);
Fate discovery_to_ethernet(Packet &packet, const Ipv6Header &ip, Peers &peers, u32 now);

} // namespace eipoib
