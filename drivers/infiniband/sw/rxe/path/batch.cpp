// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/batch.hpp>
#include <path/packet_faults.hpp>

namespace rxe {

bool Batch::open(const Route &route, const Header &first, u32 packets)
{
    const u32 limit = rxe_host_batch_limit();
    envelope_ = route.envelope(flow_, qp_.qpn);
    lead_ = envelope_.lead();
    stride_ = first.packet_bytes();
    by_faults_ = watched_ || route.is_local();
    if (by_faults_ || stride_ > route.room())
        packets = 1;
    packets = kxx::clamp(packets, 1U, kxx::min(limit, RXE_MAX_BATCH_BYTES / (lead_ + stride_)));
    room_ = packets * stride_;
    rxe_host_buffer *buffer = rxe_host_buffer_alloc(packets, lead_ + stride_);
    if (!buffer)
        return false;

    route_ = &route;
    cursor_ = BufferCursor(buffer);
    icrc_ = Icrc(envelope_);
    packets_ = 0;
    responses_ = first.opcode.is_response();
    // Segmentation insists on a UDP checksum. The peer's GRO holds back packets that have one and
    // lets others overtake them, so where there are batches, a packet on its own has one too.
    checksummed_ = limit > 1;
    tracing_ = rxe_host_tracing_packets();
    return true;
}

[[gnu::always_inline]] inline void Batch::store_lead(u8 *at) const
{
    if (lead_ == sizeof(Lrh))
        __builtin_memcpy(at, envelope_.bytes().data(), sizeof(Lrh));
    else
        __builtin_memcpy(at, envelope_.bytes().data(), Envelope::kMostBytes);
}

void Batch::write_lead()
{
    cursor_.write<Envelope::kMostBytes>(lead_, [this](u8 *at) { store_lead(at); });
}

// Writes up to `most` middle packets behind one, for as long as each comes from one page and goes
// into one piece of the buffer. Returns how many.
u32 Batch::extend_row(u32 most, Memory &payload, CrcEngine engine)
{
    const u32 lead = lead_;
    const u32 step = lead + stride_;
    const u32 each = stride_ - kBthBytes - kIcrcBytes;
    const u32 fitting = kxx::min(most, cursor_.left_in_piece() / step);
    const u32 start = cursor_.offset();
    u8 *to = cursor_.take(fitting * step);
    u32 added = 0;
    for (Bytes run;
         added < fitting && !(run = payload.next_words(each, fitting - added)).empty();) {
        for (const u8 *from = run.begin(); from < run.end(); from += each, to += step, added++) {
            if (lead)
                store_lead(to);
            u32 crc = icrc_.begin_next();
            icrc_.bth().store(to + lead);
            crc = copy_crc32(engine, crc, to + lead + kBthBytes, from, each);
            kxx::store(to + step - kIcrcBytes, Icrc::finish(crc));
        }
    }
    cursor_.seek(start + added * step);
    return added;
}

// A datagram's route is its address handle's, and IPoIB sends outside any turn. A LID's host may
// change within a turn.
rxe_routing Batch::routing()
{
    if (qp_.service == Service::Ud || envelope_.is_infiniband())
        return RXE_ROUTE_ONCE;
    return kxx::exchange(has_routed_, true) ? RXE_ROUTE_AS_BEFORE : RXE_ROUTE_AND_KEEP;
}

// An outage may have begun since this turn did.
rxe_sent Batch::transmit(const Route &route, const rxe_batch &batch) const
{
    const Departing departing{envelope_, qp_.host, flow_, qp_.service != Service::Ud};
    if (by_faults_)
        return qp_.adapter.packet_faults.send(qp_, route, departing, batch);
    if (!qp_.adapter.faults.is_cut_off())
        return departing.send(qp_.adapter, batch);
    qp_.adapter.count(RXE_DROP_INJECTED, packets_);
    rxe_host_buffer_put(batch.buffer);
    return RXE_SENT;
}

Batch::Departure Batch::send()
{
    const Route &route = *kxx::exchange(route_, nullptr);
    if (packets_ == 0) {
        rxe_host_buffer_put(cursor_.buffer());
        return {RXE_SENT_NOWHERE, 0, responses_};
    }

    envelope_.stamp(cursor_.offset() - lead_, egress_.next_id);
    egress_.next_id = u16(egress_.next_id + packets_);
    const rxe_batch batch{
        .buffer = cursor_.buffer(),
        .bytes = cursor_.offset(),
        .stride = lead_ + stride_,
        .link = route.link(),
        .lane = responses_ ? &egress_.responses : &egress_.requests,
        .routing = routing(),
        .checksummed = checksummed_,
        // A batch can wait seconds for a neighbour that is gone, in a queue that has a limit of its
        // own. That must not pause a QP which has other peers, nor excuse an RC peer's silence.
        .unqueued_until_resolved = qp_.service != Service::Uc,
    };
    const rxe_sent result = transmit(route, batch);

    qp_.adapter.count(result == RXE_SENT ? RXE_SENT_PKTS : RXE_SEND_ERR, packets_);
    if (result == RXE_SENT) {
        qp_.adapter.count(RXE_SENT_BYTES, batch.bytes + packets_ * envelope_.outer_bytes());
        if (packets_ > 1)
            qp_.adapter.count(RXE_SENT_BATCHES);
    }
    return {result, batch.bytes, responses_};
}

} // namespace rxe
