// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// All is done in the packet's own buffer. Each fragment's header is written over the end of the
// fragment before it, which the host has copied by then.
#include "oversize.hpp"

#include <ipoib/fragments.hpp>

namespace eipoib {

namespace {

// RFC 792 with RFC 1191, and RFC 4443.
template <typename Header>
struct TooBig {
    Header ip;
    u8 type;
    u8 code;
    kxx::Be16 checksum;
    kxx::Be32 mtu;
};

constexpr u32 kGrowth = sizeof(TooBig<Ipv6Header>); // the most that we add to a packet
constexpr u8 kAnswerHops = 64;

// Moves the packet's start behind the error's headers. Returns the whole of the error.
kxx::Bytes quote(kxx::Bytes packet, u32 headers, u32 limit, const Crossing &crossing)
{
    if (!crossing.outbound)
        limit = kxx::min(limit, crossing.ipoib.mtu);
    const size_t quoted = kxx::min<size_t>(packet.size(), kxx::max(limit, headers) - headers);
    __builtin_memmove(packet.data() + headers, packet.data(), quoted);
    return {packet.data(), headers + quoted};
}

Fate fragment(kxx::Bytes packet, const Fragments &fragments, const Crossing &crossing)
{
    if (fragments.count() == 0)
        return fragments.malformed() ? EIPOIB_MALFORMED : EIPOIB_TOO_LONG;

    // The payload makes way for IPv6's fragment header.
    const u32 headers = fragments.header_length();
    const u32 payload_at = fragments.part(0).offset;
    const kxx::Bytes payload = packet.after(payload_at);
    __builtin_memmove(packet.data() + headers, payload.data(), payload.size());

    u8 *header = packet.data();
    for (u32 index = 0; index < fragments.count(); index++) {
        const auto [offset, length] = fragments.part(index);
        const u8 *previous = kxx::exchange(header, packet.data() + offset - payload_at);
        __builtin_memmove(header, previous, fragments.repeated());
        fragments.finish_header(index, header);
        crossing.forward({header, headers + length});
    }
    return EIPOIB_ABSORB;
}

namespace v4 {

constexpr u32 kLongestError = 576;

// ICMP's types, and a code of the first.
constexpr u8 kUnreachable = 3, kSourceQuench = 4, kRedirect = 5, kTimeExceeded = 11,
             kParameterProblem = 12;
constexpr u8 kFragmentationNeeded = 4;

bool is_icmp_error(kxx::Bytes packet, const Ipv4Header &ip)
{
    if (ip.protocol != ip_protocol::kIcmp)
        return false;
    const u8 type = packet[ip.bytes()];
    return type == kUnreachable || type == kSourceQuench || type == kRedirect ||
           type == kTimeExceeded || type == kParameterProblem;
}

Fate refuse(kxx::Bytes packet, const Ipv4Header &ip, const Crossing &crossing)
{
    TooBig<Ipv4Header> error{.ip = {.version_and_words = 0x45,
                                    .fragment = Ipv4Header::kDontFragment,
                                    .ttl = kAnswerHops,
                                    .protocol = ip_protocol::kIcmp,
                                    .source = ip.destination,
                                    .destination = ip.source},
                             .type = kUnreachable,
                             .code = kFragmentationNeeded,
                             .mtu = crossing.mtu};
    const kxx::Bytes answer = quote(packet, sizeof(error), kLongestError, crossing);
    error.ip.length = static_cast<u16>(answer.size());
    error.ip.checksum = Checksum().add(bytes_of(error.ip)).result();
    kxx::store(answer.data(), error);
    error.checksum = Checksum().add(answer.after(sizeof(ip))).result();
    kxx::store(answer.data(), error);
    crossing.answer(answer);
    return EIPOIB_TOO_LONG;
}

Fate shorten(kxx::Bytes packet, const Ipv4Header &ip, const Crossing &crossing)
{
    // A new checksum must not make a damaged header look whole.
    if (packet.size() <= ip.bytes() || Checksum().add(packet.first(ip.bytes())).result() != 0)
        return EIPOIB_MALFORMED;

    const bool answerable = ip.fragment.get() == Ipv4Header::kDontFragment &&
                            !crossing.to_group() && is_one_host(ip.source) &&
                            is_one_host(ip.destination) && !is_icmp_error(packet, ip);
    if (answerable)
        return refuse(packet, ip, crossing);
    return fragment(packet, Fragments(ip, crossing.mtu, eipoib_host_random()), crossing);
}

} // namespace v4

namespace v6 {

constexpr u8 kPacketTooBig = 2, kFirstInformational = 128; // of ICMPv6's types

Fate refuse(kxx::Bytes packet, const Ipv6Header &ip, const Crossing &crossing)
{
    TooBig<Ipv6Header> error{.ip = {.version_and_flow = 6U << 28,
                                    .next = ip_protocol::kIcmpv6,
                                    .hop_limit = kAnswerHops,
                                    .source = ip.destination,
                                    .destination = ip.source},
                             .type = kPacketTooBig,
                             .mtu = kxx::max(crossing.mtu, kIpv6MinMtu)};
    const kxx::Bytes answer = quote(packet, sizeof(error), kIpv6MinMtu, crossing);
    error.ip.payload = static_cast<u16>(answer.size() - sizeof(ip));
    kxx::store(answer.data(), error);
    error.checksum = icmpv6_checksum(error.ip, answer.after(sizeof(ip)));
    kxx::store(answer.data(), error);
    crossing.answer(answer);
    return EIPOIB_TOO_LONG;
}

Fate shorten(kxx::Bytes packet, const Ipv6Header &ip, const Crossing &crossing)
{
    Ipv6Extensions headers;
    if (!headers.walk(packet))
        return EIPOIB_MALFORMED;

    const u8 next = packet[headers.end.next_at];
    const bool is_error =
        next == ip_protocol::kIcmpv6 && packet[headers.end.offset] < kFirstInformational;
    const bool answerable = packet.size() > kIpv6MinMtu && next != ip_protocol::kFragment &&
                            !crossing.to_group() && is_one_host(ip.source) &&
                            is_one_host(ip.destination) && !is_error;
    if (answerable)
        return refuse(packet, ip, crossing);
    return fragment(packet, Fragments(packet, headers, crossing.mtu, eipoib_host_random()),
                    crossing);
}

} // namespace v6

// `by_version` is given the packet without the link's padding, and with room to grow behind it.
template <typename Header>
Fate shorten_with(Fate (&by_version)(kxx::Bytes, const Header &, const Crossing &), Packet &packet,
                  const Crossing &crossing)
{
    // The header is read only after the edit, which puts a checksum wherever the sender asked.
    const kxx::Bytes buffer = packet.edit(kGrowth);
    if (buffer.empty())
        return EIPOIB_NO_MEMORY;
    Header ip;
    if (!packet.read(0, ip) || !ip.valid() || ip.total() < sizeof(ip) ||
        ip.total() > packet.length())
        return EIPOIB_MALFORMED;

    const kxx::Bytes bytes = buffer.first(ip.total());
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
    if (crossing.ethernet.protocol == ethertype::kIpv4)
        return shorten_with(v4::shorten, packet, crossing);
    if (crossing.ethernet.protocol == ethertype::kIpv6)
        return shorten_with(v6::shorten, packet, crossing);
    return EIPOIB_TOO_LONG;
}

} // namespace eipoib
