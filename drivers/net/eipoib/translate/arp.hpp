// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// ARP for IPv4, in its Ethernet form and in that of RFC 4391, section 9.2.
#pragma once

#include "packet.hpp"
#include "peers.hpp"

namespace eipoib {

template <typename Hardware, u16 hardware_type>
struct Arp {
    static constexpr u16 kRequest = 1, kReply = 2;

    kxx::Be16 hardware{hardware_type};
    kxx::Be16 protocol{ethertype::kIpv4};
    u8 hardware_bytes = sizeof(Hardware);
    u8 protocol_bytes = sizeof(Ipv4);
    kxx::Be16 operation{kRequest};
    Hardware sender{};
    Ipv4 sender_ip{};
    Hardware target{};
    Ipv4 target_ip{};

    bool is_request() const { return operation.get() == kRequest; }

    bool valid() const
    {
        return hardware.get() == hardware_type && protocol.get() == ethertype::kIpv4 &&
               hardware_bytes == sizeof(Hardware) && protocol_bytes == sizeof(Ipv4) &&
               (is_request() || operation.get() == kReply);
    }

    // A reply in which the sender announces itself.
    bool targets_sender() const { return __builtin_memcmp(&target, &sender, sizeof(sender)) == 0; }
};

using EthernetArp = Arp<Mac, 1>;
using IpoibArp = Arp<Address, 32>;

static_assert(sizeof(EthernetArp) == 28 && sizeof(IpoibArp) == 56);

// `self` is the VIF's address, and `destination` the packet's.
Fate arp_to_ipoib(Packet &packet, const EthernetArp &arp, const Address &self,
                  const Address &destination);
Fate arp_to_ethernet(Packet &packet, const Mac &destination, Peers &peers, u32 now);

} // namespace eipoib
