// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <kxx/endian.hpp>
#include <kxx/utility.hpp>
#include <objects/performance.hpp>

namespace rxe {
namespace {
namespace pma {

using kxx::Be16;
using kxx::Be32;
using kxx::Be64;

constexpr u8 kClass = 0x04;
constexpr u8 kVersion = 1;
constexpr u8 kPort = 1;
constexpr u32 kAttributeOffset = 64;

enum Method : u8 { kGet = 0x01, kSet = 0x02, kGetResponse = 0x81 };
enum Attribute : u16 { kClassPortInfo = 0x01, kPortCounters = 0x12, kPortCountersExtended = 0x1d };
enum Status : u16 { kDone = 0, kBadVersion = 0x04, kUnsupported = 0x0c, kBadField = 0x1c };

struct MadHeader {
    u8 base_version, management_class, class_version, method;
    Be16 status, class_specific;
    Be64 transaction;
    Be16 attribute, reserved;
    Be32 modifier;
};

struct ClassPortInfo {
    static constexpr u16 kExtendedWidthWithoutIetf = 1 << 10;
    static constexpr u32 kAboutOneSecond = 18; // 4.096 us, times two to this power

    u8 base_version = kVersion, class_version = kVersion;
    Be16 capabilities{kExtendedWidthWithoutIetf};
    Be32 response_time{kAboutOneSecond};
};

struct Selection {
    u8 reserved, port;
    Be16 counters;
};

// What has no meaning on Ethernet stays zero.
struct PortCounters {
    Selection selection;
    Be16 symbol_errors;
    u8 link_error_recoveries, link_downed;
    Be16 receive_errors, remote_physical_errors, switch_relay_errors, transmit_discards;
    u8 transmit_constraint_errors, receive_constraint_errors, reserved, link_errors;
    Be16 qp1_dropped, vl15_dropped;
    Be32 transmit_words, receive_words, transmit_packets, receive_packets;
};

struct PortCountersExtended {
    Selection selection;
    Be32 reserved;
    Be64 transmit_words, receive_words, transmit_packets, receive_packets;
};

static_assert(sizeof(MadHeader) == 24 && sizeof(PortCounters) == 40 &&
              sizeof(PortCountersExtended) == 40);

// These counters stop at their maximum.
template <typename Narrow>
Narrow saturated(u64 count)
{
    return Narrow(kxx::min<u64>(count, Narrow(~0ULL)));
}

// What one QP gives another on the same device has been both sent and received.
PortCountersExtended traffic(const Selection &selection, const rxe_counts &counts)
{
    const u64 bytes = counts.of[RXE_SAME_DEVICE_BYTES];
    const u64 packets = counts.of[RXE_SAME_DEVICE_PKTS];
    return {
        .selection = selection,
        .transmit_words = Be64((counts.of[RXE_SENT_BYTES] + bytes) / sizeof(u32)),
        .receive_words = Be64((counts.of[RXE_RCVD_BYTES] + bytes) / sizeof(u32)),
        .transmit_packets = Be64(counts.of[RXE_SENT_PKTS] + packets),
        .receive_packets = Be64(counts.of[RXE_RCVD_PKTS] + packets),
    };
}

PortCounters traffic_and_errors(const Selection &selection, const rxe_counts &counts)
{
    const PortCountersExtended wide = traffic(selection, counts);
    const u64 malformed = counts.of[RXE_DROP_BAD_ICRC] + counts.of[RXE_DROP_BAD_LENGTH] +
                          counts.of[RXE_DROP_BAD_HEADER] + counts.of[RXE_DROP_BAD_OPCODE];
    const u64 unsent = counts.of[RXE_SEND_ERR] + counts.of[RXE_DROP_OVERSIZE_SEND];
    return {
        .selection = selection,
        .link_downed = saturated<u8>(counts.of[RXE_LINK_DOWNED]),
        .receive_errors = Be16(saturated<u16>(malformed)),
        .transmit_discards = Be16(saturated<u16>(unsent)),
        .receive_constraint_errors = saturated<u8>(counts.of[RXE_DROP_BAD_PKEY]),
        .transmit_words = Be32(saturated<u32>(wide.transmit_words.get())),
        .receive_words = Be32(saturated<u32>(wide.receive_words.get())),
        .transmit_packets = Be32(saturated<u32>(wide.transmit_packets.get())),
        .receive_packets = Be32(saturated<u32>(wide.receive_packets.get())),
    };
}

Status get(const MadHeader &header, const Selection &selection, const rxe_counts &counts, u8 *to)
{
    if (header.base_version != kVersion || header.class_version != kVersion)
        return kBadVersion;
    if (header.method != kGet)
        return kUnsupported;

    const u16 attribute = header.attribute.get();
    if (attribute == kClassPortInfo)
        kxx::store(to, ClassPortInfo{});
    else if (attribute != kPortCounters && attribute != kPortCountersExtended)
        return kUnsupported;
    else if (selection.port != kPort)
        return kBadField;
    else if (attribute == kPortCounters)
        kxx::store(to, traffic_and_errors(selection, counts));
    else
        kxx::store(to, traffic(selection, counts));
    return kDone;
}

} // namespace pma
} // namespace

bool is_performance_request(kxx::ConstBytes mad)
{
    const auto header = kxx::load<pma::MadHeader>(mad.data());
    return header.management_class == pma::kClass &&
           (header.method == pma::kGet || header.method == pma::kSet);
}

void answer_performance_request(kxx::ConstBytes request, const rxe_counts &counts,
                                kxx::Bytes response)
{
    auto header = kxx::load<pma::MadHeader>(request.data());
    const auto selection = kxx::load<pma::Selection>(&request[pma::kAttributeOffset]);
    header.status =
        kxx::Be16(pma::get(header, selection, counts, &response[pma::kAttributeOffset]));
    header.method = pma::kGetResponse;
    kxx::store(response.data(), header);
}

} // namespace rxe
