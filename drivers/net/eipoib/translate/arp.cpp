// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "arp.hpp"

namespace eipoib {

Fate arp_to_ipoib(Packet &packet, const EthernetArp &arp, const Address &self,
                  const Address &destination)
{
    IpoibArp out{.operation = arp.operation,
                 .sender = self,
                 .sender_ip = arp.sender_ip,
                 .target_ip = arp.target_ip};
    if (!arp.is_request() && arp.targets_sender())
        out.target = self;
    else if (!arp.is_request() && is_interface(destination))
        out.target = destination;
    return packet.replace(out);
}

Fate arp_to_ethernet(Packet &packet, const Mac &destination, Peers &peers, u32 now)
{
    IpoibArp arp;
    if (!packet.read(0, arp) || !arp.valid() || !is_interface(arp.sender))
        return EIPOIB_MALFORMED;

    auto sender = peers.learn(arp.sender, now);
    if (!sender)
        return EIPOIB_TABLE_FULL;

    EthernetArp out{.operation = arp.operation,
                    .sender = sender.take(),
                    .sender_ip = arp.sender_ip,
                    .target_ip = arp.target_ip};
    if (!arp.is_request())
        out.target = arp.targets_sender() ? out.sender : destination;
    return packet.replace(out);
}

} // namespace eipoib
