// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Which of the packets that are too long for their way go in fragments.
//
// A packet is cut up if its sender allows that, or if ICMP would not help: none is sent about
// IPv4 multicast, none reaches a sender that this host has no route to, and IPv6 learns no path
// MTU below 1280.
#include "address.hpp"

#include <ipoib/fragments.hpp>

namespace ipoib {

namespace {

Protocol protocol_of(const ipoib_oversize &packet)
{
    return Protocol{kxx::load<kxx::Be16>(packet.link.protocol).get()};
}

bool cut(const ipoib_oversize &packet, const Fragments &fragments, u32 index,
         ipoib_fragment &fragment)
{
    if (index >= fragments.count())
        return false;

    const auto [offset, length] = fragments.part(index);
    fragment.offset = offset;
    fragment.length = length;
    fragment.header_length = fragments.header_length();
    __builtin_memcpy(fragment.header, packet.head, fragments.repeated());
    fragments.finish_header(index, fragment.header);
    return true;
}

bool cut_ipv4(const ipoib_oversize &packet, u32 index, ipoib_fragment &fragment)
{
    const auto ip = kxx::load<Ipv4Header>(packet.head);
    if (!ip.valid() || ip.total() != packet.length)
        return false;

    const bool forbidden = ip.fragment.get() & Ipv4Header::kDontFragment && !packet.consent;
    if (forbidden && packet.routed && !is_multicast(packet.link.destination.gid))
        return false;
    return cut(packet, Fragments(ip, packet.mtu, packet.id), index, fragment);
}

bool cut_ipv6(const ipoib_oversize &packet, u32 index, ipoib_fragment &fragment)
{
    const auto ip = kxx::load<Ipv6Header>(packet.head);
    if (!ip.valid() || ip.total() != packet.length)
        return false;

    const kxx::ConstBytes head = kxx::ConstBytes(packet.head).first(packet.length);
    Ipv6Extensions extensions;
    if (!extensions.walk(head))
        return false;

    // The stack's own fragments do not carry their socket's consent.
    const bool allowed = packet.consent || head[extensions.end.next_at] == ip_protocol::kFragment;
    if (!allowed && packet.routed && packet.length > kIpv6MinMtu)
        return false;
    return cut(packet, Fragments(head, extensions, packet.mtu, packet.id), index, fragment);
}

} // namespace

} // namespace ipoib

bool ipoib_cut_fragment(const ipoib_oversize *packet, u32 index, ipoib_fragment *fragment)
{
    using namespace ipoib;

    switch (protocol_of(*packet)) {
    case Protocol::Ipv4:
        return cut_ipv4(*packet, index, *fragment);
    case Protocol::Ipv6:
        return cut_ipv6(*packet, index, *fragment);
    default:
        return false;
    }
}

ipoib_remedy ipoib_remedy_for(const ipoib_oversize *packet)
{
    if (packet->segmented && packet->segments_fit)
        return IPOIB_SEGMENT;
    if (ipoib_fragment first; !ipoib_cut_fragment(packet, 0, &first))
        return IPOIB_REPORT;
    return packet->segmented ? IPOIB_SEGMENT : IPOIB_FRAGMENT;
}

u32 ipoib_path_mtu(const ipoib_oversize *packet)
{
    using namespace ipoib;

    return kxx::max(packet->mtu, protocol_of(*packet) == Protocol::Ipv6 ? kIpv6MinMtu : 0);
}
