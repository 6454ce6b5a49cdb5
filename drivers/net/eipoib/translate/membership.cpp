// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "membership.hpp"

namespace eipoib {

namespace {

namespace igmp {
constexpr u8 kQuery = 0x11, kReportV1 = 0x12, kReportV2 = 0x16, kLeave = 0x17, kReportV3 = 0x22;
constexpr u32 kGroupAt = 4;
} // namespace igmp

namespace mld {
constexpr u8 kQuery = 130, kReportV1 = 131, kDone = 132, kReportV2 = 143;
constexpr u32 kGroupAt = 8;
} // namespace mld

// IGMPv3 (RFC 3376, section 4.2) and MLDv2 (RFC 3810, section 5.2) differ only in their addresses.
constexpr u32 kRecordCountAt = 6, kRecordsAt = 8;

struct Record {
    static constexpr u8 kIsExclude = 2, kToExclude = 4, kBlock = 6;

    u8 type;
    u8 extra_words;
    kxx::Be16 sources;

    bool listens() const
    {
        return type == kIsExclude || type == kToExclude || (type != kBlock && sources.get() > 0);
    }
};

struct HopByHop {
    u8 next;
    u8 more_units;
    u8 options[6];
};

constexpr u8 kRobustness = 2;
constexpr Ipv6 kAllSnoopers{{0xff, 0x02, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x6a}};

// From 0.0.0.0, as a switch asks (RFC 4541, section 2.1.1).
struct IgmpQuery {
    Ipv4Header ip{.version_and_words = 0x46,
                  .length = sizeof(IgmpQuery),
                  .ttl = 1,
                  .protocol = ip_protocol::kIgmp,
                  .destination = kAllHosts};
    u8 router_alert[4] = {0x94, 4};
    u8 type = igmp::kQuery;
    u8 response_tenths = 10;
    kxx::Be16 checksum{};
    Ipv4 group{};
    u8 flags = kRobustness;
    u8 interval;
    kxx::Be16 sources{};
};

struct AlertingHeader {
    constexpr AlertingHeader(const Ipv6 &destination, u16 packet_bytes)
        : ip{.version_and_flow = 6U << 28,
             .payload = static_cast<u16>(packet_bytes - sizeof(ip)),
             .next = ip_protocol::kHopByHop,
             .hop_limit = 1,
             .source = kQuerierIpv6,
             .destination = destination}
    {
    }

    Ipv6Header ip;
    HopByHop router_alert{ip_protocol::kIcmpv6, 0, {5, 2, 0, 0, 1, 0}};
};

struct MldQuery {
    AlertingHeader header{kAllNodes, sizeof(MldQuery)};
    u8 type = mld::kQuery;
    u8 code = 0;
    kxx::Be16 checksum{};
    kxx::Be16 response_ms{1000};
    kxx::Be16 reserved{};
    Ipv6 group{};
    u8 flags = kRobustness;
    u8 interval;
    kxx::Be16 sources{};
};

// RFC 4286. A snooping bridge sends all multicast to the winning querier, and to those who send
// this.
struct RouterAdvertisement {
    AlertingHeader header{kAllSnoopers, sizeof(RouterAdvertisement)};
    u8 type = 151;
    u8 interval;
    kxx::Be16 checksum{};
    kxx::Be16 query_interval;
    kxx::Be16 query_robustness{kRobustness};
};

static_assert(sizeof(IgmpQuery) == 36 && sizeof(MldQuery) == 76 &&
              sizeof(RouterAdvertisement) == 56);

template <typename Message>
void inject_icmpv6(eipoib_priv *priv, u16 vlan, Message message)
{
    const Ipv6Header &ip = message.header.ip;
    const eipoib_frame frame{group_mac(ip.destination), kQuerierMac, ethertype::kIpv6, vlan};
    message.checksum = icmpv6_checksum(ip, bytes_of(message).after(sizeof(message.header)));
    eipoib_host_inject(priv, nullptr, &frame, &message, sizeof(message));
}

} // namespace

template <typename Ip>
void ReportReader::read_group(u32 offset)
{
    Ip group;
    if (packet_.read(offset, group) && is_multicast(group))
        groups_.heard(vlan_, group_address(group, pkey_), now_);
}

template <typename Ip>
void ReportReader::read_records(u32 message)
{
    kxx::Be16 count;
    if (!packet_.read(message + kRecordCountAt, count))
        return;

    Record record;
    u32 offset = message + kRecordsAt;
    for (u32 left = kxx::min<u32>(count.get(), EIPOIB_MAX_GROUPS);
         left > 0 && packet_.read(offset, record); left--) {
        offset += sizeof(record);
        if (record.listens())
            read_group<Ip>(offset);
        const u32 addresses = 1U + record.sources.get(); // the group and its sources
        offset += addresses * u32{sizeof(Ip)} + record.extra_words * u32{sizeof(u32)};
    }
}

bool ReportReader::read(const Ipv4Header &ip)
{
    u8 type = 0;
    if (ip.protocol != ip_protocol::kIgmp || !ip.first_fragment() ||
        !packet_.read(ip.bytes(), type))
        return false;

    if (type == igmp::kReportV1 || type == igmp::kReportV2)
        read_group<Ipv4>(ip.bytes() + igmp::kGroupAt);
    else if (type == igmp::kReportV3)
        read_records<Ipv4>(ip.bytes());
    else
        return type == igmp::kLeave;
    return true;
}

bool ReportReader::read(const Ipv6Header &ip)
{
    HopByHop options;
    if (ip.next != ip_protocol::kHopByHop || !packet_.read(sizeof(ip), options) ||
        options.next != ip_protocol::kIcmpv6)
        return false;

    const u32 message = sizeof(ip) + (1 + options.more_units) * sizeof(options);
    u8 type = 0;
    if (!packet_.read(message, type))
        return false;

    if (type == mld::kReportV1)
        read_group<Ipv6>(message + mld::kGroupAt);
    else if (type == mld::kReportV2)
        read_records<Ipv6>(message);
    else
        return type == mld::kDone;
    return true;
}

void query_groups(eipoib_priv *priv, u16 vlan, u8 interval)
{
    constexpr size_t kIgmpAt = __builtin_offsetof(IgmpQuery, type);
    IgmpQuery v4{.interval = interval};
    v4.ip.checksum = Checksum().add(bytes_of(v4).first(kIgmpAt)).result();
    v4.checksum = Checksum().add(bytes_of(v4).after(kIgmpAt)).result();
    const eipoib_frame frame{group_mac(kAllHosts), kQuerierMac, ethertype::kIpv4, vlan};
    eipoib_host_inject(priv, nullptr, &frame, &v4, sizeof(v4));

    inject_icmpv6(priv, vlan,
                  RouterAdvertisement{.interval = interval, .query_interval = interval});
    inject_icmpv6(priv, vlan, MldQuery{.interval = interval});
}

} // namespace eipoib
