// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/sequencer.hpp>

namespace rxe {
namespace {

constexpr u32 kMostSteps = 64; // to find a packet's place among the kept ones
constexpr u32 kReplayEvidence = 4;
constexpr u8 kReplaysToGiveUp = 3;
constexpr u8 kAckRepeats = 3;
constexpr u64 kRepeatAfter[kAckRepeats] = {4 * kMillisecond, 16 * kMillisecond, 64 * kMillisecond};
// For a UC packet that was overtaken: as long as the CPU that has it may be kept from running.
constexpr u64 kLongestOvertaking = 16 * kMillisecond;

} // namespace

bool Sequencer::run(Arrivals &arrivals, Budget &budget, Clock &clock)
{
    const bool idle = arrivals.empty();
    Fed fed = Fed::All;
    while ((!arrivals.empty() || give_up_gap(arrivals, clock)) && arrivals.front()->fits(budget)) {
        const kxx::Locked locked(responder_);
        fed = feed(*arrivals.front());
        if (fed == Fed::Absent)
            on_absent(arrivals);
        if (fed == Fed::Blocked || fed == Fed::Absent)
            break;
        Box<Arrival> finished = arrivals.pop_front();
        if (fed == Fed::Early)
            on_early(kxx::move(finished), arrivals, clock);
        if (!kept_.empty() && !responder_.expected().before(kept_.front()->psn))
            arrivals.insert_after(nullptr, kept_.pop_front());
    }

    if (qp_.service != Service::Rc)
        return false;
    repeat_ack(idle, clock);
    // An answer now would tell the requester that kept packets are missing.
    if (!arrivals.empty() && arrivals.front()->was_kept && fed != Fed::Absent)
        qp_.adapter.count(RXE_ACK_DEFERRED);
    else
        conclude();
    return fed == Fed::Blocked;
}

Sequencer::Fed Sequencer::feed(Arrival &arrival)
{
    for (Header header; arrival.front(header); arrival.pop()) {
        const bool due = header.psn == responder_.expected();
        if (due && replies_.must_wait(header.opcode.kind())) {
            if (!replies_.has_put_off())
                return Fed::Blocked;
            // The requester will go back, and its READ must not queue behind this.
            qp_.adapter.count(RXE_DROP_NO_PAGE);
            on_refused();
            continue;
        }

        Request request{header, arrival.origin(), arrival.payload()};
        request.can_wait = true;
        request.arrival = &arrival;
        const Verdict verdict = responder_.receive(request);
        if (verdict.outcome == Verdict::kAbsent)
            return Fed::Absent;
        state_.lacks_page = false;
        switch (verdict.outcome) {
        case Verdict::kExecuted:
            arrival.pop(request.packets - 1);
            if (arrival.packets_left() > 1)
                request.packets += responder_.receive_train(header, arrival);
            state_.saved += arrival.was_kept ? request.packets : 0;
            header.psn = header.psn + (request.packets - 1);
            on_executed(header, verdict);
            break;
        case Verdict::kRefused:
            replies_.refuse(verdict.nak, header.psn, responder_.msn());
            on_refused();
            break;
        case Verdict::kDuplicate:
            if (!arrival.was_kept)
                on_duplicate(header);
            break;
        case Verdict::kEarly:
            arrival.psn = header.psn;
            return Fed::Early;
        default:
            break;
        }
    }
    return Fed::All;
}

void Sequencer::on_executed(const Header &header, const Verdict &verdict)
{
    if (qp_.service != Service::Rc)
        return;

    state_.early = state_.refused = state_.not_ready = false;
    replies_.withdraw_refusal();
    if (has_own_response(header.opcode.kind())) {
        replies_.answer(header, responder_.msn(), verdict.original);
        state_.ack_wanted = false;
        state_.repeats = 0;
        state_.read_since |= header.opcode.kind() == Kind::Read && header.length > qp_.attr.mtu;
    } else {
        state_.can_ack = true;
        state_.read_since = false;
        state_.ack_wanted |= header.ack_request;
        state_.acked = header.psn;
        state_.acked_msn = responder_.msn();
    }
}

void Sequencer::on_refused()
{
    state_.refused = state_.not_ready = true;
    drop_kept();
}

// On RC the wait is short, and an ACK of what came before keeps a row of them from adding up to a
// timeout. Elsewhere it has no end, so the newest packets make room.
void Sequencer::on_absent(Arrivals &arrivals)
{
    const bool is_new = !kxx::exchange(state_.lacks_page, true);
    if (qp_.service == Service::Rc) {
        state_.ack_wanted |= is_new && state_.acked + 1 == responder_.expected();
        return;
    }
    while (!backlog_.can_wait_for_pages() && arrivals.back() != arrivals.front())
        qp_.adapter.count(RXE_DROP_NO_PAGE, arrivals.remove(*arrivals.back())->packets_left());
}

// The ACK of a duplicate never names a READ or an atomic, whose own response may be what was lost.
void Sequencer::on_duplicate(const Header &header)
{
    qp_.adapter.count(RXE_DUPLICATE_REQUEST);
    state_.duplicates++;
    if (has_own_response(header.opcode.kind())) {
        if (!replies_.answer_again(header))
            qp_.adapter.count(RXE_DROP_BAD_PSN);
        else if (state_.acked.before(header.psn))
            state_.repeats = 0;
    } else if (header.ack_request || header.opcode.has(kLast)) {
        state_.ack_wanted |= !state_.read_since;
        if (state_.read_since || (state_.saved > 0 && state_.acked + 1 == responder_.expected()))
            state_.repeats = kAckRepeats;
    }
}

void Sequencer::on_early(Box<Arrival> arrival, Arrivals &arrivals, Clock &clock)
{
    const bool reliable = qp_.service == Service::Rc;
    if (!arrival->was_kept && !arrival->until.is_set())
        qp_.adapter.count(RXE_OUT_OF_SEQ_REQUEST, arrival->packets_left());
    if (reliable && !kxx::exchange(state_.early, true) && kept_.empty() && !arrival->was_kept)
        judge_peer();
    if (!reliable && !arrival->until.is_set())
        arrival->until = Deadline(clock, kLongestOvertaking);

    const Kept kept = reliable || spares_receives(*arrival) ? keep(arrival) : Kept::NoRoom;
    if (kept == Kept::NoRoom && !reliable) {
        const bool is_first = kept_.empty() || arrival->psn.before(kept_.front()->psn);
        responder_.skip_to(is_first ? arrival->psn : kept_.front()->psn);
        arrivals.insert_after(nullptr, kxx::move(arrival));
    } else if (kept != Kept::Now) {
        qp_.adapter.count(RXE_DROP_BAD_PSN, arrival->packets_left());
    }
}

// Half of them stay for what arrives while the program catches up.
bool Sequencer::spares_receives(Arrival &arrival)
{
    if (arrival.was_kept)
        return true;
    state_.receives = (kept_.empty() ? 0 : state_.receives) + arrival.receives_needed();
    return state_.receives <= kxx::max(responder_.receives() / 2, 1U);
}

// Takes the arrival only if it returns Now.
Sequencer::Kept Sequencer::keep(Box<Arrival> &arrival)
{
    Arrival *before = kept_.back();
    u32 steps = 0;
    for (; before && arrival->psn.before(before->psn) && steps < kMostSteps; steps++)
        before = Arrivals::previous(*before);
    // What is far from the back is nearly always a resend for the front.
    if (steps == kMostSteps && arrival->psn.before(kept_.front()->psn)) {
        before = nullptr;
        steps = 0;
    }

    if (before &&
        arrival->psn.since(before->psn) + arrival->packets_left() <= before->packets_left())
        return Kept::Already;
    if (steps == kMostSteps || state_.not_ready || state_.replays == kReplaysToGiveUp ||
        arrival->psn.since(responder_.expected()) > RXE_MAX_KEPT_REACH || !backlog_.is_light())
        return Kept::NoRoom;
    arrival->keep();
    kept_.insert_after(before, kxx::move(arrival));
    return Kept::Now;
}

// On UC, once the first kept packets have waited long enough, they are next.
bool Sequencer::give_up_gap(Arrivals &arrivals, Clock &clock)
{
    if (!kept_until().expire(clock))
        return false;
    const kxx::Locked locked(responder_);
    responder_.skip_to(kept_.front()->psn);
    arrivals.push_back(kept_.pop_front());
    return true;
}

void Sequencer::drop_kept()
{
    drop_all(kept_, qp_.adapter, RXE_DROP_BAD_PSN);
}

// A new gap has opened: did keeping packets save the requester anything at the last one?
void Sequencer::judge_peer()
{
    if (state_.saved >= kReplayEvidence && state_.replays < kReplaysToGiveUp)
        state_.replays = state_.duplicates >= state_.saved ? state_.replays + 1 : 0;
    state_.saved = state_.duplicates = 0;
}

// Linux's rxe heeds no second NAK until it has had an ACK, so the ACK is due as well.
void Sequencer::conclude()
{
    if (kxx::exchange(state_.ack_wanted, false) && state_.can_ack)
        replies_.acknowledge(state_.acked, state_.acked_msn);

    if ((state_.early || !kept_.empty()) && !state_.refused && !state_.lacks_page &&
        qp_.can_receive()) {
        const kxx::Locked locked(responder_);
        replies_.refuse(Syndrome::kSequence, responder_.expected(), responder_.msn());
        state_.refused = true;
    }
}

void Sequencer::repeat_ack(bool idle, Clock &clock)
{
    if (idle && state_.repeat.expire(clock) && state_.repeats > 0) {
        state_.repeats--;
        state_.ack_wanted = true;
    }
    if (state_.repeats == 0)
        state_.repeat = {};
    else if (!idle || !state_.repeat.is_set())
        state_.repeat = Deadline(clock, kRepeatAfter[kAckRepeats - state_.repeats]);
}

void Sequencer::reset()
{
    drop_kept();
    state_ = {};
}

} // namespace rxe
