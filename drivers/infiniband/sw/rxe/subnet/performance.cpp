// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <subnet/performance.hpp>

namespace rxe::pma {
namespace {

using kxx::Be16;
using kxx::Be32;
using kxx::Be64;
using enum Tally::Item;

enum Attribute : u16 { kClassPortInfo = 0x01, kPortCounters = 0x12, kPortCountersExtended = 0x1d };

struct ClassPortInfo {
    static constexpr u16 kExtendedWidthWithoutIetf = 1 << 10;
    static constexpr u32 kAboutOneSecond = 18; // 4.096 us, times two to this power

    u8 base_version = mad::kVersion, class_version = mad::kVersion;
    Be16 capabilities{kExtendedWidthWithoutIetf};
    Be32 response_time{kAboutOneSecond};
};

struct Selection {
    u8 reserved, port;
    Be16 counters; // a bit for each that a Set clears
};

struct PortCounters {
    // The bit that selects each item.
    static constexpr u16 kBits[kItems] = {1 << 2,  1 << 3,  1 << 5,  1 << 6, 1 << 8,
                                          1 << 12, 1 << 13, 1 << 14, 1 << 15};

    Selection selection;
    Be16 symbol_errors;
    u8 link_error_recoveries, link_downed;
    Be16 receive_errors, remote_physical_errors, switch_relay_errors, transmit_discards;
    u8 transmit_constraint_errors, receive_constraint_errors, reserved, link_errors;
    Be16 qp1_dropped, vl15_dropped;
    Be32 transmit_words, receive_words, transmit_packets, receive_packets;
};

struct PortCountersExtended {
    static constexpr u16 kBits[kItems] = {0, 0, 0, 0, 0, 1 << 0, 1 << 1, 1 << 2, 1 << 3};

    Selection selection;
    Be32 reserved;
    Be64 transmit_words, receive_words, transmit_packets, receive_packets;
};

static_assert(sizeof(PortCounters) == 40 && sizeof(PortCountersExtended) == 40);

// These counters stop at their maximum.
template <typename Narrow>
Narrow saturated(u64 count)
{
    return Narrow(kxx::min<u64>(count, Narrow(~0ULL)));
}

PortCounters narrow(const Selection &selection, const Tally &tally)
{
    return {
        .selection = selection,
        .link_downed = saturated<u8>(tally.of[kLinkDowned]),
        .receive_errors = saturated<u16>(tally.of[kReceiveErrors]),
        .switch_relay_errors = saturated<u16>(tally.of[kRelayErrors]),
        .transmit_discards = saturated<u16>(tally.of[kTransmitDiscards]),
        .receive_constraint_errors = saturated<u8>(tally.of[kReceiveConstraintErrors]),
        .transmit_words = saturated<u32>(tally.of[kTransmitWords]),
        .receive_words = saturated<u32>(tally.of[kReceiveWords]),
        .transmit_packets = saturated<u32>(tally.of[kTransmitPackets]),
        .receive_packets = saturated<u32>(tally.of[kReceivePackets]),
    };
}

PortCountersExtended wide(const Selection &selection, const Tally &tally)
{
    return {
        .selection = selection,
        .transmit_words = tally.of[kTransmitWords],
        .receive_words = tally.of[kReceiveWords],
        .transmit_packets = tally.of[kTransmitPackets],
        .receive_packets = tally.of[kReceivePackets],
    };
}

// Clears the items that `selected` has the bits of, and returns what each has counted since.
Tally since(Tally &baseline, Tally tally, const u16 (&bits)[kItems], u16 selected)
{
    for (u32 item = 0; item < Tally::kItems; item++) {
        if (selected & bits[item])
            baseline.of[item] = tally.of[item];
        tally.of[item] -= kxx::min(tally.of[item], baseline.of[item]);
    }
    return tally;
}

mad::Status fill(const mad::Header &header, const Selection &selection, const Tally *tally,
                 Baselines *baselines, u8 *to)
{
    const u16 attribute = header.attribute.get();
    const bool clears = header.method == mad::kSet;
    if (!header.has_our_version())
        return mad::kBadVersion;
    if (attribute == kClassPortInfo && !clears) {
        kxx::store(to, ClassPortInfo{});
        return mad::kDone;
    }
    if ((attribute != kPortCounters && attribute != kPortCountersExtended) ||
        (clears && tally && !baselines))
        return mad::kUnsupported;
    if (!tally)
        return mad::kBadField;

    Baselines never;
    Baselines &from = baselines ? *baselines : never;
    const u16 selected = clears ? selection.counters.get() : 0;
    if (attribute == kPortCounters)
        kxx::store(to,
                   narrow(selection, since(from.narrow, *tally, PortCounters::kBits, selected)));
    else
        kxx::store(
            to, wide(selection, since(from.wide, *tally, PortCountersExtended::kBits, selected)));
    return mad::kDone;
}

} // namespace

// What one QP gives another on the same device has been both sent and received.
Tally Tally::of_adapter(const rxe_counts &counts, u32 outer_bytes)
{
    auto words = [&](rxe_counter bytes, rxe_counter packets) {
        const u64 outer = kxx::min(counts.of[bytes], counts.of[packets] * outer_bytes);
        return (counts.of[bytes] - outer + counts.of[RXE_SAME_DEVICE_BYTES]) / sizeof(u32);
    };

    Tally tally;
    tally.of[kLinkDowned] = counts.of[RXE_LINK_DOWNED];
    tally.of[kReceiveErrors] = counts.of[RXE_DROP_BAD_ICRC] + counts.of[RXE_DROP_BAD_LENGTH] +
                               counts.of[RXE_DROP_BAD_HEADER] + counts.of[RXE_DROP_BAD_OPCODE];
    tally.of[kTransmitDiscards] = counts.of[RXE_SEND_ERR] + counts.of[RXE_DROP_OVERSIZE_SEND];
    tally.of[kReceiveConstraintErrors] = counts.of[RXE_DROP_BAD_PKEY];
    tally.of[kTransmitWords] = words(RXE_SENT_BYTES, RXE_SENT_PKTS);
    tally.of[kReceiveWords] = words(RXE_RCVD_BYTES, RXE_RCVD_PKTS);
    tally.of[kTransmitPackets] = counts.of[RXE_SENT_PKTS] + counts.of[RXE_SAME_DEVICE_PKTS];
    tally.of[kReceivePackets] = counts.of[RXE_RCVD_PKTS] + counts.of[RXE_SAME_DEVICE_PKTS];
    return tally;
}

bool is_request(kxx::ConstBytes mad)
{
    const auto header = kxx::load<mad::Header>(mad.data());
    return header.management_class == mad::kPerformance && header.is_get_or_set();
}

u8 port_asked_for(kxx::ConstBytes request)
{
    return kxx::load<Selection>(&request[mad::kAttributeOffset]).port;
}

void answer(kxx::ConstBytes request, const Tally *tally, Baselines *baselines, kxx::Bytes response)
{
    auto header = kxx::load<mad::Header>(request.data());
    const auto selection = kxx::load<Selection>(&request[mad::kAttributeOffset]);
    header.status = fill(header, selection, tally, baselines, &response[mad::kAttributeOffset]);
    header.method = mad::kGetResponse;
    kxx::store(response.data(), header);
}

} // namespace rxe::pma
