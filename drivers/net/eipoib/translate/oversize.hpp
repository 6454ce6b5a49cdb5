// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A packet that is too long for the link that it is about to enter.
//
// A bridge would drop it and tell nobody. We do as a router does: the sender gets an ICMP error
// with the MTU if it has asked for that, as by IPv4's DF or by using IPv6. Having no IP address, we
// answer in the name of the destination.
//
// Every other packet is fragmented, and so is one for which that error is forbidden or no use: it
// is a fragment or an ICMP error, is for a group, comes from no single host, or is IPv6 within the
// 1280 bytes that a sender never goes below.
#pragma once

#include "packet.hpp"

namespace eipoib {

// How to reach both ends of a packet's way.
struct Crossing {
    eipoib_priv *priv;
    napi_struct *napi;      // the poll that brought the packet, or null
    eipoib_frame ethernet;  // to the station
    eipoib_departure ipoib; // to the peer
    bool outbound;          // from the station
    u32 mtu;

    bool to_group() const;
    void forward(kxx::ConstBytes packet) const { emit(outbound, packet); }
    void answer(kxx::ConstBytes packet) const { emit(!outbound, packet); }
    void emit(bool to_ipoib, kxx::ConstBytes packet) const;
};

// The packet is spent: EIPOIB_ABSORB if its fragments have gone on, else a drop.
Fate shorten(Packet &packet, const Crossing &crossing);

} // namespace eipoib
