// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/admission.hpp>
#include <transport/completer.hpp>

namespace rxe {
namespace {

constexpr rxe_wc_status status_of(Syndrome nak)
{
    switch (nak.type() == Syndrome::kNak ? nak.code() : -1) {
    case Syndrome::kInvalidRequest:
        return RXE_WC_REM_INV_REQ_ERR;
    case Syndrome::kRemoteAccess:
        return RXE_WC_REM_ACCESS_ERR;
    case Syndrome::kRemoteOperation:
        return RXE_WC_REM_OP_ERR;
    default:
        return RXE_WC_BAD_RESP_ERR;
    }
}

} // namespace

rxe_wc_status place_original(const SendQueue &queue, Wqe &wqe, u64 original, Miss &miss)
{
    Memory value({reinterpret_cast<u8 *>(&original), sizeof(original)});
    Memory to = queue.memory(wqe, 0);
    if (copy(to, value, sizeof(original)) == Fault::None)
        return RXE_WC_SUCCESS;
    miss = to.miss();
    return RXE_WC_LOC_PROT_ERR;
}

void Completer::run(Arrivals &arrivals, Budget &budget, Clock &clock)
{
    if (arrivals.empty())
        return;
    while (!arrivals.empty() && arrivals.front()->fits(budget)) {
        const Box<Arrival> arrival = arrivals.pop_front();
        for (Header header; arrival->front(header); arrival->pop())
            if (admit(qp_, header))
                on_response(header, *arrival, clock);
        queue_.retire(recovery_.acked());
    }
    if (arrivals.empty())
        recovery_.conclude(clock);
}

void Completer::on_response(const Header &header, Arrival &arrival, Clock &clock)
{
    if (header.opcode.is_cnp())
        return congestion_.on_cnp(recovery_.flight(), clock);

    const Sequence packet = packet_of(header);
    if (!qp_.can_send() || packet >= recovery_.sent()) {
        qp_.adapter.count(RXE_DROP_BAD_PSN);
        return;
    }

    if (header.opcode.has(kAeth) && header.syndrome.type() != Syndrome::kAck) {
        on_nak(packet, header.syndrome, clock);
    } else if (header.opcode.kind() == Kind::Acknowledge) {
        acknowledge_before(packet + 1, clock);
    } else if (acknowledge_before(packet, clock)) {
        on_answer(packet, header, arrival, clock);
    }
}

// The response of the oldest packet that is not yet acknowledged.
void Completer::on_answer(Sequence packet, const Header &header, Arrival &arrival, Clock &clock)
{
    Wqe &wqe = queue_.holding(packet);
    if (wqe.status)
        return queue_.fail(wqe, wqe.status);

    u32 packets = place_row(wqe, packet, header, arrival);
    if (packets == 0) {
        Miss miss;
        const rxe_wc_status status = place(wqe, packet, header, arrival.payload(), miss);
        if (miss) {
            qp_.adapter.count(RXE_DROP_NO_PAGE);
            return recovery_.on_no_room();
        }
        if (status != RXE_WC_SUCCESS)
            return queue_.fail(wqe, status);
        packets = 1;
    }
    arrival.pop(packets - 1);
    progress_.unanswered -= packet + packets == end_of_piece(wqe, packet);
    recovery_.on_acked(qp_.attr, packet + packets, clock);
}

// An RNR NAK for a READ whose response has begun concerns the rest of it.
Sequence Completer::packet_of(const Header &header) const
{
    const Sequence oldest = recovery_.acked();
    const Psn due = progress_.psn(oldest);
    if (header.opcode.has(kAeth) && header.syndrome.type() == Syndrome::kRnrNak && qp_.can_send() &&
        !recovery_.idle()) {
        const Wqe &wqe = queue_.holding(oldest);
        if (wqe.kind == Kind::Read && due.since(header.psn) <= oldest - wqe.first)
            return oldest;
    }
    return oldest + header.psn.since(due);
}

// Any response acknowledges the SENDs and WRITEs before it, but stands in for no other response.
bool Completer::acknowledge_before(Sequence end, Clock &clock)
{
    if (end == recovery_.acked())
        return true;
    recovery_.on_acked(qp_.attr, queue_.reach_of_ack(recovery_.acked(), end), clock);
    if (end == recovery_.acked())
        return true;
    qp_.adapter.count(RXE_DROP_BAD_PSN);
    recovery_.on_missing_response(end);
    return false;
}

void Completer::on_nak(Sequence packet, Syndrome nak, Clock &clock)
{
    const bool in_order = acknowledge_before(packet, clock);
    if (nak == Syndrome::kSequence) {
        qp_.adapter.count(RXE_RCVD_SEQ_ERR);
        if (in_order)
            recovery_.on_sequence_nak();
    } else if (nak.type() == Syndrome::kRnrNak) {
        qp_.adapter.count(RXE_RCVD_RNR_ERR);
        if (in_order && !recovery_.on_rnr_nak(qp_.attr, nak, clock)) {
            qp_.adapter.count(RXE_RETRY_RNR_EXCEEDED_ERR);
            queue_.fail(queue_.holding(packet), RXE_WC_RNR_RETRY_EXC_ERR);
        }
    } else {
        queue_.fail(queue_.holding(packet), status_of(nak));
    }
}

// A row goes only as far as nothing is amiss, and ends before the piece's last packet.
u32 Completer::place_row(Wqe &wqe, Sequence packet, const Header &header, Arrival &arrival)
{
    if (wqe.kind != Kind::Read || header.opcode.kind() != Kind::ReadResponse ||
        header.payload != qp_.attr.mtu)
        return 0;
    Memory to = queue_.memory(wqe, u32(packet - wqe.first) * qp_.attr.mtu);
    return arrival.place_row(header, u32(end_of_piece(wqe, packet) - 1 - packet), to);
}

// A READ that was asked for again may resume with any of the four opcodes.
rxe_wc_status Completer::place(Wqe &wqe, Sequence packet, const Header &header, Payload payload,
                               Miss &miss)
{
    const bool atomic = is_atomic(wqe.kind);
    if (!has_own_response(wqe.kind) ||
        header.opcode.kind() != (atomic ? Kind::AtomicAcknowledge : Kind::ReadResponse))
        return RXE_WC_BAD_RESP_ERR;
    if (atomic)
        return place_original(queue_, wqe, header.operand, miss);

    const u32 offset = u32(packet - wqe.first) * qp_.attr.mtu;
    const u32 bytes = wqe.kind == Kind::Read ? kxx::min<u32>(qp_.attr.mtu, wqe.length - offset) : 0;
    if (header.payload != bytes)
        return RXE_WC_BAD_RESP_ERR;
    Memory to = queue_.memory(wqe, offset);
    if (copy(to, payload, bytes) == Fault::None)
        return RXE_WC_SUCCESS;
    miss = to.miss();
    return RXE_WC_LOC_PROT_ERR;
}

} // namespace rxe
