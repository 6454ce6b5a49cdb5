// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <path/route.hpp>

namespace rxe {

// A batch's last step in the core: it gets its IP and UDP headers, and goes to the host.
struct Departing {
    const Envelope &envelope; // on RoCE, stamped for the whole batch
    rxe_host_qp *qp;          // null if it may have gone
    u32 flow = 0;
    bool ecn_capable = false;

    // Consumes the buffer.
    rxe_sent send(const Adapter &adapter, rxe_batch batch) const;
};

} // namespace rxe
