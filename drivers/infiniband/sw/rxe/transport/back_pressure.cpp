// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/back_pressure.hpp>

namespace rxe {

u32 BackPressure::room(Clock &clock)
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

void BackPressure::on_sent(u32 bytes, bool requests)
{
    allowance_.store(kxx::min(allowance_.load() + bytes / 64, kMost));
    sent_ = after(bytes);
    if (requests)
        requests_end_ = sent_;
}

bool BackPressure::may_hold(Position end) const
{
    return rxe_host_qp_queued(qp_.host) > sent_ - end;
}

bool BackPressure::has_stood_still() const
{
    constexpr u32 kMilliseconds = 12; // more than a tick
    return rxe_host_coarse_milliseconds() - last_departure_.load() >= kMilliseconds;
}

void BackPressure::rest(Clock &clock)
{
    qp_.adapter.count(RXE_SEND_PAUSES);
    resume_ = Deadline(clock, kMillisecond);
}

} // namespace rxe
