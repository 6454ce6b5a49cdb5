// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "switch.hpp"

#include <subnet/mad_packet.hpp>

#include <cstring>

namespace rxe::sw {
namespace {

using enum pma::Tally::Item;

template <size_t N>
void copy_start(u8 (&to)[N], ConstBytes from)
{
    std::memcpy(to, from.data(), std::min(from.size(), N));
}

bool read_envelope(ConstBytes packet, Envelope &envelope)
{
    u8 start[Envelope::kMostBytes] = {};
    copy_start(start, packet);
    return envelope.parse_infiniband(start, u32(packet.size()));
}

// `packet` starts at the BTH. False unless it is a whole MAD with the right ICRC.
bool read_mad(const Envelope &envelope, ConstBytes packet, Header &header, Mad &mad)
{
    u8 start[kMaxHeaderBytes] = {};
    copy_start(start, packet);
    if (decode(start, u32(packet.size()), header) != Flaw::None ||
        header.opcode.value() != Opcode(Service::Ud, Kind::Send, kOnly).value() ||
        header.payload != mad.size() ||
        kxx::load<u32>(&packet[packet.size() - kIcrcBytes]) != MadPacket::icrc_of(envelope, packet))
        return false;
    std::memcpy(mad.data(), &packet[header.opcode.header_bytes()], mad.size());
    return true;
}

} // namespace

Switch::Switch(Config config, Output output)
    : config_(std::move(config)), output_(std::move(output))
{
}

void Switch::receive(Sender from, ConstBytes datagram, u64 now)
{
    u8 start[sizeof(Lrh)] = {};
    if (from.host == HostId::None || datagram.empty())
        return;
    copy_start(start, datagram);
    const auto lrh = kxx::load<Lrh>(start);
    if (lrh.version() != kSubnetVersion || lrh.next() == NextHeader::Raw)
        return ports_.hear(from, datagram);

    Packet packet{datagram, {}, ports_.number_of(from.host)};
    if (!packet.arrival)
        return;
    if (!read_envelope(datagram, packet.envelope))
        count(packet.arrival, kReceiveErrors);
    else if (lrh.is_management())
        on_smp(packet, now);
    else if (ports_.find(packet.arrival)->link.state() < PortState::Armed)
        count(packet.arrival, kRelayErrors);
    else if (agent_.own_port().settings().lids.has(lrh.destination()))
        answer_general(packet);
    else
        forward(packet);
}

void Switch::forward(const Packet &packet)
{
    const Lrh &lrh = packet.envelope.lrh();
    if (lrh.destination().is_multicast()) {
        const Agent::PortSet members = agent_.ports_for(lrh.destination());
        for (u32 number = 1; number <= config_.ports; number++)
            if (members[number] && number != packet.arrival)
                transmit(u8(number), packet.bytes);
    } else if (const u8 number = agent_.port_for(lrh.destination()); ports_.find(number)) {
        transmit(number, packet.bytes);
    } else {
        count(packet.arrival, kRelayErrors);
    }
}

void Switch::transmit(u8 number, ConstBytes packet)
{
    const Port &port = *ports_.find(number);
    if (port.link.state() >= PortState::Armed)
        output_.send({port.host, kAdapterUdpPort}, packet);
    else
        count(number, kTransmitDiscards);
}

void Switch::answer_general(const Packet &packet)
{
    const Lrh &lrh = packet.envelope.lrh();
    Header header;
    Mad mad;
    if (!read_mad(packet.envelope, packet.bytes.after(packet.envelope.lead()), header, mad))
        return count(packet.arrival, kReceiveErrors);
    count_own(kReceivePackets, kReceiveWords);
    const Pkey pkey = agent_.key_for(header.pkey);
    if (!pkey.valid())
        return count(0, kReceiveConstraintErrors);
    if (header.destination != kGsiQpn || header.qkey != kGsiQkey || !agent_.answer(mad))
        return;

    const Lrh back = Lrh::make(own_lid(), lrh.source(), lrh.level(), NextHeader::Transport);
    count_own(kTransmitPackets, kTransmitWords);
    forward({MadPacket(back, header.source, pkey, mad.data()).bytes(), Envelope(back, {}), 0});
}

void Switch::on_smp(const Packet &packet, u64 now)
{
    const Lrh &lrh = packet.envelope.lrh();
    const bool came_by_lid = lrh.destination() != kPermissiveLid;
    Header header;
    Mad mad{};
    const bool is_mad = read_mad(packet.envelope, packet.bytes.after(sizeof(lrh)), header, mad);
    auto smp = kxx::load<sma::Smp>(mad.data());
    if (!is_mad || header.destination != kSmiQpn || !smp.header.is_smp() ||
        header.qkey != hello::password_of(ports_.find(packet.arrival)->session))
        return count(packet.arrival, kReceiveErrors);
    if (came_by_lid && !agent_.own_port().settings().lids.has(lrh.destination()))
        return transmit(agent_.port_for(lrh.destination()), lrh, smp);

    count_own(kReceivePackets, kReceiveWords);
    if (smp.is_directed() && smp.is_returning())
        go_back(smp);
    else if (smp.is_directed())
        go_outward(smp, packet.arrival, came_by_lid, now);
    else if (agent_.answer(smp, packet.arrival, now))
        came_by_lid ? send_by_lid(lrh.source(), smp) : hop(packet.arrival, smp);
    ports_.hang_up_if_down();
}

// The hop pointer names the hop that an SMP has just made, and is 0 before the first. A route may
// also begin here, after a part by LID, or go on by LID from its last hop.
void Switch::go_outward(sma::Smp &smp, u8 arrival, bool came_by_lid, u64 now)
{
    u8 &pointer = smp.header.hop_pointer;
    const u8 hops = smp.header.hop_count;
    if (hops > sma::kMostHops || pointer > hops || came_by_lid != (pointer == 0))
        return count(arrival, kRelayErrors);
    if (pointer > 0)
        smp.return_path[pointer] = arrival;

    if (++pointer <= hops)
        hop(smp.initial_path[pointer], smp);
    else if (Lid(smp.last_lid.get()) != kPermissiveLid)
        send_by_lid(Lid(smp.last_lid.get()), smp);
    else if (agent_.answer(smp, arrival, now))
        go_back(smp);
}

void Switch::go_back(sma::Smp &smp)
{
    u8 &pointer = smp.header.hop_pointer;
    const u8 hops = smp.header.hop_count;
    if (hops > sma::kMostHops || pointer == 0 || pointer > hops + 1)
        count(0, kRelayErrors);
    else if (--pointer > 0)
        hop(smp.return_path[pointer], smp);
    else
        send_by_lid(Lid(smp.first_lid.get()), smp);
}

void Switch::hop(u8 number, const sma::Smp &smp)
{
    count_own(kTransmitPackets, kTransmitWords);
    transmit(number, Lrh::make(kPermissiveLid, kPermissiveLid, 0, NextHeader::Transport), smp);
}

void Switch::send_by_lid(Lid to, const sma::Smp &smp)
{
    count_own(kTransmitPackets, kTransmitWords);
    transmit(agent_.port_for(to), Lrh::make(own_lid(), to, 0, NextHeader::Transport), smp);
}

// An SMP that has taken its own link down still gets its answer.
void Switch::transmit(u8 number, const Lrh &lrh, const sma::Smp &smp)
{
    const Port *port = ports_.find(number);
    if (!port)
        count(0, kRelayErrors);
    else if (!ports_.has_host(number))
        count(number, kTransmitDiscards);
    else
        output_.send({port->host, kAdapterUdpPort},
                     MadPacket(lrh, hello::password_of(port->session), &smp).bytes());
}

void Switch::count_own(pma::Tally::Item packets, pma::Tally::Item words)
{
    count(0, packets);
    count(0, words, sizeof(MadPacket) / sizeof(u32));
}

void Switch::count(u8 number, pma::Tally::Item item, u64 amount)
{
    Port *port = ports_.find(number);
    (port ? port->tally : agent_.own_tally()).of[item] += amount;
}

u64 Switch::tick(u64 now)
{
    if (now >= roll_call_due_) {
        roll_call_due_ = now + hello::kInterval;
        ports_.mind_silence();
    }
    if (ports_.is_directory_doubtful() && now >= directory_due_) {
        directory_due_ = now + kDirectoryPause;
        ports_.publish_directory([this](Lid lid) { return agent_.port_for(lid); });
    }

    if (ports_.take_link_change())
        agent_.on_link_change();
    if (sma::Smp trap; agent_.own_port().take_trap(now, trap))
        send_by_lid(agent_.own_port().settings().sm_lid, trap);
    return ports_.is_directory_doubtful() ? std::min(directory_due_, roll_call_due_)
                                          : roll_call_due_;
}

} // namespace rxe::sw
