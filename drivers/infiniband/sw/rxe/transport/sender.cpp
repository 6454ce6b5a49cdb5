// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/sender.hpp>

namespace rxe {
namespace {

// In a request's Q_Key, this bit asks for the QP's own.
constexpr u32 kUseOwnQkey = 1U << 31;

void set_target(Header &header, const Wqe &wqe)
{
    header.address = wqe.request.rdma.address;
    header.key = Key(wqe.request.rdma.key);
    header.length = wqe.length;
}

// Its last packet says so.
bool is_solicited(const Wqe &wqe)
{
    return (wqe.request.flags & RXE_SEND_SOLICITED) && (wqe.kind == Kind::Send || wqe.traits);
}

} // namespace

Sender::Outcome Sender::unreachable(const Wqe &wqe, Sequence packet, const Miss &miss)
{
    const bool waits =
        miss && qp_.page_waits.must_wait(qp_, PageWaits::kSending, progress_.psn(packet).value(),
                                         is_atomic(wqe.kind) ? miss : miss.whole());
    return waits ? Outcome::Absent : Outcome::Unreadable;
}

Sender::Outcome Sender::place_original(Wqe &wqe)
{
    Miss miss;
    if (rxe::place_original(queue_, wqe, wqe.request.atomic.swap, miss) != RXE_WC_SUCCESS)
        return unreachable(wqe, wqe.first, miss);
    if (recovery_.idle()) {
        recovery_.skip_to(wqe.end());
    } else {
        recovery_.on_acked(qp_.attr, wqe.end(), turn_.clock);
        recovery_.conclude(turn_.clock);
    }
    return Outcome::Moved;
}

Header Sender::header_for(const Wqe &wqe) const
{
    const rxe_abi_request &request = wqe.request;
    Header header;
    header.pkey = qp_.pkey();
    header.destination = Qpn(qp_.attr.dest_qpn);
    header.immediate = request.immediate;

    if (qp_.service == Service::Ud) {
        header.destination = Qpn(request.ud.qpn);
        header.source = qp_.qpn;
        header.qkey = (request.ud.qkey & kUseOwnQkey) || qp_.is_smi ? qp_.qkey() : request.ud.qkey;
        if (qp_.is_gsi)
            header.pkey = qp_.adapter.partitions.at(request.ud.pkey_index);
    } else if (is_atomic(wqe.kind)) {
        header.address = request.atomic.address;
        header.key = Key(request.atomic.key);
        header.operand =
            wqe.kind == Kind::FetchAdd ? request.atomic.compare_add : request.atomic.swap;
        header.compare = wqe.kind == Kind::FetchAdd ? 0 : request.atomic.compare_add;
    } else if (wqe.kind == Kind::Flush) {
        header.address = request.flush.address;
        header.key = Key(request.flush.key);
        header.length = wqe.flushed;
        header.placement = request.flush.placement;
        header.selectivity = request.flush.selectivity;
    } else {
        set_target(header, wqe);
    }
    return header;
}

void Sender::describe(Header &header, const Wqe &wqe, Range range) const
{
    const u32 mtu = qp_.service == Service::Ud ? wqe.length : qp_.attr.mtu;
    const u32 offset = u32(range.from - wqe.first) * mtu;
    const u32 bytes = kxx::min(u32(range.to - range.from) * mtu, wqe.length - offset);
    const u16 place =
        position(range.from - wqe.first, range.to - wqe.first, wqe.packets) & ~wqe.hidden;

    header.psn = progress_.psn(range.from);
    if (wqe.kind == Kind::Read) {
        header.opcode = Opcode(qp_.service, wqe.kind, kOnly);
        header.address = wqe.request.rdma.address + offset;
        header.length = bytes;
        return;
    }
    header.opcode = Opcode(qp_.service, wqe.kind, place | wqe.traits);
    header.payload = header.opcode.has(kPayload) ? bytes : 0;
    header.solicited = (place & kLast) && is_solicited(wqe);
}

void Sender::describe_short(Header &header, const Wqe &wqe) const
{
    header.opcode = Opcode(qp_.service, wqe.kind, kOnly | wqe.traits);
    header.solicited = is_solicited(wqe);
    header.psn = progress_.psn(wqe.first);
    header.payload = wqe.length;
    header.immediate = wqe.request.immediate;
    set_target(header, wqe);
}

} // namespace rxe
