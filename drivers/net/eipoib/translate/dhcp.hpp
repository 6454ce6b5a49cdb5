// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// DHCP. A client keeps its MAC as its identity, whichever host it is on. No server can send to a
// MAC over IPoIB, so a client without an address is made to ask for a broadcast answer, as IPoIB's
// own clients do (RFC 4390, section 2.2). Answers need no change.
#pragma once

#include "packet.hpp"

namespace eipoib {

// Passes any other packet as it is.
Fate dhcp_to_ipoib(Packet &packet, const Ipv4Header &ip);

} // namespace eipoib
