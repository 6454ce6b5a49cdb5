// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/requester.hpp>
#include <transport/same_device.hpp>

namespace rxe {
namespace {

// In a request's Q_Key, this bit asks for the QP's own.
constexpr u32 kUseOwnQkey = 1U << 31;

} // namespace

void Requester::run(Turn turn, bool timers_may_expire)
{
    if (qp_.can_send() && queue_.flush(turn.budget))
        send(turn, timers_may_expire);

    if (qp_.state() >= RXE_QPS_SQE) {
        progress_ = {.first_psn = progress_.psn(recovery_.sent())};
        queue_.doom_all();
        queue_.flush(turn.budget);
    }
}

void Requester::send(Turn &turn, bool timers_may_expire)
{
    if (timers_may_expire)
        mind_timers(turn);
    for (bool moving = true; moving && qp_.can_send();) {
        moving = step(turn);
        queue_.retire(recovery_.acked());
    }

    if (qp_.state() == RXE_QPS_SQD && queue_.empty() && kxx::exchange(qp_.attr.draining, false) &&
        qp_.attr.notify_drained)
        qp_.raise(RXE_EVENT_SQ_DRAINED);
}

void Requester::mind_timers(Turn &turn)
{
    if (!recovery_.deadline().expire(turn.clock))
        return;
    switch (recovery_.expire(qp_.attr, turn.batch.outlet().may_hold_requests(), turn.clock)) {
    case Recovery::Expired::Nothing:
        break;
    case Recovery::Expired::Probe:
        if (probe(recovery_.acked(), turn) && recovery_.newest() > recovery_.acked() &&
            !qp_.route.same_device)
            probe(recovery_.newest(), turn);
        break;
    case Recovery::Expired::Timeout:
        qp_.adapter.count(RXE_COMPLETER_RETRY_ERR);
        break;
    case Recovery::Expired::Retries:
        qp_.adapter.count(RXE_RETRY_EXCEEDED_ERR);
        queue_.fail(queue_.holding(recovery_.acked()), RXE_WC_RETRY_EXC_ERR);
        break;
    }
}

// On a wire a READ is no probe: the peer would replay a whole response, and Linux's rxe would then
// refuse to go back before it.
//
// A probe fails no request. Its memory may rightly be gone: a peer that has executed the request
// can invalidate the key before its ACK arrives. Returns false if so.
bool Requester::probe(Sequence packet, Turn &turn)
{
    Work &work = queue_.holding(packet);
    if (work.status)
        return true;
    if (work.kind == Kind::Read && !qp_.route.same_device) {
        if (packet == recovery_.acked())
            recovery_.on_silent_read();
        return true;
    }

    qp_.adapter.count(RXE_SENT_PROBES);
    if (qp_.route.same_device)
        return send_on_device(work, {packet, recovery_.sent()}, turn) != Outcome::Unreadable;
    if (!send_packets(work, {packet, packet + 1}, 1, turn).fault)
        return true;
    ask_for_ack(turn);
    return false;
}

// With an empty WRITE that has the PSN of a packet that is acknowledged already. A responder
// executes no duplicate, and answers it with its latest ACK.
void Requester::ask_for_ack(Turn &turn)
{
    Header header;
    header.opcode = Opcode(Service::Rc, Kind::Write, kOnly);
    header.pkey = qp_.pkey();
    header.destination = Qpn(qp_.attr.dest_qpn);
    header.psn = progress_.psn(recovery_.acked()) - 1;
    header.ack_request = true;
    Memory nothing;
    turn.batch.send(
        qp_.route, header, [](Header &, u32) {}, nothing, 1, 1);
}

bool Requester::step(Turn &turn)
{
    const bool reliable = qp_.service == Service::Rc;
    const Range allowed = reliable ? recovery_.allowed() : Range{recovery_.sent(), ~Sequence{0}};
    // On one device a slice is answered at once, or else not at all.
    const bool unanswered =
        qp_.route.same_device && !recovery_.idle() && allowed.from >= recovery_.sent();
    if (allowed.empty() || unanswered)
        return false;
    if (queue_.empty() || allowed.from == queue_.newest().end())
        return queue_.next() && turn.budget.take(0) && begin_next();

    Work &work = queue_.holding(allowed.from);
    if (work.status)
        return false;
    if (qp_.service == Service::Ud)
        return send_datagram(work, turn);
    const Outcome outcome = qp_.route.same_device ? send_on_device(work, allowed, turn)
                                                  : send_on_wire(work, allowed, turn);
    if (outcome == Outcome::Unreadable)
        queue_.fail(work, RXE_WC_LOC_PROT_ERR);
    return outcome == Outcome::Moved;
}

// A fence waits for READs and atomics; on an invalidation, for all that might use the key again.
bool Requester::begin_next()
{
    Work &work = *queue_.next();
    const bool fenced = work.request.flags & RXE_SEND_FENCE;
    if (qp_.state() != RXE_QPS_RTS || (fenced && progress_.unanswered > 0) ||
        (fenced && work.request.opcode == RXE_WR_LOCAL_INV && !queue_.empty()))
        return false;

    if (work.status == RXE_WC_SUCCESS)
        work.status = prepare(work);
    u32 packets = 0;
    if (work.status == RXE_WC_SUCCESS && work.kind != Kind::None)
        packets = qp_.service == Service::Ud ? 1 : packets_for(work.length, qp_.attr.mtu);
    queue_.begin(recovery_.sent(), packets);
    return true;
}

// Does what stays on this side; of the rest, checks the keys before the peer sees anything.
rxe_wc_status Requester::prepare(const Work &work)
{
    Keys &keys = qp_.adapter.keys;
    const rxe_abi_request &request = work.request;
    auto status = [](Result<> result) { return result ? RXE_WC_SUCCESS : RXE_WC_MW_BIND_ERR; };

    switch (request.opcode) {
    case RXE_WR_LOCAL_INV:
        return status(keys.invalidate(qp_.pd, qp_.qpn, Key(request.immediate), Keys::Asker::Local));
    case RXE_WR_BIND_MW:
        return status(keys.bind(qp_.pd, qp_.qpn, request));
    case RXE_WR_REG_MR:
        return status(keys.fast_register(qp_.pd, request));
    default:
        for (const Sge &sge : work.sges())
            if (sge.length > 0 && !keys.allows(qp_.claim(work.access()), sge))
                return RXE_WC_LOC_PROT_ERR;
        return RXE_WC_SUCCESS;
    }
}

// What all the packets of a request have in common.
Header Requester::header_for(const Work &work) const
{
    const rxe_abi_request &request = work.request;
    Header header;
    header.pkey = qp_.pkey();
    header.destination = Qpn(qp_.attr.dest_qpn);
    header.immediate = request.immediate;

    if (qp_.service == Service::Ud) {
        header.destination = Qpn(request.ud.qpn);
        header.source = qp_.qpn;
        header.qkey = request.ud.qkey & kUseOwnQkey ? qp_.qkey() : request.ud.qkey;
        if (qp_.is_gsi)
            header.pkey = qp_.adapter.partitions.at(request.ud.pkey_index);
    } else if (is_atomic(work.kind)) {
        header.address = request.atomic.address;
        header.key = Key(request.atomic.key);
        header.operand =
            work.kind == Kind::FetchAdd ? request.atomic.compare_add : request.atomic.swap;
        header.compare = work.kind == Kind::FetchAdd ? 0 : request.atomic.compare_add;
    } else if (work.kind == Kind::Flush) {
        header.address = request.flush.address;
        header.key = Key(request.flush.key);
        header.length = work.flushed;
        header.placement = request.flush.placement;
        header.selectivity = request.flush.selectivity;
    } else {
        header.address = request.rdma.address;
        header.key = Key(request.rdma.key);
        header.length = work.length;
    }
    return header;
}

// Makes the header stand for the packets in `range`: one, a slice, or a READ's response.
void Requester::describe(Header &header, const Work &work, Range range) const
{
    const u32 mtu = qp_.service == Service::Ud ? work.length : qp_.attr.mtu;
    const u32 offset = u32(range.from - work.first) * mtu;
    const u32 bytes = kxx::min(u32(range.to - range.from) * mtu, work.length - offset);
    const u16 place = position(range.from - work.first, range.to - work.first, work.packets);

    header.psn = progress_.psn(range.from);
    if (work.kind == Kind::Read) {
        header.opcode = Opcode(qp_.service, work.kind, kOnly);
        header.address = work.request.rdma.address + offset;
        header.length = bytes;
        return;
    }
    header.opcode = Opcode(qp_.service, work.kind, place | work.traits);
    header.payload = header.opcode.has(kPayload) ? bytes : 0;
    header.solicited = (work.request.flags & RXE_SEND_SOLICITED) && (place & kLast) &&
                       (work.kind == Kind::Send || work.traits);
}

// The last packet of each call asks for an ACK, so a window never fills without one on its way.
Batch::Sent Requester::send_packets(Work &work, Range range, u32 expected, Turn &turn)
{
    const bool read = work.kind == Kind::Read;
    const u32 count = read ? 1 : u32(range.to - range.from);
    auto describe_packet = [&](Header &header, u32 i) {
        describe(header, work, read ? range : Range{range.from + i, range.from + i + 1});
        header.ack_request = qp_.service == Service::Rc && i + 1 == count;
    };

    Header header = header_for(work);
    Memory payload = queue_.memory(work, u32(range.from - work.first) * qp_.attr.mtu);
    return turn.batch.send(qp_.route, header, describe_packet, payload, count, expected);
}

Requester::Outcome Requester::send_on_wire(Work &work, Range allowed, Turn &turn)
{
    const bool is_new = allowed.from == recovery_.sent();
    if (has_own_response(work.kind)) {
        const Range piece{allowed.from, end_of_piece(work, allowed.from)};
        if (is_new && progress_.unanswered >= kxx::max<u32>(qp_.attr.max_rd_atomic, 1))
            return Outcome::Stopped;
        if (!turn.budget.take(0) || !send_packets(work, piece, 1 + queue_.waiting(), turn).packets)
            return Outcome::Stopped;
        progress_.unanswered += is_new;
        mark_sent(piece, 1, turn);
        return Outcome::Moved;
    }

    const u32 mtu = qp_.attr.mtu;
    const u32 left = u32(work.end() - allowed.from);
    const u32 wanted = kxx::min(left, slice_packets(mtu));
    const auto room = u32(kxx::min<u64>(left, allowed.to - allowed.from));
    // A window that opens by a few packets at a time is worth waiting for.
    if (is_new && room < kxx::min(wanted, recovery_.window() / 2))
        return Outcome::Stopped;
    const u32 count = kxx::min(wanted, room);
    if (!turn.budget.take(kxx::min(count * mtu, work.length), count))
        return Outcome::Stopped;

    const u32 expected = work.packets == 1 ? 1 + queue_.waiting() : room;
    const Batch::Sent sent =
        send_packets(work, {allowed.from, allowed.from + count}, expected, turn);
    if (sent.packets > 0)
        mark_sent({allowed.from, allowed.from + sent.packets}, sent.packets, turn);
    // Going back N passes requests that the peer may have executed, and whose keys may rightly be
    // gone. If it lacks one, that becomes the oldest, and fails then.
    if (sent.fault && !is_new && work.first > recovery_.acked()) {
        recovery_.on_sent(qp_.attr, {allowed.from, allowed.from + count}, turn.clock);
        return Outcome::Moved;
    }
    if (sent.fault)
        return Outcome::Unreadable;
    return sent.packets == count ? Outcome::Moved : Outcome::Stopped;
}

Requester::Outcome Requester::send_on_device(Work &work, Range allowed, Turn &turn)
{
    const u32 mtu = qp_.attr.mtu;
    const bool is_new = allowed.from == recovery_.sent();
    const Range slice{allowed.from, kxx::min(is_new ? work.end() : kxx::min(work.end(), allowed.to),
                                             allowed.from + kSliceBytes / mtu)};
    const auto packets = u32(slice.to - slice.from);
    if (!turn.budget.take(kxx::min(packets * mtu, work.length)))
        return Outcome::Stopped;

    Header header = header_for(work);
    describe(header, work, slice);
    Memory memory = queue_.memory(work, u32(slice.from - work.first) * mtu);
    const Verdict verdict = deliver_slice(device_, qp_.route, header, packets, memory);
    if (verdict.outcome == Verdict::Unreadable)
        return Outcome::Unreadable;

    if (verdict.outcome == Verdict::Executed && header.opcode.has(kAtomicEth)) {
        if (const rxe_wc_status status = place_original(queue_, work, verdict.original))
            queue_.fail(work, status);
    }
    if (qp_.service != Service::Rc || (verdict.outcome == Verdict::Executed && recovery_.idle())) {
        recovery_.skip_to(slice.to);
        return Outcome::Moved;
    }

    // As on a wire, what draws no answer is tried again until the retries run out.
    recovery_.on_sent(qp_.attr, slice, turn.clock);
    if (verdict.outcome == Verdict::Executed) {
        recovery_.on_acked(qp_.attr, slice.to, turn.clock);
        recovery_.conclude();
    } else if (verdict.outcome == Verdict::Refused) {
        completer_.on_nak(slice.from, verdict.nak, turn.clock);
    }
    return verdict.outcome == Verdict::Executed ? Outcome::Moved : Outcome::Stopped;
}

bool Requester::send_datagram(Work &work, Turn &turn)
{
    const AddressHandle *ah = qp_.adapter.address_handles.find(work.request.ud.ah_number);
    if (!ah || ah->pd != &qp_.pd) {
        queue_.fail(work, RXE_WC_LOC_QP_OP_ERR);
        return false;
    }
    // The specification has this complete without error, and without a packet.
    if (work.length > qp_.adapter.mtu.load()) {
        qp_.adapter.count(RXE_DROP_OVERSIZE_SEND);
        recovery_.skip_to(work.end());
        return true;
    }
    if (!turn.budget.take(work.length))
        return false;

    const Route &route = ah->route;
    const bool multicast = route.envelope.destination().is_multicast();
    Header header = header_for(work);
    describe(header, work, {work.first, work.end()});

    bool fault = false;
    if (!route.same_device) {
        Memory payload = queue_.memory(work, 0);
        const Batch::Sent sent = turn.batch.send(
            route, header, [](Header &, u32) {}, payload, 1, 1 + queue_.waiting());
        if (sent.packets == 0 && !sent.fault)
            return false;
        fault = sent.fault;
    }
    if (!fault && (route.same_device || multicast))
        fault = !deliver_datagram(device_, route, header, queue_, work);

    if (fault)
        queue_.fail(work, RXE_WC_LOC_PROT_ERR);
    recovery_.skip_to(work.end());
    return true;
}

void Requester::mark_sent(Range range, u32 packets, Turn &turn)
{
    if (qp_.service != Service::Rc) {
        recovery_.skip_to(range.to);
        return;
    }
    if (range.from < recovery_.sent())
        qp_.adapter.count(RXE_RESENT_PKTS, packets);
    recovery_.on_sent(qp_.attr, range, turn.clock);
}

} // namespace rxe
