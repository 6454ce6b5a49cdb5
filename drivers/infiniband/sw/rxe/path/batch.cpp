// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/batch.hpp>
#include <path/packet_faults.hpp>

namespace rxe {

bool Batch::open(const Route &route, const Header &first, u32 packets)
{
    const u32 limit = rxe_host_batch_limit();
    if (goes_by_faults(route))
        packets = 1;
    stride_ = first.packet_bytes();
    room_ = stride_ * kxx::clamp(packets, 1U, kxx::min(limit, RXE_MAX_BATCH_BYTES / stride_));
    rxe_host_buffer *buffer = rxe_host_buffer_alloc(room_);
    if (!buffer)
        return false;

    route_ = &route;
    cursor_ = BufferCursor(buffer);
    envelope_ = route.envelope(flow_);
    icrc_ = Icrc(envelope_);
    packets_ = 0;
    responses_ = first.opcode.is_response();
    // Segmentation insists on a UDP checksum. The peer's GRO holds back packets that have one and
    // lets others overtake them, so where there are batches, a packet on its own has one too.
    checksummed_ = limit > 1;
    tracing_ = rxe_host_tracing_packets();
    return true;
}

// A datagram's route is its address handle's, and IPoIB sends outside any turn.
rxe_routing Batch::routing()
{
    if (qp_.service == Service::Ud)
        return RXE_ROUTE_ONCE;
    return kxx::exchange(has_routed_, true) ? RXE_ROUTE_AS_BEFORE : RXE_ROUTE_AND_KEEP;
}

// An outage may have begun since this turn did.
rxe_sent Batch::transmit(const Route &route, const rxe_batch &batch) const
{
    if (goes_by_faults(route))
        return qp_.adapter.packet_faults.send(qp_, route, batch);
    if (!qp_.adapter.faults.is_cut_off())
        return rxe_host_transmit(qp_.host, &batch);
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

    envelope_.stamp(cursor_.offset(), egress_.next_id);
    egress_.next_id = u16(egress_.next_id + packets_);
    const rxe_batch batch{
        .buffer = cursor_.buffer(),
        .envelope = envelope_.bytes().data(),
        .envelope_bytes = u32(envelope_.bytes().size()),
        .bytes = cursor_.offset(),
        .stride = stride_,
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
        qp_.adapter.count(RXE_SENT_BYTES, ip_bytes(batch, packets_));
        if (packets_ > 1)
            qp_.adapter.count(RXE_SENT_BATCHES);
    }
    return {result, batch.bytes, responses_};
}

} // namespace rxe
