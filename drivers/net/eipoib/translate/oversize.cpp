// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// All is done in the packet's own buffer. Each fragment's header is written over the end of the
// fragment before it, which the host has copied by then.
#include "oversize.hpp"

namespace eipoib {

namespace {

constexpr u32 fragment_unit = 8;
constexpr u32 longest_packet = 0xffff;

// RFC 792 with RFC 1191, and RFC 4443.
template <typename Header>
struct TooBig {
    Header ip;
    u8 type;
    u8 code;
    kxx::Be16 checksum;
    kxx::Be32 mtu;
};

constexpr u32 growth = sizeof(TooBig<Ipv6Header>); // the most that we add to a packet
constexpr u8 answer_hops = 64;

// Moves the packet's start behind the error's headers. Returns the whole of the error.
kxx::Bytes quote(kxx::Bytes packet, u32 headers, u32 limit, const Crossing &crossing)
{
    if (!crossing.outbound)
        limit = kxx::min(limit, crossing.ipoib.mtu);
    const size_t quoted = kxx::min<size_t>(packet.size(), kxx::max(limit, headers) - headers);
    __builtin_memmove(packet.data() + headers, packet.data(), quoted);
    return {packet.data(), headers + quoted};
}

namespace v4 {

constexpr u16 dont_fragment = 0x4000, more_fragments = 0x2000, offset_mask = 0x1fff;
constexpr u32 longest_error = 576;

bool is_icmp_error(kxx::Bytes packet, const Ipv4Header &ip)
{
    if (ip.protocol != ip_protocol::icmp)
        return false;
    // Unreachable, source quench, redirect, time exceeded, parameter problem.
    const u8 type = packet[ip.bytes()];
    return type == 3 || type == 4 || type == 5 || type == 11 || type == 12;
}

void store_header(u8 *to, Ipv4Header ip)
{
    ip.checksum = 0;
    kxx::store(to, ip);
    ip.checksum = Checksum().add({to, ip.bytes()}).result();
    kxx::store(to, ip);
}

Fate refuse(kxx::Bytes packet, const Ipv4Header &ip, const Crossing &crossing)
{
    TooBig<Ipv4Header> error{.ip = {.version_and_words = 0x45,
                                    .fragment = dont_fragment,
                                    .ttl = answer_hops,
                                    .protocol = ip_protocol::icmp,
                                    .source = ip.destination,
                                    .destination = ip.source},
                             .type = 3,
                             .code = 4,
                             .mtu = crossing.mtu};
    const kxx::Bytes answer = quote(packet, sizeof(error), longest_error, crossing);
    error.ip.length = static_cast<u16>(answer.size());
    kxx::store(answer.data(), error);
    error.checksum = Checksum().add(answer.after(sizeof(ip))).result();
    kxx::store(answer.data(), error);
    store_header(answer.data(), error.ip);
    crossing.answer(answer);
    return EIPOIB_TOO_LONG;
}

// RFC 791: only an option whose top bit is set goes into the later fragments.
void blank_uncopied(kxx::Bytes options)
{
    constexpr u8 end = 0, nothing = 1, copied = 0x80;

    while (options.size() >= 2 && options[0] != end) {
        const kxx::Bytes option =
            options.first(options[0] == nothing ? 1 : kxx::max<u8>(options[1], 2));
        if (!(option[0] & copied))
            __builtin_memset(option.data(), nothing, option.size());
        options = options.after(option.size());
    }
}

Fate fragment(kxx::Bytes packet, Ipv4Header ip, const Crossing &crossing)
{
    const u16 field = ip.fragment.get();
    const u32 header = ip.bytes();
    const u32 start = (field & offset_mask) * fragment_unit;
    const auto payload = static_cast<u32>(packet.size() - header);
    if (start + payload > longest_packet)
        return EIPOIB_MALFORMED;
    if (crossing.mtu < header + fragment_unit)
        return EIPOIB_TOO_LONG;

    // The sender may have given all such packets one ID (RFC 6864).
    if (field == dont_fragment)
        ip.id = static_cast<u16>(eipoib_host_random());

    const u32 step = (crossing.mtu - header) / fragment_unit * fragment_unit;
    for (u32 done = 0; done < payload; done += step) {
        const kxx::Bytes piece = packet.after(done).first(header + step);
        if (done) {
            __builtin_memmove(piece.data(), piece.data() - step, header);
            blank_uncopied(piece.first(header).after(sizeof(ip)));
        }
        const bool more = done + step < payload || field & more_fragments;
        ip.length = static_cast<u16>(piece.size());
        ip.fragment =
            static_cast<u16>((start + done) / fragment_unit | (more ? more_fragments : 0));
        store_header(piece.data(), ip);
        crossing.forward(piece);
    }
    return EIPOIB_ABSORB;
}

Fate shorten(kxx::Bytes packet, const Ipv4Header &ip, const Crossing &crossing)
{
    // A new checksum must not make a damaged header look whole.
    if (packet.size() <= ip.bytes() || Checksum().add(packet.first(ip.bytes())).result() != 0)
        return EIPOIB_MALFORMED;

    const bool answerable = ip.fragment.get() == dont_fragment && !crossing.to_group() &&
                            is_one_host(ip.source) && is_one_host(ip.destination) &&
                            !is_icmp_error(packet, ip);
    return answerable ? refuse(packet, ip, crossing) : fragment(packet, ip, crossing);
}

} // namespace v4

namespace v6 {

constexpr u32 least_mtu = 1280;
constexpr u8 first_informational = 128; // of ICMPv6's types

// RFC 8200, section 4.5.
struct FragmentHeader {
    static constexpr u16 more = 1, offset_mask = 0xfff8;

