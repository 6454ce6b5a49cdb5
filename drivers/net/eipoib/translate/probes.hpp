// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The ARP and neighbour discovery that the translator sends itself. IPv4 addresses are mapped.
#pragma once

#include "packet.hpp"

namespace eipoib {

// The station answers to kQuerierMac if the address is its own.
void probe_station(eipoib_priv *priv, const Station &station, const Ipv6 &ip);

// Whoever has the address answers to `vif`.
void probe_peers(eipoib_priv *priv, eipoib_vif *vif, u16 pkey, const Ipv6 &ip);

// Tells all peers that the address is at `vif`. `flags` are those of the station's own neighbour
// advertisement: a peer drops the routes through a router that seems to be one no longer.
void announce(eipoib_priv *priv, eipoib_vif *vif, u16 pkey, const Ipv6 &ip, u8 flags);

} // namespace eipoib
