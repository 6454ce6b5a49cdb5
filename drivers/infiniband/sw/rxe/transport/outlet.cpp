// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/outlet.hpp>

namespace rxe {

u32 Outlet::room(Clock &clock)
{
    expire(clock);
    if (resume_.is_set())
        return 0;

    if (Pause::is_due(qp_, allowance_.load())) {
        pause_.begin(qp_);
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

} // namespace rxe
