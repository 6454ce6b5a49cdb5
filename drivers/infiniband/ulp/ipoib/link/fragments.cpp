// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Fragments of IPv4 (RFC 791) and IPv6 (RFC 8200) packets that are too long for their way.
//
// A packet is cut up if its sender allows that, or if ICMP would not help: none is sent about
// IPv4 multicast, none reaches a sender that this host has no route to, and IPv6 learns no path
// MTU below 1280. A packet that is a fragment already becomes smaller ones of the same datagram.
#include "address.hpp"

#include <kxx/checksum.hpp>

namespace ipoib {

namespace {

constexpr u32 fragment_unit = 8;
constexpr u32 longest_payload = 0xffff;
constexpr u32 ipv6_min_mtu = 1280;

struct Ipv4Header {
    static constexpr u16 dont_fragment = 0x4000;
    static constexpr u16 more_fragments = 0x2000;
    static constexpr u16 offset_mask = 0x1fff; // in units

    u8 version_and_words;
    u8 service;
    kxx::Be16 length;
    kxx::Be16 id;
    kxx::Be16 fragment;
    u8 time_to_live;
    u8 protocol;
    kxx::Be16 checksum;
    u8 addresses[8];
};

struct Ipv6Header {
    enum Next : u8 { HopByHop = 0, Routing = 43, Fragment = 44, Destination = 60 };

    u8 version_and_flow[4];
    kxx::Be16 payload_length;
    u8 next;
    u8 hop_limit;
    u8 addresses[32];
};

struct Ipv6Fragment {
    static constexpr u16 more_fragments = 1;
    static constexpr u16 offset_mask = 0xfff8; // in bytes

