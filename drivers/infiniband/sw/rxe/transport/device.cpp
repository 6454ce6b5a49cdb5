// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/device.hpp>

namespace rxe {
namespace {

// Whether a packet can travel with the one before it: a QP keeps or defers a run as a whole.
bool continues(const Bth &previous, const Bth &next)
{
    return next.destination.get() == previous.destination.get() &&
           next.opcode.is_response() == previous.opcode.is_response() &&
           (next.opcode.is_response() || Psn(next.psn.get()) == Psn(previous.psn.get()) + 1);
}

QueuePair::Sequel sequel_of(const Bth &bth, u32 packets)
{
    constexpr u32 kGathered = 16; // packets; half the least window

    if (!bth.opcode.has(kPayload) || bth.opcode.has(kFirst | kLast) ||
        bth.ack_request & Bth::kAckRequestBit)
        return QueuePair::Sequel::Unknown;
    const bool gathers = packets == 1 && !bth.opcode.is_response() && bth.psn.get() % kGathered;
    return gathers ? QueuePair::Sequel::Gathers : QueuePair::Sequel::Follows;
}

} // namespace

Result<> Device::add(QueuePair &qp)
{
    if (qp.context.is_gsi) {
        QueuePair *none = nullptr;
        if (!gsi_.compare_exchange(none, &qp))
            return Errno::Busy;
        qp.context.qpn = kGsiQpn;
    } else {
        qp.context.qpn = Qpn(KXX_TRY(qps_.insert(qp)));
    }
    qp.gate.open();
    return {};
}

void Device::remove(QueuePair &qp)
{
    qp.gate.close();
    if (qp.context.is_gsi)
        gsi_.store(nullptr);
    else
        qps_.remove(qp.context.qpn.value());
}

// An interface and the one beneath it may each have a device, and then both have its GIDs. Where
// both have the QP, as they do QP1, the packet goes to the one that rdma_cm binds to: the oldest
// that the namespace can see.
u32 Device::merit(const rxe_batch &batch, bool on_arrival_link, bool visible) const
{
    u8 raw[kBthBytes];
    const bool has_qp = batch.bytes >= kBthBytes && BufferCursor(batch.buffer).read(raw) &&
                        find(Qpn(kxx::load<Bth>(raw).destination.get()));
    return on_arrival_link << 2 | has_qp << 1 | visible;
}

void Device::receive(const rxe_batch &batch, u32 footprint, u16 vlan)
{
    constexpr u32 kShortest = kBthBytes + kIcrcBytes;
    const u32 stride = kxx::max(batch.stride, 1U);
    const u32 packets = packets_for(batch.bytes, stride);
    count(RXE_RCVD_PKTS, packets);
    count(RXE_RCVD_BYTES, ip_bytes(batch, packets));
    if (packets > 1)
        count(RXE_RCVD_BATCHES);

    Origin origin{{}, batch.link, vlan};
    if (!origin.envelope.parse({batch.envelope, batch.envelope_bytes}))
        return count(RXE_DROP_BAD_HEADER, packets);

    BufferCursor cursor(batch.buffer);
    PacketRun run{batch.buffer, footprint, 0, 0, stride, 0};
    Bth first{};
    Bth previous{};
    Pass<QueuePair> last;
    for (u32 index = 0; index < packets; index++) {
        const u32 bytes = kxx::min(stride, batch.bytes - index * stride);
        u8 raw[kBthBytes];
        cursor.seek(index * stride);
        if (bytes < kShortest || !cursor.read(raw)) {
            count(RXE_DROP_BAD_LENGTH, packets - index);
            break;
        }

        const auto bth = kxx::load<Bth>(raw);
        if (run.bytes > 0 && (index - run.index == kSlicePackets || !continues(previous, bth))) {
            deal(origin, run, first, last);
            run = {batch.buffer, footprint, index * stride, 0, stride, index};
        }
        if (run.bytes == 0)
            first = bth;
        run.bytes += bytes;
        previous = bth;
    }
    if (run.bytes > 0)
        deal(origin, run, first, last);
    if (last)
        last->on_batch_end(sequel_of(previous, packets));
}

// A QP runs when the batch has no more for it, and is `last` until then.
void Device::deal(const Origin &origin, const PacketRun &run, const Bth &first,
                  Pass<QueuePair> &last)
{
    auto give = [&](Qpn qpn) {
        if (!last || last->context.qpn != qpn) {
            if (last)
                last->on_batch_end(QueuePair::Sequel::Unknown);
            last = find(qpn);
        }
        if (last)
            last->on_packets(origin, run, first.opcode.is_response());
        else
            count(RXE_DROP_NO_QP, run.packets());
    };

    const Qpn qpn(first.destination.get());
    const Gid destination = origin.envelope.destination();
    if (destination.is_multicast() != (qpn == kMulticastQpn))
        return count(RXE_DROP_BAD_ADDRESS, run.packets());
    if (qpn != kMulticastQpn)
        return give(qpn);

    const Groups::Members members = groups.members(destination);
    if (members.count == 0)
        count(RXE_DROP_NO_GROUP, run.packets());
    for (const Qpn member : members.all())
        give(member);
}

} // namespace rxe
