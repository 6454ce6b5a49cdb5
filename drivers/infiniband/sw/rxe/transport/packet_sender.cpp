// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/packet_sender.hpp>
#include <transport/train.hpp>

namespace rxe {

Sender::Outcome PacketSender::send(Wqe &wqe, Range allowed)
{
    if (has_own_response(wqe.kind))
        return ask(wqe, allowed.from);
    const bool leads_train =
        wqe.is_short() && allowed.from == recovery_.sent() && &wqe != &queue_.newest();
    return leads_train && send_train(allowed) ? Outcome::Moved : send_payload(wqe, allowed);
}

// A train goes only as far as nothing is amiss. Whatever stops it, that request then meets on its
// own. Returns whether any has gone.
bool PacketSender::send_train(Range allowed)
{
    Train train(qp_, queue_, allowed.from);
    const auto room =
        u32(kxx::min<u64>(allowed.to - allowed.from, turn_.congestion.window.burst()));
    const u32 count = train.length(room, turn_.budget);
    if (count == 0)
        return false;

    auto describe_packet = [&](Header &header, u32 i) { describe_short(header, train.at(i)); };
    Header header = header_for(train.at(0));
    const Range all{allowed.from, allowed.from + count};
    const bool spared =
        recovery_.spares_ack(all) && all.to == queue_.newest().end() && is_ready(all.to);
    header.ack_request = qp_.service == Service::Rc && !spared;
    const u32 expected = u32(queue_.newest().end() - allowed.from) + queue_.waiting();
    const u32 sent = turn_.out.send(header, describe_packet, train, count, expected).packets;
    if (sent == 0)
        return false;
    turn_.budget.take(train.bytes_read(), sent);
    mark_sent({all.from, all.from + sent}, sent, spared ? Ack::Spared : Ack::Asked);
    return true;
}

// One packet, which stands for all of its response.
Sender::Outcome PacketSender::ask(Wqe &wqe, Sequence from)
{
    const bool is_new = from == recovery_.sent();
    const Range piece{from, end_of_piece(wqe, from)};
    if (is_new && progress_.unanswered >= kxx::max<u32>(qp_.attr.max_rd_atomic, 1))
        return Outcome::Stopped;
    // As a full window opens, its requests are worth gathering into one batch.
    if (is_new && !kxx::exchange(has_asked_, true) && recovery_.can_gather())
        return Outcome::Stopped;
    if (const Miss miss = room_missing(wqe, piece))
        return unreachable(wqe, from, miss);
    if (!turn_.budget.take(0) || !send_packets(wqe, piece, 1 + queue_.waiting()).packets)
        return Outcome::Stopped;
    progress_.unanswered += is_new;
    mark_sent(piece, 1);
    return Outcome::Moved;
}

// For the piece's response.
Miss PacketSender::room_missing(Wqe &wqe, Range piece) const
{
    const u32 mtu = qp_.attr.mtu;
    const u32 left = wqe.length - u32(piece.from - wqe.first) * mtu;
    const u32 start =
        qp_.page_waits.bytes_to_begin(PageWaits::kSending, progress_.psn(piece.from).value(), mtu);
    const u32 bytes = kxx::min(start, u32(piece.to - piece.from) * mtu);
    return memory_from(wqe, piece.from).first_miss(kxx::min(left, bytes));
}

Sender::Outcome PacketSender::send_payload(Wqe &wqe, Range allowed)
{
    const bool is_new = allowed.from == recovery_.sent();
    const u32 mtu = qp_.attr.mtu;
    const u32 left = u32(wqe.end() - allowed.from);
    const u32 wanted =
        kxx::min(kxx::min(left, slice_packets(mtu)), turn_.congestion.window.burst());
    const auto room = u32(kxx::min<u64>(left, allowed.to - allowed.from));
    // A window that opens by a few packets at a time is worth waiting for.
    if (is_new && room < kxx::min(wanted, recovery_.window() / 2))
        return Outcome::Stopped;
    const u32 most = kxx::min(wanted, room);
    const u32 count = turn_.out.afford(turn_.budget, most, kxx::min(most * mtu, wqe.length));
    if (count == 0)
        return Outcome::Stopped;

    // The next requests are likely to be like this one. They can share a batch if all its packets
    // are of one size, which a long WRITE's are not.
    const bool is_even = wqe.kind == Kind::Send && !wqe.traits && wqe.length % mtu == 0;
    const bool others_fit = wqe.packets == 1 || (is_even && room == left);
    const u32 expected =
        room + (others_fit ? kxx::min(queue_.waiting(), kSlicePackets) * count : 0);
    const Range slice{allowed.from, allowed.from + count};
    const bool spared = count > 1 && recovery_.spares_ack(slice) && is_ready(slice.to);
    const Ack ack = spared ? Ack::Spared : Ack::Asked;
    Memory payload = memory_from(wqe, slice.from);
    const Transmitter::Sent sent = send_packets(wqe, slice, payload, expected, ack);
    if (sent.packets > 0)
        mark_sent({allowed.from, allowed.from + sent.packets}, sent.packets,
                  sent.packets == count ? ack : Ack::Spared);
    // Earlier requests have counted on this one to ask for their ACK.
    if (sent.fault && recovery_.acked() < wqe.first && recovery_.is_unasked())
        ask_for_ack();
    if (sent.fault &&
        unreachable(wqe, slice.from + sent.packets, payload.miss()) == Outcome::Absent)
        return Outcome::Absent;
    // Going back N passes requests that the peer may have executed, and whose keys may rightly be
    // gone. If it lacks one, that becomes the oldest, and fails then.
    if (sent.fault && !is_new && wqe.first > recovery_.acked()) {
        recovery_.on_sent(qp_.attr, slice, turn_.clock);
        return Outcome::Moved;
    }
    if (sent.fault)
        return Outcome::Unreadable;
    return sent.packets == count ? Outcome::Moved : Outcome::Stopped;
}

// Whether a new packet is payload that can go with no wait for an ACK.
bool PacketSender::is_ready(Sequence packet)
{
    if (packet < queue_.newest().end()) {
        const Wqe &wqe = queue_.holding(packet);
        return !wqe.status && !wqe.is_withheld();
    }
    const Wqe *next = qp_.state() == RXE_QPS_RTS ? queue_.next() : nullptr;
    return next && !next->status && next->carries_payload() &&
           !(next->request.flags & RXE_SEND_FENCE);
}

// The newest packets may have left it to later ones to ask for their ACK. Those may since have
// failed, or been held back by SQD.
void PacketSender::end_turn()
{
    if (recovery_.is_unasked() && qp_.can_send() && !is_ready(recovery_.sent()))
        ask_for_ack();
}

void PacketSender::probe()
{
    if (probe(recovery_.acked()) && recovery_.newest() > recovery_.acked())
        probe(recovery_.newest());
}

// A READ is no probe: the peer would replay a whole response, and Linux's rxe would then refuse to
// go back before it.
//
// A probe fails no request. Its memory may rightly be gone: a peer that has executed the request
// can invalidate the key before its ACK arrives. Returns false if so.
bool PacketSender::probe(Sequence packet)
{
    Wqe &wqe = queue_.holding(packet);
    if (wqe.status || wqe.is_withheld())
        return true;
    if (wqe.kind == Kind::Read) {
        if (packet == recovery_.acked())
            recovery_.on_silent_read();
        return true;
    }

    qp_.adapter.count(RXE_SENT_PROBES);
    if (!send_packets(wqe, {packet, packet + 1}, 1).fault)
        return true;
    ask_for_ack();
    return false;
}

// With an empty WRITE that has the PSN of a packet that is acknowledged already. A responder
// executes no duplicate, and answers it with its latest ACK.
void PacketSender::ask_for_ack()
{
    Header header;
    header.opcode = Opcode(Service::Rc, Kind::Write, kOnly);
    header.pkey = qp_.pkey();
    header.destination = Qpn(qp_.attr.dest_qpn);
    header.psn = progress_.psn(recovery_.acked()) - 1;
    header.ack_request = true;
    Memory nothing;
    if (turn_.out.send(header, Transmitter::as_it_is, nothing, 1, 1).packets)
        recovery_.on_asked();
}

Transmitter::Sent PacketSender::send_packets(Wqe &wqe, Range range, u32 expected)
{
    Memory payload = memory_from(wqe, range.from);
    return send_packets(wqe, range, payload, expected, Ack::Asked);
}

Transmitter::Sent PacketSender::send_packets(Wqe &wqe, Range range, Memory &payload, u32 expected,
                                             Ack ack)
{
    const bool read = wqe.kind == Kind::Read;
    const u32 count = read ? 1 : u32(range.to - range.from);
    auto describe_packet = [&](Header &header, u32 i) {
        describe(header, wqe, read ? range : Range{range.from + i, range.from + i + 1});
        header.ack_request = qp_.service == Service::Rc && i + 1 == count && ack == Ack::Asked;
    };

    Header header = header_for(wqe);
    return turn_.out.send(header, describe_packet, payload, count, expected);
}

void PacketSender::mark_sent(Range range, u32 packets, Ack ack)
{
    if (qp_.service != Service::Rc) {
        recovery_.skip_to(range.to);
        return;
    }
    if (range.from < recovery_.sent())
        qp_.adapter.count(RXE_RESENT_PKTS, packets);
    recovery_.on_sent(qp_.attr, range, turn_.clock, ack);
}

} // namespace rxe
