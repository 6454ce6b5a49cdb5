// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The performance management agent: the port's counters, as InfiniBand's tools ask for them.
//
// It answers a Get of ClassPortInfo, PortCounters or PortCountersExtended. It refuses a Set,
// which would let any host on the network zero the counters.
#pragma once

#include <kxx/span.hpp>
#include <types.h>

namespace rxe {

// Whether a MAD's common header makes it a request to this agent.
bool is_performance_request(kxx::ConstBytes mad);
// Both MADs have RXE_MAD_BYTES, and the response starts as zeros.
void answer_performance_request(kxx::ConstBytes request, const rxe_counts &counts,
                                kxx::Bytes response);

} // namespace rxe
