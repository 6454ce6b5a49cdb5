// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/slice_sender.hpp>

namespace rxe {

// Nothing new goes after a slice that has had no answer.
Sender::Range SliceSender::allowed() const
{
    const Range range = Sender::allowed();
    return !recovery_.idle() && range.from >= recovery_.sent() ? Range() : range;
}

Sender::Outcome SliceSender::send(Wqe &wqe, Range allowed)
{
    const u32 mtu = qp_.attr.mtu;
    const bool is_new = allowed.from == recovery_.sent();
    const Range slice{allowed.from, kxx::min(is_new ? wqe.end() : kxx::min(wqe.end(), allowed.to),
                                             allowed.from + kSliceBytes / mtu)};
    const auto packets = u32(slice.to - slice.from);
    if (!turn_.budget.take(kxx::min(packets * mtu, wqe.length)))
        return Outcome::Stopped;

    Header header = header_for(wqe);
    describe(header, wqe, slice);
    Memory memory = memory_from(wqe, slice.from);
    const Verdict verdict =
        turn_.local.send_slice(qp_, turn_.path.route(), header, packets, memory);
    if (verdict.outcome == Verdict::kUnreadable)
        return unreachable(wqe, slice.from, memory.miss());
    if (verdict.outcome == Verdict::kAbsent && waits_for_peer())
        return Outcome::Absent;

    if (verdict.outcome == Verdict::kExecuted && header.opcode.has(kAtomicEth)) {
        wqe.is_executed = true;
        wqe.request.atomic.swap = verdict.original;
        return place_original(wqe);
    }
    if (qp_.service != Service::Rc || (verdict.outcome == Verdict::kExecuted && recovery_.idle())) {
        recovery_.skip_to(slice.to);
        return Outcome::Moved;
    }

    // As with packets, what draws no answer is tried again until the retries run out.
    recovery_.on_sent(qp_.attr, slice, turn_.clock);
    if (verdict.outcome == Verdict::kExecuted) {
        recovery_.on_acked(qp_.attr, slice.to, turn_.clock);
        recovery_.conclude(turn_.clock);
    } else if (verdict.outcome == Verdict::kRefused) {
        Completer(qp_, queue_, progress_, turn_.congestion)
            .on_nak(slice.from, verdict.nak, turn_.clock);
    }
    return verdict.outcome == Verdict::kExecuted ? Outcome::Moved : Outcome::Stopped;
}

// For a page of the peer's. Nothing tells if the peer goes meanwhile, so it looks now and then. On
// UC it loses the slice in the end, as it would on a wire.
bool SliceSender::waits_for_peer()
{
    constexpr u64 kLookEvery = 64 * kMillisecond;
    constexpr u64 kUnreliablePatience = 1000 * kMillisecond;

    if (qp_.service == Service::Rc) {
        qp_.page_waits.look_again_in(kLookEvery);
        return true;
    }
    if (!qp_.page_waits.has_waited(PageWaits::kSending, kUnreliablePatience))
        return true;
    qp_.adapter.count(RXE_DROP_NO_PAGE);
    return false;
}

// As with packets, it fails no request.
void SliceSender::probe()
{
    Wqe &wqe = queue_.holding(recovery_.acked());
    if (wqe.status || wqe.is_withheld() || wqe.is_executed)
        return;
    qp_.adapter.count(RXE_SENT_PROBES);
    // The rest is for a turn that can wait.
    if (send(wqe, {recovery_.acked(), recovery_.sent()}) == Outcome::Absent)
        recovery_.on_no_room();
}

} // namespace rxe