    u8 next;
    u8 reserved;
    kxx::Be16 fragment;
    kxx::Be32 id;
};

Protocol protocol_of(const ipoib_oversize &packet)
{
    return Protocol{kxx::load<kxx::Be16>(packet.link.protocol).get()};
}

// Chooses the fragment's part of the payload, given the length of its header. `placed` is the
// payload's own offset in its datagram.
bool choose_part(const ipoib_oversize &packet, u32 payload, u32 placed, u32 index,
                 ipoib_fragment &fragment)
{
    if (fragment.header_length + fragment_unit > packet.mtu || payload >= packet.length ||
        placed + packet.length - payload > longest_payload)
        return false;

    const u32 step = (packet.mtu - fragment.header_length) / fragment_unit * fragment_unit;
    const u64 offset = payload + u64{index} * step;
    if (offset >= packet.length)
        return false;
    fragment.offset = static_cast<u32>(offset);
    fragment.length = kxx::min(step, packet.length - fragment.offset);
    return true;
}

bool is_last(const ipoib_oversize &packet, const ipoib_fragment &fragment)
{
    return fragment.offset + fragment.length == packet.length;
}

// Only the first fragment has the options whose type lacks the flag "copied".
void blank_uncopied(kxx::Bytes options)
{
    constexpr u8 end = 0, no_operation = 1, copied = 0x80;

    while (options.size() >= 2 && options[0] != end) {
        const size_t size = options[0] == no_operation ? 1 : kxx::max<u8>(options[1], 2);
        if (!(options[0] & copied))
            for (u8 &byte : options.first(size))
                byte = no_operation;
        options = options.after(size);
    }
}

bool cut_ipv4(const ipoib_oversize &packet, u32 index, ipoib_fragment &fragment)
{
    auto ip = kxx::load<Ipv4Header>(packet.head);
    const u32 size = (ip.version_and_words & 0xf) * sizeof(u32);
    const u16 field = ip.fragment.get();
    const bool forbidden = field & Ipv4Header::dont_fragment;
    if (ip.version_and_words >> 4 != 4 || size < sizeof(ip) || ip.length.get() != packet.length)
        return false;
    if (forbidden && !packet.consent && packet.routed && !is_multicast(packet.link.destination.gid))
        return false;

    const u32 placed = (field & Ipv4Header::offset_mask) * fragment_unit;
    fragment.header_length = size;
    if (!choose_part(packet, size, placed, index, fragment))
        return false;

    const bool more = !is_last(packet, fragment) || (field & Ipv4Header::more_fragments);
    ip.length = static_cast<u16>(size + fragment.length);
    ip.fragment = static_cast<u16>((placed + fragment.offset - size) / fragment_unit |
                                   (more ? Ipv4Header::more_fragments : 0));
    // What was not to be fragmented needed no identification: RFC 6864.
    if (field == Ipv4Header::dont_fragment && ip.id.get() == 0)
        ip.id = static_cast<u16>(packet.id);
    ip.checksum = 0;

    const kxx::Bytes header(fragment.header, size);
    __builtin_memcpy(fragment.header, packet.head, size);
    kxx::store(fragment.header, ip);
    if (index > 0)
        blank_uncopied(header.after(sizeof(ip)));
    ip.checksum = kxx::Checksum().add(header).result();
    kxx::store(fragment.header, ip);
    return true;
}

// The headers that every fragment repeats.
struct Repeated {
    u32 size;    // zero if they are too long
    u32 next_at; // where the last of them says what follows
};

Repeated repeated_headers(const ipoib_oversize &packet)
{
    const u32 room = kxx::min<u32>(packet.length, IPOIB_MAX_IP_HEADERS);
    Repeated walked{sizeof(Ipv6Header), __builtin_offsetof(Ipv6Header, next)};
    Repeated repeated = walked;

    while (walked.size + sizeof(Ipv6Fragment) <= room) {
        const u8 type = packet.head[walked.next_at];
        if (type == Ipv6Header::Fragment)
            return walked;
        if (type != Ipv6Header::HopByHop && type != Ipv6Header::Routing &&
            type != Ipv6Header::Destination)
            return repeated;

        const u32 size = (packet.head[walked.size + 1] + 1) * fragment_unit;
        walked = {walked.size + size, walked.size};
        if (type != Ipv6Header::Destination)
            repeated = walked;
    }
    return {};
}

bool cut_ipv6(const ipoib_oversize &packet, u32 index, ipoib_fragment &fragment)
{
    auto ip = kxx::load<Ipv6Header>(packet.head);
    if (ip.version_and_flow[0] >> 4 != 6 || sizeof(ip) + ip.payload_length.get() != packet.length)
        return false;
    if (!packet.consent && packet.routed && packet.length > ipv6_min_mtu)
        return false;

    const auto [size, next_at] = repeated_headers(packet);
    if (size == 0)
        return false;

    const u8 next = packet.head[next_at];
    const bool whole = next != Ipv6Header::Fragment;
    Ipv6Fragment header =
        whole ? Ipv6Fragment{next, 0, 0, packet.id} : kxx::load<Ipv6Fragment>(&packet.head[size]);
    const u16 field = header.fragment.get();
    const u32 placed = field & Ipv6Fragment::offset_mask;
    fragment.header_length = size + sizeof(header);
    const u32 payload = whole ? size : fragment.header_length;
    if (!choose_part(packet, payload, placed, index, fragment))
        return false;

    const bool more = !is_last(packet, fragment) || (field & Ipv6Fragment::more_fragments);
    header.fragment = static_cast<u16>((placed + fragment.offset - payload) |
                                       (more ? Ipv6Fragment::more_fragments : 0));
    ip.payload_length = static_cast<u16>(fragment.header_length + fragment.length - sizeof(ip));

    __builtin_memcpy(fragment.header, packet.head, size);
    kxx::store(fragment.header, ip);
    fragment.header[next_at] = Ipv6Header::Fragment;
    kxx::store(&fragment.header[size], header);
    return true;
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

u32 ipoib_path_mtu(const ipoib_oversize *packet)
{
    using namespace ipoib;

    return kxx::max(packet->mtu, protocol_of(*packet) == Protocol::Ipv6 ? ipv6_min_mtu : 0);
}