    u8 next;
    u8 reserved;
    kxx::Be16 offset_and_more;
    kxx::Be32 id;
};

// A place between two headers.
struct Joint {
    u32 next_at = __builtin_offsetof(Ipv6Header, next); // the byte that says what follows
    u32 offset = sizeof(Ipv6Header);
};

struct Headers {
    Joint repeated; // the end of those that every fragment has
    Joint end;      // the end of options and routes
};

// False unless a further header, of at least 8 bytes, follows them.
bool walk(kxx::Bytes packet, Headers &headers)
{
    using namespace ip_protocol;

    for (Joint &at = headers.end; at.offset + fragment_unit <= packet.size();) {
        const u8 kind = packet[at.next_at];
        if (kind == fragment)
            headers.repeated = at;
        if (kind != hop_by_hop && kind != routing && kind != destination_options)
            return true;
        at = {at.offset, at.offset + (packet[at.offset + 1] + 1) * fragment_unit};
        if (kind != destination_options)
            headers.repeated = at;
    }
    return false;
}

Fate refuse(kxx::Bytes packet, const Ipv6Header &ip, const Crossing &crossing)
{
    TooBig<Ipv6Header> error{.ip = {.version_and_flow = 6U << 28,
                                    .next = ip_protocol::icmpv6,
                                    .hop_limit = answer_hops,
                                    .source = ip.destination,
                                    .destination = ip.source},
                             .type = 2,
                             .mtu = kxx::max(crossing.mtu, least_mtu)};
    const kxx::Bytes answer = quote(packet, sizeof(error), least_mtu, crossing);
    error.ip.payload = static_cast<u16>(answer.size() - sizeof(ip));
    kxx::store(answer.data(), error);
    error.checksum = icmpv6_checksum(error.ip, answer.after(sizeof(ip)));
    kxx::store(answer.data(), error);
    crossing.answer(answer);
    return EIPOIB_TOO_LONG;
}

// Makes the packet its own only fragment.
kxx::Bytes add_fragment_header(kxx::Bytes packet, Joint at)
{
    const FragmentHeader header{.next = kxx::exchange(packet[at.next_at], ip_protocol::fragment),
                                .id = eipoib_host_random()};
    const kxx::Bytes rest = packet.after(at.offset);
    __builtin_memmove(rest.data() + sizeof(header), rest.data(), rest.size());
    kxx::store(rest.data(), header);
    return {packet.data(), packet.size() + sizeof(header)};
}

Fate fragment(kxx::Bytes packet, Joint at, const Crossing &crossing)
{
    if (packet[at.next_at] != ip_protocol::fragment)
        packet = add_fragment_header(packet, at);

    auto ip = kxx::load<Ipv6Header>(packet.data());
    auto header = kxx::load<FragmentHeader>(&packet[at.offset]);
    const u16 field = header.offset_and_more.get();
    const u32 headers = at.offset + sizeof(header);
    const u32 start = field & FragmentHeader::offset_mask;
    const auto payload = static_cast<u32>(packet.size() - headers);
    if (start + payload > longest_packet)
        return EIPOIB_MALFORMED;
    if (crossing.mtu < headers + fragment_unit)
        return EIPOIB_TOO_LONG;

    const u32 step = (crossing.mtu - headers) / fragment_unit * fragment_unit;
    for (u32 done = 0; done < payload; done += step) {
        const kxx::Bytes piece = packet.after(done).first(headers + step);
        if (done)
            __builtin_memmove(piece.data(), piece.data() - step, at.offset);
        const bool more = done + step < payload || field & FragmentHeader::more;
        ip.payload = static_cast<u16>(piece.size() - sizeof(ip));
        header.offset_and_more = static_cast<u16>(start + done + (more ? FragmentHeader::more : 0));
        kxx::store(piece.data(), ip);
        kxx::store(&piece[at.offset], header);
        crossing.forward(piece);
    }
    return EIPOIB_ABSORB;
}

Fate shorten(kxx::Bytes packet, const Ipv6Header &ip, const Crossing &crossing)
{
    Headers headers;
    if (!walk(packet, headers))
        return EIPOIB_MALFORMED;

    const u8 next = packet[headers.end.next_at];
    const bool is_error =
        next == ip_protocol::icmpv6 && packet[headers.end.offset] < first_informational;
    const bool answerable = packet.size() > least_mtu && next != ip_protocol::fragment &&
                            !crossing.to_group() && is_one_host(ip.source) &&
                            is_one_host(ip.destination) && !is_error;
    return answerable ? refuse(packet, ip, crossing) : fragment(packet, headers.repeated, crossing);
}

} // namespace v6

// `by_version` is given the packet without the link's padding, and with room to grow behind it.
template <typename Header>
Fate shorten_with(Fate (&by_version)(kxx::Bytes, const Header &, const Crossing &), Packet &packet,
                  const Crossing &crossing)
{
    Header ip;
    if (!packet.read(0, ip) || !ip.valid() || ip.total() < sizeof(ip) ||
        ip.total() > packet.length())
        return EIPOIB_MALFORMED;

    const kxx::Bytes bytes = packet.edit(growth).first(ip.total());
    if (bytes.empty())
        return EIPOIB_NO_MEMORY;
    if (bytes.size() > crossing.mtu)
        return by_version(bytes, ip, crossing);
    crossing.forward(bytes);
    return EIPOIB_ABSORB;
}

} // namespace

bool Crossing::to_group() const
{
    return outbound ? !is_interface(ipoib.destination) : is_multicast(ethernet.destination);
}

void Crossing::emit(bool to_ipoib, kxx::ConstBytes packet) const
{
    const auto bytes = static_cast<u32>(packet.size());
    if (to_ipoib)
        eipoib_host_send(priv, &ipoib, ethernet.protocol, packet.data(), bytes);
    else
        eipoib_host_inject(priv, napi, &ethernet, packet.data(), bytes);
}

Fate shorten(Packet &packet, const Crossing &crossing)
{
    if (crossing.ethernet.protocol == ethertype::ipv4)
        return shorten_with(v4::shorten, packet, crossing);
    if (crossing.ethernet.protocol == ethertype::ipv6)
        return shorten_with(v6::shorten, packet, crossing);
    return EIPOIB_TOO_LONG;
}

} // namespace eipoib
