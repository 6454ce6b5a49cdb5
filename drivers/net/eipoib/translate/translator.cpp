// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "translator.hpp"

#include "arp.hpp"
#include "dhcp.hpp"
#include "discovery.hpp"
#include "membership.hpp"
#include "oversize.hpp"
#include "probes.hpp"

namespace eipoib {

namespace {

// In seconds. A bridge forgets a querier that it has not heard for twice this long.
constexpr u32 kLongestInterval = 125;
constexpr u32 kQuestionsPerAgeing = 3;
// A group is left when this many queries in a row have drawn no report.
constexpr u32 kUnansweredQueries = 3;

// For so long after a VIF is made, a peer may go on using the address of an earlier one.
constexpr u32 kGuessingSeconds = 60;

// The 802.1Q layer registers VLAN 0, and every bridge VLAN 1, without anyone asking for them.
constexpr bool is_chosen(u16 vlan)
{
    return vlan > 1;
}

} // namespace

Translator::Translator(eipoib_priv *priv, const eipoib_config &config)
    : priv_(priv), untagged_pkey_(config.pkey),
      ageing_(kxx::clamp<u32>(config.ageing, EIPOIB_MIN_AGEING, EIPOIB_MAX_AGEING)),
      interval_(static_cast<u8>(kxx::min(ageing_ / kQuestionsPerAgeing, kLongestInterval))),
      vifs_(priv, kxx::clamp<u32>(config.max_stations, 1, EIPOIB_MAX_STATIONS),
            config.partition_places, ageing_, config.pkey),
      claims_(priv), groups_(priv, kUnansweredQueries * interval_)
{
}

// The destination is looked up first, so that a frame which a bridge floods to an unknown MAC does
// not create a VIF.
Fate Translator::transmit(Packet packet, const eipoib_frame &frame, u32 now,
                          eipoib_departure &departure)
{
    Outgoing out{packet, frame,    {frame.source, frame.vlan}, pkey_of(frame.vlan, untagged_pkey_),
                 now,    departure};
    if (is_multicast(frame.source) || is_listener(out.station))
        return EIPOIB_MALFORMED;

    const Fate fate = frame.protocol == ethertype::kIpv4   ? transmit_ipv4(out)
                      : frame.protocol == ethertype::kIpv6 ? transmit_ipv6(out)
                      : frame.protocol == ethertype::kArp  ? transmit_arp(out)
                                                           : EIPOIB_BAD_PROTOCOL;
    if (fate == EIPOIB_PASS)
        departure.mtu = mtu_to(departure.destination);
    return fate;
}

Fate Translator::transmit_ipv4(Outgoing &out)
{
    Ipv4Header ip;
    if (!out.packet.read(0, ip) || !ip.valid())
        return EIPOIB_MALFORMED;

    if (!ip.source.get() && ip.protocol == ip_protocol::kUdp)
        claims_.stop_asking_ipv4(out.station);

    const Fate fate = route_ip(out, ip, mapped(ip.source), Claims::Basis::Guess);
    return fate == EIPOIB_PASS ? dhcp_to_ipoib(out.packet, ip) : fate;
}

Fate Translator::transmit_ipv6(Outgoing &out)
{
    Ipv6Header ip;
    if (!out.packet.read(0, ip) || !ip.valid())
        return EIPOIB_MALFORMED;

    NeighbourMessage message;
    const bool claims = read_claim(out.packet, ip, message);
    if (out.frame.destination == kQuerierMac) {
        const bool answers = claims && message.type == NeighbourMessage::kAdvertisement;
        return take_answer(out, answers ? message.target : Ipv6{}, message.flags);
    }

    const Fate fate = claims ? route_ip(out, ip, message.target, Claims::Basis::Claim)
                             : route_ip(out, ip, ip.source, Claims::Basis::Guess);
    if (fate != EIPOIB_PASS)
        return fate;
    return is_underlay(out, ip) ? EIPOIB_LOOP
                                : discovery_to_ipoib(out.packet, ip, out.departure.vif);
}

// Whether it is one of the packets that this very link is made of. It has come round by a way that
// the host cannot see, such as a veth pair or a switch, and would do so for ever. Those of rxepp's
// InfiniBand have no GID to be known by, so none is carried.
bool Translator::is_underlay(const Outgoing &out, const Ipv6Header &ip)
{
    constexpr u8 kFragment = 44;
    constexpr u16 kRocePort = 4791, kInfinibandPort = 4794, kSwitchPort = 4795;

    // Without its first fragment, the rest of a packet is too short to be fragmented again.
    struct {
        u8 next, reserved;
        kxx::Be16 offset_and_flags;
        u32 id;
    } fragment{};
    const bool is_first_fragment = ip.next == kFragment && out.packet.read(sizeof(ip), fragment) &&
                                   fragment.offset_and_flags.get() >> 3 == 0;
    const u32 udp_at = sizeof(ip) + (is_first_fragment ? sizeof(fragment) : 0);

    const auto source = kxx::load<Gid>(&ip.source);
    kxx::Be16 port;
    if ((is_first_fragment ? fragment.next : ip.next) != ip_protocol::kUdp ||
        !is_link_local(source) || !out.packet.read(udp_at + sizeof(port), port))
        return false;
    if (port.get() != kRocePort)
        return port.get() == kInfinibandPort || port.get() == kSwitchPort;

    Address self;
    eipoib_host_vif_address(out.departure.vif, &self);
    return source == self.gid || peers_.knows(source);
}

template <typename Header>
Fate Translator::route_ip(Outgoing &out, const Header &ip, const Ipv6 &source, Claims::Basis basis)
{
    const Mac &to = out.frame.destination;
    auto &[vif, destination, mtu] = out.departure;

    if (to == kBroadcastMac) {
        destination = broadcast_address(out.pkey);
    } else if (is_multicast(to) && is_multicast(ip.destination)) {
        destination = group_address(ip.destination, out.pkey);
        // Every station answers our queries with reports. They leave by the listener, so that an
        // otherwise silent station needs no VIF.
        if (ReportReader(out.packet, groups_, out.station.vlan, out.pkey, out.now).read(ip)) {
            vifs_.touch(out.station, out.now);
            return vifs_.use(listener_of(out.station.vlan), out.now, vif);
        }
    } else if (!peers_.resolve(to, out.now, destination)) {
        seek_peer(out, mapped(ip.destination));
        return EIPOIB_NO_DESTINATION;
    }
    return use_own_vif(out, source, basis);
}

Fate Translator::use_own_vif(Outgoing &out, const Ipv6 &source, Claims::Basis basis)
{
    const Fate fate = vifs_.use(out.station, out.now, out.departure.vif);
    if (fate == EIPOIB_PASS && (basis == Claims::Basis::Claim || out.now < guessing_until_.load()))
        claims_.note(out.station, source, basis);
    return fate;
}

// A station has answered a probe. If that is to be announced, it needs its VIF.
Fate Translator::take_answer(Outgoing &out, const Ipv6 &claimed, u8 flags)
{
    vifs_.touch(out.station, out.now);
    if (!claims_.is_unannounced(out.station, claimed))
        return EIPOIB_ABSORB;
    if (Fate fate = vifs_.use(out.station, out.now, out.departure.vif); fate != EIPOIB_PASS)
        return fate;

    announce(priv_, out.departure.vif, out.pkey, claimed, flags);
    claims_.announced(out.station, claimed);
    return EIPOIB_ABSORB;
}

// The station has this MAC from another host, or from an interface that this one has replaced.
// Any packet from the peer's port will tell us its GID.
void Translator::seek_peer(const Outgoing &out, const Ipv6 &ip)
{
    const Mac &mac = out.frame.destination;
    auto &sought_at = sought_at_[mac.raw[5] % kxx::Span(sought_at_).size()];
    if (!Peers::could_be_a_peer(mac) || !is_one_host(ip) || sought_at.exchange(out.now) == out.now)
        return;

    eipoib_vif *listener = nullptr;
    if (vifs_.use(listener_of(out.station.vlan), out.now, listener) == EIPOIB_PASS)
        probe_peers(priv_, listener, out.pkey, ip);
}

Fate Translator::transmit_arp(Outgoing &out)
{
    const Mac &to = out.frame.destination;
    auto &[vif, destination, mtu] = out.departure;

    EthernetArp arp;
    if (!out.packet.read(0, arp) || !arp.valid())
        return EIPOIB_MALFORMED;
    // Linux answers for its addresses on every interface. The bridge must not take over the PIF's.
    if (!arp.is_request() && eipoib_host_is_on_ipoib(priv_, arp.sender_ip.get()))
        return EIPOIB_ABSORB;
    if (to == kQuerierMac)
        return take_answer(out, mapped(arp.sender_ip), 0);
    if (!arp.sender_ip.get())
        claims_.stop_asking_ipv4(out.station);

    if (!peers_.resolve(to, out.now, destination)) {
        // A station that has moved here checks MACs that it learnt elsewhere.
        if (!is_multicast(to) && !arp.is_request())
            return EIPOIB_NO_DESTINATION;
        destination = broadcast_address(out.pkey);
    }
    if (Fate fate = use_own_vif(out, mapped(arp.sender_ip), Claims::Basis::Claim);
        fate != EIPOIB_PASS)
        return fate;

    Address self;
    eipoib_host_vif_address(vif, &self);
    return arp_to_ipoib(out.packet, arp, self, destination);
}

u32 Translator::mtu_to(const Address &destination) const
{
    return eipoib_host_mtu(priv_, destination.flags & kAcceptsConnections);
}

Fate Translator::too_long(Packet packet, u16 protocol, const Station &station,
                          const eipoib_departure &departure) const
{
    return shorten(packet, {.priv = priv_,
                            .ethernet = {station.mac, kQuerierMac, protocol, station.vlan},
                            .ipoib = departure,
                            .outbound = true,
                            .mtu = departure.mtu});
}

Fate Translator::receive(Packet packet, const eipoib_arrival &arrival, u32 now, eipoib_frame &frame)
{
    const Station &station = arrival.station;
    const bool unicast = arrival.cast == EIPOIB_UNICAST;

    if (!is_unicast_qpn(arrival.sqpn))
        return EIPOIB_MALFORMED;
    if (unicast && is_listener(station))
        return EIPOIB_NO_DESTINATION;
    if (!unicast && (!is_listener(station) || is_echo(arrival, now)))
        return EIPOIB_ABSORB;

    frame = {unicast ? station.mac : kBroadcastMac, Peers::mac_of(arrival.sqpn, arrival.slid),
             arrival.protocol, station.vlan};

    const Fate fate = translate_arrival(packet, arrival.cast, now, frame);
    if (fate != EIPOIB_PASS || packet.length() <= arrival.mtu)
        return fate;

    eipoib_departure back{.vif = arrival.vif};
    if (!peers_.resolve(frame.source, now, back.destination))
        return EIPOIB_TOO_LONG;
    back.mtu = mtu_to(back.destination);
    return shorten(packet, {.priv = priv_,
                            .napi = arrival.napi,
                            .ethernet = frame,
                            .ipoib = back,
                            .outbound = false,
                            .mtu = arrival.mtu});
}

Fate Translator::translate_arrival(Packet &packet, eipoib_cast cast, u32 now, eipoib_frame &frame)
{
    if (frame.protocol == ethertype::kIpv4) {
        Ipv4Header ip;
        return address_ip(packet, cast, ip, frame.destination);
    }
    if (frame.protocol == ethertype::kIpv6) {
        Ipv6Header ip;
        const Fate fate = address_ip(packet, cast, ip, frame.destination);
        return fate == EIPOIB_PASS ? discovery_to_ethernet(packet, ip, peers_, now) : fate;
    }
    return frame.protocol == ethertype::kArp
               ? arp_to_ethernet(packet, frame.destination, peers_, now)
               : EIPOIB_BAD_PROTOCOL;
}

template <typename Header>
Fate Translator::address_ip(const Packet &packet, eipoib_cast cast, Header &ip, Mac &destination)
{
    if (!packet.read(0, ip) || !ip.valid())
        return EIPOIB_MALFORMED;
    if (cast != EIPOIB_MULTICAST)
        return EIPOIB_PASS;
    if (!is_multicast(ip.destination))
        return EIPOIB_NO_DESTINATION;
    destination = group_mac(ip.destination);
    return EIPOIB_PASS;
}

// The bridge has given the stations their own multicast already.
bool Translator::is_echo(const eipoib_arrival &arrival, u32 now)
{
    Address sender;
    if (!vifs_.has_qpn(arrival.sqpn) ||
        !peers_.resolve(Peers::mac_of(arrival.sqpn, arrival.slid), now, sender))
        return false;

    Address self;
    eipoib_host_vif_address(arrival.vif, &self);
    return sender.gid == self.gid;
}

u32 Translator::service(bool up, u32 now)
{
    // A station that has aged out has ignored our probes. Forget its addresses, or the loss of its
    // VIF would start more.
    vifs_.each([&](const Vifs::Entry &entry) {
        if (vifs_.has_aged(entry, now))
            claims_.forget(entry.station);
    });

    const Vifs::Progress progress = vifs_.service(up, now);
    if (progress.made) {
        guessing_until_.store(now + kGuessingSeconds);
        ask_soon();
    }
    if (up && now >= next_question_)
        ask(now);
    groups_.service(vifs_, now);

    if (!up)
        return 0;
    const bool announcing = claims_.service(vifs_, now);
    return progress.failed || announcing ? 1 : next_question_ - now;
}

// What was asked or announced before may not have got through.
void Translator::topology_changed()
{
    claims_.renew_all();
    ask_soon();
}

void Translator::ask(u32 now)
{
    last_question_ = now;
    next_question_ = now + interval_;

    vifs_.each([&](const Vifs::Entry &entry) {
        if (is_listener(entry.station))
            query_groups(priv_, entry.station.vlan, interval_);
        else if (now >= entry.used_at + interval_)
            claims_.probe(entry.station);
    });
}

void Translator::forget(const eipoib_vif *vif)
{
    vifs_.forget(vif);
    groups_.forget(vif);
    eipoib_host_wake(priv_);
}

kxx::Result<> Translator::add_vlan(u16 vlan)
{
    if (!is_chosen(vlan))
        return {};
    KXX_TRY(vifs_.pin(vlan));
    eipoib_host_wake(priv_);
    return {};
}

void Translator::remove_vlan(u16 vlan)
{
    if (!is_chosen(vlan))
        return;
    vifs_.unpin(vlan);
    eipoib_host_wake(priv_);
}

eipoib_census Translator::census()
{
    eipoib_census census{.stations = vifs_.stations()};
    groups_.count(census);
    return census;
}

} // namespace eipoib
