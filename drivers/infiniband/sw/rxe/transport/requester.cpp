// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/datagram_sender.hpp>
#include <transport/packet_sender.hpp>
#include <transport/request_faults.hpp>
#include <transport/requester.hpp>
#include <transport/slice_sender.hpp>

namespace rxe {

void Requester::run(bool timers_may_expire)
{
    if (qp_.can_send() && queue_.flush(turn_.budget))
        send(timers_may_expire);

    if (qp_.state() >= RXE_QPS_SQE) {
        Progress &progress = turn_.progress;
        progress.start_over(turn_.congestion.window, progress.psn(recovery_.sent()));
        qp_.page_waits.give_up(PageWaits::kSending);
        queue_.doom_all();
        queue_.flush(turn_.budget);
    }
}

void Requester::send(bool timers_may_expire)
{
    if (qp_.service == Service::Ud)
        send(DatagramSender(turn_), timers_may_expire);
    else if (turn_.path.takes_slices(recovery_.idle()))
        send(SliceSender(turn_), timers_may_expire);
    else
        send(PacketSender(turn_), timers_may_expire);

    if (qp_.state() == RXE_QPS_SQD && queue_.empty() && kxx::exchange(qp_.attr.draining, false) &&
        qp_.attr.notify_drained)
        qp_.raise_after_completions(RXE_EVENT_SQ_DRAINED);
}

template <typename Way>
void Requester::send(Way sender, bool timers_may_expire)
{
    if (recovery_.is_suspended())
        recovery_.resume(qp_.attr, turn_.clock);
    if (timers_may_expire && mind_timers() == Recovery::Expired::Probe)
        sender.probe();
    for (bool moving = true; moving && qp_.can_send();) {
        moving = step(sender);
        queue_.retire(recovery_.acked());
    }
    sender.end_turn();
}

// Returns whether it got any further.
template <typename Way>
bool Requester::step(Way &sender)
{
    const Recovery::Range allowed = sender.allowed();
    if (allowed.empty())
        return false;
    if (queue_.empty() || allowed.from == queue_.newest().end()) {
        if (!queue_.next() || !turn_.budget.take(0) || !begin_next())
            return false;
        if (queue_.may_have_next())
            begin_train(allowed);
        return true;
    }

    Wqe &wqe = queue_.holding(allowed.from);
    if (wqe.status)
        return false;
    if (wqe.is_withheld())
        return withhold(wqe, allowed);
    const bool is_resend = allowed.from < recovery_.sent();
    const Sender::Outcome outcome =
        wqe.is_executed ? sender.place_original(wqe) : sender.send(wqe, allowed);
    if (outcome == Sender::Outcome::Absent && is_resend)
        recovery_.suspend();
    if (outcome == Sender::Outcome::Unreadable)
        queue_.fail(wqe, RXE_WC_LOC_PROT_ERR);
    return outcome == Sender::Outcome::Moved;
}

// Plays the network that loses the request, or the peer that has no receive for it.
bool Requester::withhold(Wqe &wqe, Recovery::Range allowed)
{
    if (wqe.mishap == Mishap::Lost) {
        recovery_.on_sent(qp_.attr, {allowed.from, kxx::min(allowed.to, wqe.end())}, turn_.clock);
        return true;
    }
    if (recovery_.acked() < wqe.first)
        return false;
    if (wqe.mishap == Mishap::NotReady)
        wqe.mishap = Mishap::None;
    recovery_.on_sent(qp_.attr, {wqe.first, wqe.first + 1}, turn_.clock);
    Completer(qp_, queue_, turn_.progress, turn_.congestion)
        .on_nak(wqe.first, Syndrome::not_ready(qp_.attr.min_rnr_timer), turn_.clock);
    return false;
}

Recovery::Expired Requester::mind_timers()
{
    if (!recovery_.deadline().expire(turn_.clock))
        return Recovery::Expired::Nothing;
    const bool queued = turn_.congestion.back_pressure.may_hold_requests();
    const Recovery::Expired expired = recovery_.expire(qp_.attr, queued, turn_.clock);
    if (expired == Recovery::Expired::Timeout) {
        qp_.adapter.count(RXE_COMPLETER_RETRY_ERR);
    } else if (expired == Recovery::Expired::Retries) {
        qp_.adapter.count(RXE_RETRY_EXCEEDED_ERR);
        queue_.fail(queue_.holding(recovery_.acked()), RXE_WC_RETRY_EXC_ERR);
    }
    return expired;
}

// A fence waits for READs and atomics; on an invalidation, for all that might use the key again.
bool Requester::begin_next()
{
    Wqe &wqe = *queue_.next();
    const bool fenced = wqe.request.flags & RXE_SEND_FENCE;
    if (qp_.state() != RXE_QPS_RTS || (fenced && turn_.progress.unanswered > 0) ||
        (fenced && wqe.request.opcode == RXE_WR_LOCAL_INV && !queue_.empty()))
        return false;

    if (watches_requests(qp_) && wqe.status == RXE_WC_SUCCESS) {
        meet_send_faults(qp_, wqe);
        if (!qp_.can_send())
            return false;
    }
    // The lease on a payload's only SGE is the same check.
    const bool checks_itself =
        is_on_wire() && wqe.sge_count == 1 && wqe.carries_payload() && !wqe.is_withheld();
    if (wqe.status == RXE_WC_SUCCESS && !checks_itself)
        wqe.status = prepare(wqe);
    u32 packets = 0;
    if (wqe.status == RXE_WC_SUCCESS && wqe.kind != Kind::None)
        packets = qp_.service == Service::Ud ? 1 : packets_for(wqe.length, qp_.attr.mtu);
    queue_.begin(recovery_.sent(), packets);
    return true;
}

// The short requests behind a short one begin with it, as far as the window has room for them.
// Their keys are checked as they are read.
void Requester::begin_train(Recovery::Range allowed)
{
    if (!is_on_wire() || !queue_.newest().is_short() || watches_requests(qp_))
        return;
    const Sequence limit = kxx::min(allowed.to, allowed.from + kSlicePackets);
    for (Sequence packet = allowed.from + 1; packet < limit; packet++) {
        Wqe *wqe = queue_.next();
        if (!wqe || wqe->status || !wqe->carries_payload() || wqe->length > qp_.attr.mtu ||
            (wqe->request.flags & RXE_SEND_FENCE))
            return;
        queue_.begin(packet, 1);
    }
}

// Does what stays on this side; of the rest, checks the keys before the peer sees anything.
rxe_wc_status Requester::prepare(const Wqe &wqe)
{
    Keys &keys = qp_.adapter.keys;
    const rxe_abi_request &request = wqe.request;
    auto status = [](Result<> result) { return result ? RXE_WC_SUCCESS : RXE_WC_MW_BIND_ERR; };

    switch (request.opcode) {
    case RXE_WR_LOCAL_INV:
        return status(keys.invalidate(qp_.pd, qp_.qpn, Key(request.immediate), Keys::Asker::Local));
    case RXE_WR_BIND_MW:
        return status(keys.bind(qp_.pd, qp_.qpn, request));
    case RXE_WR_REG_MR:
        return status(keys.fast_register(qp_.pd, request));
    default:
        for (const Sge &sge : wqe.sges())
            if (sge.length > 0 && !keys.allows(qp_.claim(wqe.access()), sge))
                return RXE_WC_LOC_PROT_ERR;
        return RXE_WC_SUCCESS;
    }
}

} // namespace rxe
