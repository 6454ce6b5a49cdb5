// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/batch.hpp>
#include <transport/packet_writer.hpp>

namespace rxe {

bool Batch::open(const Route &route, const Header &first, u32 packets, u32 most_bytes)
{
    const u32 packet_bytes = first.packet_bytes();
    if (most_bytes < packet_bytes)
        return false;
    const u32 limit = rxe_host_batch_limit();
    packets =
        kxx::min(kxx::min(packets, limit), kxx::min(most_bytes, kMostBatchBytes) / packet_bytes);
    buffer_ = rxe_host_buffer_alloc(packets * packet_bytes);
    if (!buffer_) {
        outlet_.rest(clock_);
        return false;
    }

    route_ = &route;
    cursor_ = BufferCursor(buffer_);
    envelope_ = route.envelope;
    envelope_.set_entropy(route.flow_label ? route.flow_label
                                           : qp_.qpn.value() * 0x9e3779b1 + qp_.attr.dest_qpn);
    icrc_ = Icrc(envelope_);
    stride_ = packet_bytes;
    room_ = packets * packet_bytes;
    packets_ = 0;
    responses_ = first.opcode.is_response();
    checksummed_ = needs_udp_checksum(limit);
    tracing_ = rxe_host_tracing_packets();
    return true;
}

bool Batch::append(const Header &header, Memory &payload, CrcEngine engine)
{
    if (!write_packet(cursor_, icrc_, u16(outlet_.next_id() + packets_), header, payload, engine))
        return false;

    packets_++;
    room_ = header.packet_bytes() == stride_ ? room_ - stride_ : 0;
    if (tracing_)
        rxe_host_trace_packet(qp_.adapter.host, true, header.opcode.value(),
                              header.destination.value(), header.psn.value(), header.payload);
    return true;
}

void Batch::send_acknowledgement(const Header &header)
{
    if (!fits(qp_.route, header) || stride_ != header.packet_bytes()) {
        flush();
        // A NAK may follow an ACK.
        if (!open(qp_.route, header, 2, kMostBatchBytes))
            return;
    }
    Memory nothing;
    append(header, nothing, CrcEngine::Portable);
}

void Batch::flush()
{
    const Route *route = kxx::exchange(route_, nullptr);
    if (!route)
        return;
    if (packets_ == 0) {
        rxe_host_buffer_put(buffer_);
        return;
    }

    envelope_.stamp(cursor_.offset(), outlet_.next_id());
    outlet_.use_ids(packets_);
    const rxe_batch batch{
        .buffer = buffer_,
        .envelope = envelope_.bytes().data(),
        .envelope_bytes = u32(envelope_.bytes().size()),
        .bytes = cursor_.offset(),
        .stride = stride_,
        .link = route->link,
        .lane = responses_ ? &outlet_.response_lane : &outlet_.request_lane,
        .checksummed = checksummed_,
        .unqueued_until_resolved = Pause::spares_unresolved(qp_),
    };
    const rxe_sent result = rxe_host_transmit(qp_.host, &batch);

    qp_.adapter.count(result == RXE_SENT ? RXE_SENT_PKTS : RXE_SEND_ERR, packets_);
    if (result == RXE_SENT) {
        qp_.adapter.count(RXE_SENT_BYTES, ip_bytes(batch, packets_));
        outlet_.on_sent(batch.bytes, !responses_);
        if (packets_ > 1)
            qp_.adapter.count(RXE_SENT_BATCHES);
    } else if (result == RXE_SENT_CONGESTED) {
        outlet_.on_congestion();
        outlet_.rest(clock_);
    }
}

} // namespace rxe
