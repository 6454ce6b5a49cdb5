// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/window.hpp>

namespace rxe {

u32 CongestionWindow::burst() const
{
    return is_congested() ? kxx::clamp(packets() / 8, 1U, kSlicePackets) : kSlicePackets;
}

void CongestionWindow::on_acked(u32 acked)
{
    u32 for_each = kScale / 2;
    if (has_shrunk()) {
        const u32 most = is_congested() && !marks_ ? kScale / 64 : kScale / 32;
        for_each = kxx::clamp(2 * kScale / packets(), kScale / 512, most);
        if (packets() >= kKeepsUpWithTcp)
            for_each = kxx::max(for_each, kTcpSegment / packets());
    }
    const u32 ceiling = kxx::max(2 * path_holds_, kLowestCeiling);
    if (scaled_ < ceiling)
        scaled_ = u32(kxx::min<u64>(scaled_ + u64{acked} * for_each, ceiling));
    drop_evidence(acked);
}

void CongestionWindow::on_round_trip(u32 nanoseconds, u32 longest, u64 delivered)
{
    least_round_trip_ = kxx::min(least_round_trip_, nanoseconds);
    has_varied_ |= longest >= least_round_trip_ * u64{3} / 2;
    const u32 queueing = nanoseconds - least_round_trip_;
    is_clear_ =
        has_varied_ && queueing <= kxx::max(longest - least_round_trip_, least_round_trip_) / 4;
    had_long_gap_ = false;

    const u64 path_holds = delivered * least_round_trip_ / kxx::max<u64>(nanoseconds, 1);
    path_holds_ = u32(kxx::min<u64>(path_holds, RXE_MAX_WINDOW / 2)) * kScale;
}

// Whether a sign of congestion is about packets that were sent since the last cut.
bool CongestionWindow::begins_round(Flight flight)
{
    if (flight.acked < round_end_ || flight.acked == flight.sent)
        return false;
    round_end_ = flight.sent;
    return true;
}

// Such a part of the window: 2 for a half.
void CongestionWindow::lose(u32 part, u32 least)
{
    marks_ = false;
    if (scaled_ > least)
        scaled_ = kxx::max(scaled_ - scaled_ / part, least);
}

void CongestionWindow::on_loss(Flight flight, bool peer_keeps)
{
    // Going back N resends the whole window, so there it is the smaller.
    const u32 batch = peer_keeps ? kSlicePackets : kSlicePackets / 2;
    // Such a peer reports only the first loss of a row. But a full queue soon loses another.
    constexpr u32 kClose = 4; // packets
    const bool is_close = !peer_keeps && has_shrunk() && flight.acked - round_end_ < kClose;
    if (!begins_round(flight)) {
        round_end_ = kxx::min(round_end_, flight.sent);
        return;
    }
    // Resends give no sample, so one that is out of date could otherwise stand for good.
    is_clear_ &= !had_long_gap_;
    if (is_close)
        add_evidence(kLossInARow);
    if (is_congested())
        lose(2);
    else
        lose(4, batch * kScale);
    drop_evidence(kLoneLoss);
}

void CongestionWindow::on_longer_gap(Flight flight, u32 packets)
{
    constexpr u32 kLongGap = 16;
    add_evidence(kLossInARow);
    const bool is_news = begins_round(flight) || packets >= kLongGap;
    had_long_gap_ |= packets >= kLongGap;
    if (is_news && !is_clear_)
        lose(2, has_varied_ ? kxx::max(path_holds_, kLeast) : kLeast);
}

void CongestionWindow::on_probe(Flight flight)
{
    if (is_congested()) {
        begins_round(flight);
        lose(2);
    }
}

void CongestionWindow::on_timeout(Flight flight)
{
    add_evidence(kLossInARow);
    round_end_ = flight.sent;
    lose(2);
    scaled_ = kxx::min(scaled_, kSlicePackets / 2 * kScale);
}

void CongestionWindow::on_cnp(Flight flight)
{
    add_evidence(kMostEvidence);
    if (begins_round(flight)) {
        lose(4);
        marks_ = true;
    }
}

} // namespace rxe
