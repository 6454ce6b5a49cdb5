// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/congestion.hpp>

namespace rxe {

u32 Congestion::room(bool responses, Clock &clock)
{
    const u32 room = back_pressure.room(clock);
    return is_paced(responses) ? kxx::min(room, pacer_.room(clock)) : room;
}

void Congestion::on_batch(const Batch::Departure &departure, bool had_room, Clock &clock)
{
    if (departure.result == RXE_SENT) {
        back_pressure.on_sent(departure.bytes, !departure.responses);
        if (had_room && is_paced(departure.responses))
            pacer_.on_sent(departure.bytes, clock);
    } else if (departure.result == RXE_SENT_CONGESTED) {
        back_pressure.halve();
        back_pressure.rest(clock);
    }
}

void Congestion::on_lost_response(bool had_some)
{
    if (had_some)
        back_pressure.halve();
    if (Clock clock; pacer_.is_pacing())
        pacer_.on_cnp(clock);
}

bool Congestion::on_marked(u32 packets, Clock &clock)
{
    constexpr u64 kBetweenCnps = 50 * kMicrosecond;

    qp_.adapter.count(RXE_NP_ECN_MARKED_ROCE_PACKETS, packets);
    if (qp_.service == Service::Ud || !qp_.can_receive() || clock.now() < next_cnp_)
        return false;
    next_cnp_ = clock.now() + kBetweenCnps;
    qp_.adapter.count(RXE_NP_CNP_SENT);
    return true;
}

// It does not say whether requests or responses were marked, but both took the same way.
void Congestion::on_cnp(CongestionWindow::Flight flight, Clock &clock)
{
    qp_.adapter.count(RXE_RP_CNP_HANDLED);
    window.on_cnp(flight);
    pacer_.on_cnp(clock);
}

void Congestion::expire(Clock &clock)
{
    back_pressure.expire(clock);
    pacer_.expire(clock);
}

} // namespace rxe
