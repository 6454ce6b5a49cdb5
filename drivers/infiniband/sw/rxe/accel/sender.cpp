// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <accel/receiver.hpp>
#include <accel/sender.hpp>
#include <transport/packet_writer.hpp>

namespace rxe {

// Also makes `header` that datagram's, but for the PSN.
u32 AccelSender::Job::packet_bytes(u32 index)
{
    header.payload = segments.bytes(index);
    return header.packet_bytes();
}

rxe_accel_sent AccelSender::send(const Route &route, const rxe_accel_packet &packet)
{
    Job job{route, route.envelope, {}, {packet, scratch_}};
    job.envelope.set_entropy(packet.flow);
    job.header.opcode = Opcode(Service::Ud, Kind::Send, kOnly);
    job.header.pkey = qp_.context.pkey();
    job.header.destination = Qpn(packet.qpn);
    job.header.qkey = packet.qkey;
    job.header.source = qp_.context.qpn;
    job.header.entropy = u8(packet.flow * 0x9e3779b1 >> 24);

    const u32 total = job.segments.count();
    if (total == 0)
        return {0, 0, true};

    const bool multicast = route.envelope.destination().is_multicast();
    const u32 limit = rxe_host_batch_limit();
    const u32 most = kxx::min(limit, kMostBatchBytes / job.packet_bytes(0));
    job.checksummed = needs_udp_checksum(limit);
    rxe_accel_sent sent{};
    for (; job.first < total && !sent.lost; job.first += job.count) {
        job.count = kxx::min(most, total - job.first);
        if (multicast)
            send_batch(job, Way::SameDevice);
        sent.lost = !send_batch(job, route.same_device ? Way::SameDevice : Way::Wire);
        if (!sent.lost) {
            trace(job);
            sent.datagrams += job.count;
            sent.bytes += (job.count - 1) * job.segments.bytes(job.first) +
                          job.segments.bytes(job.first + job.count - 1);
            qp_.device.count(RXE_SENT_BYTES, job.ip_bytes);
        }
        qp_.device.count(sent.lost ? RXE_SEND_ERR : RXE_SENT_PKTS, job.count);
        if (!sent.lost && job.count > 1)
            qp_.device.count(RXE_SENT_BATCHES);
        psn_ = psn_ + job.count;
    }
    return sent;
}

// A batch for this same device goes in as if it had come from the wire.
bool AccelSender::send_batch(Job &job, Way way)
{
    const u32 stride = job.packet_bytes(job.first);
    const u32 bytes = (job.count - 1) * stride + job.packet_bytes(job.first + job.count - 1);
    rxe_host_buffer *buffer = rxe_host_buffer_alloc(bytes);
    if (!buffer)
        return false;

    job.envelope.stamp(bytes, ip_id(0));
    const rxe_batch batch{
        .buffer = buffer,
        .envelope = job.envelope.bytes().data(),
        .envelope_bytes = u32(job.envelope.bytes().size()),
        .bytes = bytes,
        .stride = stride,
        .link = job.route.link,
        .lane = &lane_,
        .checksummed = job.checksummed,
        .unqueued_until_resolved = Pause::spares_unresolved(qp_.context),
    };

    job.ip_bytes = ip_bytes(batch, job.count);

    const bool filled = fill(buffer, job);
    if (filled && way == Way::Wire)
        return rxe_host_transmit(qp_.context.host, &batch) == RXE_SENT;
    if (filled)
        qp_.device.receive(batch, AccelReceiver::footprint(bytes), job.route.vlan);
    rxe_host_buffer_put(buffer);
    return filled;
}

bool AccelSender::fill(rxe_host_buffer *buffer, Job &job)
{
    BufferCursor cursor(buffer);
    Icrc icrc(job.envelope);
    const CrcSection section(job.count * job.segments.bytes(job.first));
    for (u32 i = 0; i < job.count; i++) {
        job.header.payload = job.segments.bytes(job.first + i);
        job.header.psn = psn_ + i;
        if (!job.segments.select(job.first + i) ||
            !write_packet(cursor, icrc, ip_id(i), job.header, job.segments, section.engine()))
            return false;
    }
    return true;
}

void AccelSender::trace(Job &job) const
{
    if (!rxe_host_accel_tracing())
        return;
    const Header &header = job.header;
    for (u32 i = 0; i < job.count; i++) {
        const rxe_accel_header traced{
            .queue = queue_,
            .dest_qpn = header.destination.value(),
            .source_qpn = header.source.value(),
            .psn = (psn_ + i).value(),
            .qkey = header.qkey,
            .payload = job.segments.bytes(job.first + i),
            .pkey = header.pkey.value(),
            .opcode = header.opcode.value(),
            .entropy = header.entropy,
        };
        rxe_host_accel_trace(host_, &traced);
    }
}

} // namespace rxe
