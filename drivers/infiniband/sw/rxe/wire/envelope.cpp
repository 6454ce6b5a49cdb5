// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <kxx/checksum.hpp>
#include <wire/envelope.hpp>
#include <wire/header.hpp>

namespace rxe {
namespace {

constexpr u8 kIpv4WithoutOptions = 0x45;
constexpr u32 kIpv6Version = 6 << 28;
constexpr u16 kDontFragment = 0x4000;
constexpr u8 kUdpProtocol = 17;
constexpr u16 kFirstSourcePort = 0xc000;

u32 version_class_flow(const Envelope::Fields &fields)
{
    return kIpv6Version | fields.traffic_class << 20 | (fields.flow_label & 0xfffff);
}

} // namespace

Envelope::Envelope(const Fields &fields) : kind_(fields.source.is_ipv4() ? Kind::Ipv4 : Kind::Ipv6)
{
    const Udp udp{kFirstSourcePort, kRocePort, 0, 0};
    if (is_ipv4()) {
        v4_ = {
            .version_and_words = kIpv4WithoutOptions,
            .traffic_class = fields.traffic_class,
            .length = 0,
            .id = 0,
            .fragment = kDontFragment,
            .hop_limit = fields.hop_limit,
            .protocol = kUdpProtocol,
            .checksum = 0,
            .source = fields.source.ipv4(),
            .destination = fields.destination.ipv4(),
            .udp = udp,
        };
    } else {
        v6_ = {
            .version_class_flow = version_class_flow(fields),
            .length = 0,
            .protocol = kUdpProtocol,
            .hop_limit = fields.hop_limit,
            .source = fields.source,
            .destination = fields.destination,
            .udp = udp,
        };
    }
}

Envelope::Envelope(const Lrh &lrh, const Fields &fields) : kind_(Kind::Infiniband)
{
    ib_.lrh = lrh;
    if (has_gids())
        ib_.grh = {
            .version_class_flow = version_class_flow(fields),
            .length = 0,
            .next_header = Grh::kTransportFollows,
            .hop_limit = fields.hop_limit,
            .source = fields.source,
            .destination = fields.destination,
        };
}

bool Envelope::parse_infiniband(const u8 (&start)[kMostBytes], u32 bytes)
{
    kind_ = Kind::Infiniband;
    ib_ = kxx::load<Ib>(start);
    const Lrh &lrh = ib_.lrh;
    if (!has_gids())
        ib_.grh = {};
    if (lrh.version() != kSubnetVersion || lrh.words.get() * sizeof(u32) != bytes ||
        bytes < lead() + kBthBytes + kIcrcBytes || !agrees_on_multicast() ||
        lrh.source().is_multicast() || source().is_multicast())
        return false;
    if (!has_gids())
        return lrh.next() == NextHeader::Transport && (lrh.lane() == 0 || lrh.is_management());
    return lrh.lane() == 0 && ib_.grh.version_class_flow.get() >> 28 == kIpv6Version >> 28 &&
           ib_.grh.next_header == Grh::kTransportFollows && ib_.grh.length.get() == bytes - lead();
}

bool Envelope::parse(ConstBytes headers)
{
    kind_ = headers.size() == sizeof(V4) ? Kind::Ipv4 : Kind::Ipv6;
    if (is_ipv4()) {
        v4_ = kxx::load<V4>(headers.data());
        return v4_.version_and_words == kIpv4WithoutOptions;
    }
    if (headers.size() != sizeof(V6))
        return false;
    v6_ = kxx::load<V6>(headers.data());
    // A mapped address would let an IPv6 packet pose as one from an IPv4 peer.
    return v6_.version_class_flow.get() >> 28 == kIpv6Version >> 28 && !v6_.source.is_ipv4() &&
           !v6_.destination.is_ipv4();
}

void Envelope::set_entropy(u32 entropy)
{
    set_source_port(u16(kFirstSourcePort | (entropy ^ entropy >> 14 ^ entropy >> 28)));
}

Envelope Envelope::masked() const
{
    Envelope copy = *this;
    if (is_ipv4()) {
        copy.v4_.traffic_class = copy.v4_.hop_limit = 0xff;
        copy.v4_.checksum = copy.v4_.udp.checksum = 0xffff;
    } else if (!is_infiniband()) {
        copy.v6_.version_class_flow = kIpv6Version | 0x0fffffff;
        copy.v6_.hop_limit = 0xff;
        copy.v6_.udp.checksum = 0xffff;
    }
    return copy;
}

// An IPv4 header lies in the second half, where its checksum tells it from half an IPv6 header.
void Envelope::write_grh(u8 (&grh)[kGrhBytes]) const
{
    constexpr size_t kHalf = kGrhBytes / 2;
    if (!is_ipv4()) {
        __builtin_memcpy(grh, storage_ + (is_infiniband() ? sizeof(Lrh) : 0), kGrhBytes);
        return;
    }
    Envelope copy = *this;
    copy.v4_.checksum = 0;
    copy.v4_.checksum = kxx::Checksum().add(copy.bytes().first(kHalf)).result();
    __builtin_memset(grh, 0, kHalf);
    __builtin_memcpy(grh + kHalf, copy.storage_, kHalf);
}

} // namespace rxe
