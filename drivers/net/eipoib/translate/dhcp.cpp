// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "dhcp.hpp"

namespace eipoib {

namespace {

constexpr u16 kServerPort = 67, kClientPort = 68;
constexpr u8 kBootRequest = 1;
constexpr u16 kBroadcastFlag = 0x8000;

// The UDP header, and the start of RFC 2131's message.
struct Request {
    kxx::Be16 source_port;
    kxx::Be16 destination_port;
    kxx::Be16 length;
    kxx::Be16 checksum;
    u8 operation;
    u8 hardware_to_seconds[9];
    kxx::Be16 flags;
    Ipv4 client_ip;

    bool wants_unicast_to_mac() const
    {
        return source_port.get() == kClientPort && destination_port.get() == kServerPort &&
               length.get() >= sizeof(*this) && operation == kBootRequest &&
               !(flags.get() & kBroadcastFlag) && client_ip.get() == 0;
    }
};

} // namespace

Fate dhcp_to_ipoib(Packet &packet, const Ipv4Header &ip)
{
    Request request;
    if (ip.protocol != ip_protocol::kUdp || !ip.first_fragment() ||
        !packet.read(ip.bytes(), request) || !request.wants_unicast_to_mac())
        return EIPOIB_PASS;

    const kxx::Bytes datagram = packet.edit(0).after(ip.bytes());
    if (datagram.empty())
        return EIPOIB_NO_MEMORY;

    // Only now is the checksum final. Zero means that there is none.
    request = kxx::load<Request>(datagram.data());
    request.flags = request.flags.get() | kBroadcastFlag;
    if (const u16 old = request.checksum.get()) {
        const u16 updated = Checksum().add(0xffffU - old).add(kBroadcastFlag).result();
        request.checksum = updated ? updated : 0xffff;
    }
    kxx::store(datagram.data(), request);
    return EIPOIB_PASS;
}

} // namespace eipoib
