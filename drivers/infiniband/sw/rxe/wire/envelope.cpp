// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <kxx/checksum.hpp>
#include <wire/envelope.hpp>

namespace rxe {
namespace {

constexpr u8 kIpv4WithoutOptions = 0x45;
constexpr u32 kIpv6Version = 6 << 28;
constexpr u16 kDontFragment = 0x4000;
constexpr u8 kUdpProtocol = 17;
constexpr u16 kFirstSourcePort = 0xc000;

} // namespace

Envelope::Envelope(const Fields &fields) : ipv4_(fields.source.is_ipv4())
{
    const Udp udp{kFirstSourcePort, kRocePort, 0, 0};
    if (ipv4_) {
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
            .version_class_flow =
                kIpv6Version | fields.traffic_class << 20 | (fields.flow_label & 0xfffff),
            .length = 0,
            .protocol = kUdpProtocol,
            .hop_limit = fields.hop_limit,
            .source = fields.source,
            .destination = fields.destination,
            .udp = udp,
        };
    }
}

bool Envelope::parse(ConstBytes headers)
{
    ipv4_ = headers.size() == sizeof(V4);
    if (ipv4_) {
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
    (ipv4_ ? v4_.udp : v6_.udp).source_port =
        u16(kFirstSourcePort | (entropy ^ entropy >> 14 ^ entropy >> 28));
}

Envelope Envelope::masked() const
{
    Envelope copy = *this;
    if (ipv4_) {
        copy.v4_.traffic_class = copy.v4_.hop_limit = 0xff;
        copy.v4_.checksum = copy.v4_.udp.checksum = 0xffff;
    } else {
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
    if (!ipv4_) {
        __builtin_memcpy(grh, storage_, kGrhBytes);
        return;
    }
    Envelope copy = *this;
    copy.v4_.checksum = 0;
    copy.v4_.checksum = kxx::Checksum().add(copy.bytes().first(kHalf)).result();
    __builtin_memset(grh, 0, kHalf);
    __builtin_memcpy(grh + kHalf, copy.storage_, kHalf);
}

} // namespace rxe
