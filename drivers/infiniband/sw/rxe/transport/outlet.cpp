// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/outlet.hpp>

namespace rxe {

u32 Outlet::room(Clock &clock)
{
    expire(clock);
    if (resume_.is_set())
        return 0;

    if (rxe_host_qp_queued(qp_.host) >= allowance_.load()) {
        if (!paused_.exchange(true))
            qp_.adapter.count(RXE_SEND_PAUSES);
        // The queue may have drained before anyone could see the pause.
        if (!take_wakeup())
            return 0;
    }
    return allowance_.load() / 2;
}

void Outlet::rest(Clock &clock)
{
    qp_.adapter.count(RXE_SEND_PAUSES);
    resume_ = Deadline(clock, kMillisecond);
}

bool Outlet::take_wakeup()
{
    return paused_.load() && rxe_host_qp_queued(qp_.host) <= allowance_.load() / 2 &&
           paused_.exchange(false);
}

} // namespace rxe
