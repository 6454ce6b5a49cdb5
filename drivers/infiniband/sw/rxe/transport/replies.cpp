// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/replies.hpp>

namespace rxe {

Result<Replies::Storage> Replies::make_storage(u32 requests)
{
    return Storage::make(requests > kFew ? 1U << kxx::ceil_log2(requests) : 0, KXX_MAY_SLEEP);
}

void Replies::adopt(Storage &storage)
{
    if (storage.size() <= ring_.size())
        return;
    for (u64 number = oldest(); number < state_.count; number++)
        storage[number & (storage.size() - 1)] = at(number);
    storage_ = kxx::move(storage);
    ring_ = {storage_.data(), storage_.size()};
}

void Replies::clear()
{
    state_ = {};
    qp_.page_waits.give_up(PageWaits::kReplying);
    qp_.page_waits.give_up(PageWaits::kReplyingAgain);
}

bool Replies::must_wait(Kind kind) const
{
    if (kind != Kind::Read && state_.fresh_reads > 0)
        return true;
    const bool full = state_.count >= ring_.size() && at(state_.count).fresh;
    return has_own_response(kind) && full;
}

void Replies::answer(const Header &request, u32 msn, u64 original)
{
    const Kind kind = request.opcode.kind();
    const u32 length = kind == Kind::Read ? request.length : 0;
    const u32 packets = packets_for(length, qp_.attr.mtu);
    at(state_.count++) = {
        .kind = kind,
        .fresh = true,
        .psn = request.psn,
        .packets = packets,
        .msn = msn,
        .start = 0,
        .next = 0,
        .end = packets,
        .sent_until = congestion_.back_pressure.after(0),
        .source = {is_atomic(kind) ? original : request.address, length, request.key.value()},
    };
    state_.first_due = kxx::max(state_.first_due, oldest());
    state_.fresh_reads += kind == Kind::Read;
    // This answer acknowledges all that came before.
    state_.ack.due = false;
}

// An atomic is answered from memory. A READ is executed again, from where the duplicate says.
bool Replies::answer_again(const Header &request)
{
    const Kind kind = request.opcode.kind();
    for (u64 number = state_.count; number-- > oldest();) {
        Reply &reply = at(number);
        const u32 start = request.psn.since(reply.psn);
        if (reply.kind != kind || start >= reply.packets)
            continue;

        // The requester has timed out on an answer that still waits in this host.
        const BackPressure &queues = congestion_.back_pressure;
        if (queues.may_hold(reply.sent_until) && queues.has_stood_still())
            return true;
        if (kind == Kind::Read) {
            const u32 packets = packets_for(request.length, qp_.attr.mtu);
            const u32 rest = reply.packets - start;
            if (packets > rest || (packets < rest && reply.fresh) ||
                !(qp_.attr.access & RXE_ACCESS_REMOTE_READ))
                return false;
            congestion_.on_lost_response(start > 0);
            reply.source = {request.address, request.length, request.key.value()};
            reply.end = start + packets;
        }
        reply.start = reply.next = start;
        state_.has_put_off = false;
        state_.first_due = kxx::min(state_.first_due, number);
        return true;
    }
    return false;
}

bool Replies::send(Transmitter &out, Budget &budget)
{
    for (; state_.first_due < state_.count; state_.first_due++) {
        Reply &reply = at(state_.first_due);
        if (reply.next == reply.end)
            continue;
        // An older ACK goes first, or, if any answer is under way, not at all.
        if (state_.ack.due && state_.ack.psn.before(reply.psn)) {
            state_.ack.due = !any_under_way();
            send(state_.ack, out);
        }
        while (reply.next < reply.end)
            if (!send(reply, out, budget))
                return false;
        state_.fresh_reads -= kxx::exchange(reply.fresh, false) && reply.kind == Kind::Read;
    }
    send(state_.ack, out);
    send(state_.nak, out);
    return true;
}

// A duplicate can put an old answer in front of one that has begun.
bool Replies::any_under_way() const
{
    for (u64 number = state_.first_due; number < state_.count; number++)
        if (at(number).next > 0 && at(number).next < at(number).end)
            return true;
    return false;
}

Header Replies::header_for(u32 msn) const
{
    Header header;
    header.pkey = qp_.pkey();
    header.destination = Qpn(qp_.attr.dest_qpn);
    header.msn = msn;
    return header;
}

// Sends a slice. False if that has to wait.
bool Replies::send(Reply &reply, Transmitter &out, Budget &budget)
{
    const u32 mtu = qp_.attr.mtu;
    const u32 done = reply.next - reply.start;
    const u32 left = reply.end - reply.next;
    const u32 most = kxx::min(left, slice_packets(mtu));
    const u32 count =
        out.afford(budget, most, kxx::min(most * mtu, reply.source.length - done * mtu));
    if (count == 0)
        return false;

    const bool atomic = is_atomic(reply.kind);
    const Kind kind = atomic ? Kind::AtomicAcknowledge : Kind::ReadResponse;
    auto describe = [&](Header &header, u32 i) {
        const u32 packet = done + i;
        header.opcode = Opcode(Service::Rc, kind, position(packet, packet + 1, done + left));
        header.psn = reply.psn + (reply.next + i);
        header.payload = kxx::min(mtu, reply.source.length - packet * mtu);
    };

    Header header = header_for(reply.msn);
    header.operand = reply.source.address;
    Memory source(qp_.adapter.keys, qp_.claim(RXE_ACCESS_REMOTE_READ), {&reply.source, 1},
                  u64{done} * mtu);
    // The last packet of a long response has an AETH, as the first of the next has. So those two
    // can share a batch, which a shorter middle packet then ends.
    const auto later = u32(state_.count - state_.first_due - 1);
    const u32 followers = reply.packets == 1 ? later : 2 * kxx::min(later, 1U);
    const Transmitter::Sent sent = out.send(header, describe, source, count, left + followers);

    reply.next += sent.packets;
    if (sent.packets > 0) {
        reply.sent_until = out.position();
        state_.has_put_off = false;
    }
    if (!reply.fresh)
        qp_.adapter.count(RXE_RESENT_PKTS, sent.packets);
    if (!sent.fault)
        return sent.packets == count;

    const Miss miss = source.miss();
    const Psn step = reply.psn + reply.next;
    if (miss && qp_.page_waits.must_wait(qp_, role_of(reply), step.value(), miss.whole()))
        return put_off(reply, out);
    abandon(reply);
    return true;
}

// Returns whether the replies behind it may go on, as they do behind a duplicate, which may be old.
//
// The NAK names the READ and not the packet that is due. A requester that cannot take it within a
// response then ignores it, where Linux 6.1's would complete the READ with half its data.
bool Replies::put_off(Reply &reply, Transmitter &out)
{
    Acknowledgement nak{true, Syndrome(), reply.psn, reply.msn};
    if (!qp_.page_waits.is_overdue(qp_, role_of(reply), nak.syndrome))
        return false;
    if (!kxx::exchange(state_.has_put_off, reply.fresh)) {
        qp_.adapter.count(RXE_SEND_RNR_ERR);
        send(nak, out);
    }
    if (reply.fresh)
        return false;
    // Later duplicates will come again too, and would take this one's place in the wait.
    for (u64 number = state_.first_due; number < state_.count; number++)
        if (!at(number).fresh)
            at(number).next = at(number).end;
    return true;
}

// A duplicate may be old, and ask for memory that has rightly gone. Otherwise the QP fails, and
// its NAK is the last that it sends.
void Replies::abandon(Reply &reply)
{
    const u32 failed = kxx::exchange(reply.next, reply.end);
    if (!reply.fresh) {
        qp_.adapter.count(RXE_DROP_BAD_ACCESS);
        return;
    }
    const kxx::Locked locked(responder_);
    refuse(responder_.abort_read(), reply.psn + failed, reply.msn);
    state_.ack.due = false;
    for (u64 number = state_.first_due; number < state_.count; number++) {
        at(number).next = at(number).end;
        at(number).fresh = false;
    }
    state_.fresh_reads = 0;
}

void Replies::send(Acknowledgement &acknowledgement, Transmitter &out)
{
    if (!kxx::exchange(acknowledgement.due, false))
        return;
    Header header = header_for(acknowledgement.msn);
    header.opcode = Opcode(Service::Rc, Kind::Acknowledge, kOnly);
    header.psn = acknowledgement.psn;
    header.syndrome = acknowledgement.syndrome;
    out.send_acknowledgement(header);
}

} // namespace rxe
