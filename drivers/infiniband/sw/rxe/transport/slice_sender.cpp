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
    const Verdict verdict = turn_.local.send_slice(turn_.path.route(), header, packets, memory);
    if (verdict.outcome == Verdict::kUnreadable)
        return Outcome::Unreadable;

    if (verdict.outcome == Verdict::kExecuted && header.opcode.has(kAtomicEth)) {
        if (const rxe_wc_status status = place_original(queue_, wqe, verdict.original))
            queue_.fail(wqe, status);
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

// As with packets, it fails no request.
void SliceSender::probe()
{
    Wqe &wqe = queue_.holding(recovery_.acked());
    if (wqe.status || wqe.is_withheld())
        return;
    qp_.adapter.count(RXE_SENT_PROBES);
    send(wqe, {recovery_.acked(), recovery_.sent()});
}

} // namespace rxe
