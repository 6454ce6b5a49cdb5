// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// One interface: what becomes of each frame and each IPoIB packet.
//
// Every third of the ageing time, and soon after anything new appears, the translator asks the
// Ethernet side who is there: IGMP and MLD queries for the groups, and probes for each idle
// station. So a station that is merely silent keeps its VIF, and with it the address that its
// peers have cached. If it gets another all the same, the peers are told: see claims.hpp.
#pragma once

#include "claims.hpp"
#include "groups.hpp"
#include "peers.hpp"

#include <kxx/atomic.hpp>

namespace eipoib {

class Translator {
public:
    Translator(eipoib_priv *priv, const eipoib_config &config);

    Fate transmit(Packet packet, const eipoib_frame &frame, u32 now, eipoib_departure &departure);
    Fate too_long(Packet packet, u16 protocol, const Station &station,
                  const eipoib_departure &departure) const;
    Fate receive(Packet packet, const eipoib_arrival &arrival, u32 now, eipoib_frame &frame);
    kxx::Result<u16> slid_of(const Gid &gid, u32 now) { return peers_.slid_of(gid, now); }

    u32 service(bool up, u32 now);
    void topology_changed();
    void forget(const eipoib_vif *vif);
    kxx::Result<> add_vlan(u16 vlan);
    void remove_vlan(u16 vlan);
    eipoib_census census();

private:
    struct Outgoing {
        Packet packet;
        const eipoib_frame &frame;
        const Station station;
        const u16 pkey;
        const u32 now;
        eipoib_departure &departure;
    };

    Fate transmit_ipv4(Outgoing &out);
    Fate transmit_ipv6(Outgoing &out);
    bool is_underlay(const Outgoing &out, const Ipv6Header &ip);
    Fate transmit_arp(Outgoing &out);
    template <typename Header>
    Fate route_ip(Outgoing &out, const Header &ip, const Ipv6 &source, Claims::Basis basis);
    Fate use_own_vif(Outgoing &out, const Ipv6 &source, Claims::Basis basis);
    Fate take_answer(Outgoing &out, const Ipv6 &claimed, u8 flags);
    void seek_peer(const Outgoing &out, const Ipv6 &ip);

    Fate translate_arrival(Packet &packet, eipoib_cast cast, u32 now, eipoib_frame &frame);
    template <typename Header>
    static Fate address_ip(const Packet &packet, eipoib_cast cast, Header &ip, Mac &destination);
    bool is_echo(const eipoib_arrival &arrival, u32 now);
    u32 mtu_to(const Address &destination) const;

    void ask_soon() { next_question_ = kxx::min(next_question_, last_question_ + 1); }
    void ask(u32 now);

    eipoib_priv *const priv_;
    const u16 untagged_pkey_;
    const u32 ageing_;
    const u8 interval_; // between questions
    u32 last_question_ = 0;
    u32 next_question_ = 0;
    kxx::Atomic<u32> guessing_until_;
    kxx::Atomic<u32> sought_at_[16]; // by the last byte of the MAC
    Vifs vifs_;
    Claims claims_;
    Groups groups_;
    Peers peers_;
};

} // namespace eipoib
