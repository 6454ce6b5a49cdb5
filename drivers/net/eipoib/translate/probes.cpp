// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "probes.hpp"

#include "arp.hpp"
#include "discovery.hpp"

namespace eipoib {

namespace {

template <typename Option>
struct NeighbourPacket {
    NeighbourPacket(const Ipv6 &from, const Ipv6 &to, const NeighbourMessage &contents,
                    const Option &link_address)
        : ip{.version_and_flow = 6U << 28,
             .payload = sizeof(message) + sizeof(option),
             .next = ip_protocol::kIcmpv6,
             .hop_limit = 255,
             .source = from,
             .destination = to},
          message(contents), option(link_address)
    {
        message.checksum = icmpv6_checksum(ip, bytes_of(*this).after(sizeof(ip)));
    }

    Ipv6Header ip;
    NeighbourMessage message;
    Option option;
};

// To the target's solicited-node group even in a unicast frame, so that no router forwards it.
template <typename Option>
NeighbourPacket<Option> solicitation(const Ipv6 &target, const Option &source)
{
    const Ipv6 group{{0xff, 0x02, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xff, target.raw[13],
                      target.raw[14], target.raw[15]}};
    return {
        kQuerierIpv6, group, {.type = NeighbourMessage::kSolicitation, .target = target}, source};
}

Address address_of(const eipoib_vif *vif)
{
    Address address;
    eipoib_host_vif_address(vif, &address);
    return address;
}

void broadcast(eipoib_priv *priv, eipoib_vif *vif, u16 pkey, const IpoibArp &arp)
{
    const eipoib_departure departure{vif, broadcast_address(pkey), sizeof(arp)};
    eipoib_host_send(priv, &departure, ethertype::kArp, &arp, sizeof(arp));
}

void multicast(eipoib_priv *priv, eipoib_vif *vif, u16 pkey,
               const NeighbourPacket<IpoibOption> &packet)
{
    const eipoib_departure departure{vif, group_address(packet.ip.destination, pkey),
                                     sizeof(packet)};
    eipoib_host_send(priv, &departure, ethertype::kIpv6, &packet, sizeof(packet));
}

} // namespace

// Without a sender's address, an ARP probe leaves no trace in whoever gets it (RFC 5227).
void probe_station(eipoib_priv *priv, const Station &station, const Ipv6 &ip)
{
    auto inject = [&](u16 protocol, const auto &packet) {
        const eipoib_frame frame{station.mac, kQuerierMac, protocol, station.vlan};
        eipoib_host_inject(priv, nullptr, &frame, &packet, sizeof(packet));
    };
    if (is_mapped(ip))
        inject(ethertype::kArp, EthernetArp{.sender = kQuerierMac, .target_ip = unmapped(ip)});
    else
        inject(ethertype::kIpv6,
               solicitation(ip, EthernetOption{.type = kSourceOption, .mac = kQuerierMac}));
}

void probe_peers(eipoib_priv *priv, eipoib_vif *vif, u16 pkey, const Ipv6 &ip)
{
    const Address self = address_of(vif);
    if (is_mapped(ip))
        broadcast(priv, vif, pkey, {.sender = self, .target_ip = unmapped(ip)});
    else
        multicast(priv, vif, pkey,
                  solicitation(ip, IpoibOption{.type = kSourceOption, .address = self}));
}

// RFC 5227, section 2.3, and RFC 4861, section 7.2.6.
void announce(eipoib_priv *priv, eipoib_vif *vif, u16 pkey, const Ipv6 &ip, u8 flags)
{
    const Address self = address_of(vif);
    if (is_mapped(ip)) {
        broadcast(priv, vif, pkey,
                  {.sender = self, .sender_ip = unmapped(ip), .target_ip = unmapped(ip)});
        return;
    }

    const NeighbourMessage message{.type = NeighbourMessage::kAdvertisement,
                                   .flags = static_cast<u8>(flags & ~NeighbourMessage::kSolicited),
                                   .target = ip};
    multicast(priv, vif, pkey, {ip, kAllNodes, message, {.type = kTargetOption, .address = self}});
}

} // namespace eipoib
