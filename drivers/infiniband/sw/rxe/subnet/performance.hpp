// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The performance management agent: a port's counters, as InfiniBand's tools ask for them. It
// answers for ClassPortInfo, PortCounters and PortCountersExtended.
#pragma once

#include <counters.h>
#include <kxx/span.hpp>
#include <wire/mad.hpp>

namespace rxe::pma {

// What a port has counted since it was made. The rest of the attributes' fields stay zero.
struct Tally {
    enum Item : u8 {
        kLinkDowned,
        kReceiveErrors,
        kRelayErrors,
        kTransmitDiscards,
        kReceiveConstraintErrors,
        kTransmitWords,
        kReceiveWords,
        kTransmitPackets,
        kReceivePackets,
        kItems,
    };

    u64 of[kItems] = {};

    // A packet's bytes count without the first `outer_bytes` of them.
    static Tally of_adapter(const rxe_counts &counts, u32 outer_bytes);
};

// Where each count stood when it was last cleared. The two attributes are cleared apart.
struct Baselines {
    Tally narrow;
    Tally wide;
};

// Both of a MAD of mad::kBytes.
bool is_request(kxx::ConstBytes mad);
u8 port_asked_for(kxx::ConstBytes request);

// `tally` is null if there is no such port. Without `baselines` a Set is refused. The response
// starts as zeros.
void answer(kxx::ConstBytes request, const Tally *tally, Baselines *baselines, kxx::Bytes response);

} // namespace rxe::pma
