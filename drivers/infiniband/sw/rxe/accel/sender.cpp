// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <accel/sender.hpp>

namespace rxe {

rxe_accel_sent AccelSender::send(const Route &route, const rxe_accel_packet &packet)
{
    const Opcode opcode(Service::Ud, Kind::Send, kOnly);
    const u32 room = route.is_local() ? ~0U : route.room() - opcode.header_bytes() - kIcrcBytes;
    Job job{route, packet.flow, {}, {packet, scratch_, room & ~3U}};
    job.header.opcode = opcode;
    job.header.pkey = qp_.context.pkey();
    job.header.destination = Qpn(packet.qpn);
    job.header.qkey = packet.qkey;
    job.header.source = qp_.context.qpn;
    job.header.entropy = u8(packet.flow * kGoldenRatio32 >> 24);

    u32 datagrams = 0;
    Batch batch(qp_.context, egress_, job.flow);
    if (!batch.is_watched() && (route.is_local() || route.is_multicast()))
        datagrams = send_locally(job);
    if (batch.is_watched() || !route.is_local())
        datagrams = send_in_batches(job, batch);

    trace(job, datagrams);
    psn_ = psn_ + job.segments.count();
    rxe_accel_sent sent{datagrams, 0, datagrams == 0 || datagrams < job.segments.count()};
    if (datagrams > 0)
        sent.bytes = (datagrams - 1) * job.segments.bytes(0) + job.segments.bytes(datagrams - 1);
    return sent;
}

bool AccelSender::select(Job &job, u32 index) const
{
    job.header.payload = job.segments.bytes(index);
    job.header.psn = psn_ + index;
    return job.segments.select(index);
}

u32 AccelSender::send_locally(Job &job)
{
    u32 index = 0;
    auto open = [&] { return job.segments.payload(index); };
    while (index < job.segments.count() && select(job, index) &&
           qp_.device.local.send_datagram(job.route, job.flow, job.header, open).was_readable)
        index++;
    return index;
}

u32 AccelSender::send_in_batches(Job &job, Batch &batch)
{
    const u32 count = job.segments.count();
    auto describe = [&](Header &, u32 index) { select(job, index); };
    Batch::Progress progress;
    if (count > 0)
        select(job, 0);
    while (progress.packets < count && !progress.fault) {
        const u32 sent = progress.packets;
        if (!batch.open(job.route, job.header, count - sent)) {
            qp_.device.count(RXE_SEND_ERR, count - sent);
            return sent;
        }
        batch.fill(progress, count, job.header, describe, job.segments);
        if (batch.send().result != RXE_SENT)
            return sent;
    }
    return progress.packets;
}

void AccelSender::trace(const Job &job, u32 datagrams) const
{
    if (!rxe_host_accel_tracing())
        return;
    const Header &header = job.header;
    for (u32 i = 0; i < datagrams; i++) {
        const rxe_accel_header traced{
            .queue = queue_,
            .dest_qpn = header.destination.value(),
            .source_qpn = header.source.value(),
            .psn = (psn_ + i).value(),
            .qkey = header.qkey,
            .payload = job.segments.bytes(i),
            .pkey = header.pkey.value(),
            .opcode = header.opcode.value(),
            .entropy = header.entropy,
        };
        rxe_host_accel_trace(host_, &traced);
    }
}

} // namespace rxe
