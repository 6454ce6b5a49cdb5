// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/qp_context.hpp>

namespace rxe {

// A sender's wait for this host's own queues. It begins when `limit` bytes of the QP's are in
// qdiscs and NICs, and ends when half of them have left.
class Pause {
public:
    static bool is_due(const QpContext &qp, u32 limit)
    {
        return rxe_host_qp_queued(qp.host) >= limit;
    }

    // The queues may drain before anyone can see the pause, so try_end() must follow.
    void begin(const QpContext &qp)
    {
        if (!paused_.exchange(true))
            qp.adapter.count(RXE_SEND_PAUSES);
    }

    // Any context. True once for each pause.
    bool try_end(const QpContext &qp, u32 limit)
    {
        return paused_.load() && rxe_host_qp_queued(qp.host) <= limit / 2 &&
               paused_.exchange(false);
    }

private:
    kxx::Atomic<bool> paused_;
};

} // namespace rxe
