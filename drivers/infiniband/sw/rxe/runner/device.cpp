// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <runner/device.hpp>

namespace rxe {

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
u32 Device::score(const rxe_batch &batch, bool on_arrival_link, bool visible) const
{
    u8 raw[kBthBytes];
    const bool has_qp = batch.bytes >= kBthBytes && BufferCursor(batch.buffer).read(raw) &&
                        find(Bth(raw).destination());
    return on_arrival_link << 2 | has_qp << 1 | visible;
}

// A QP runs when the batch has no more for it, and is `current` until then.
void Device::receive(const rxe_batch &whole, u32 footprint, u16 vlan)
{
    ReceivedBatch batch(*this, whole, footprint, vlan);
    Pass<QueuePair> current;
    Bth last{}; // of those that it has been given

    auto give = [&](Qpn qpn, const PacketRun &run) {
        if (!current || current->context.qpn != qpn) {
            if (current)
                current->on_batch_end(last, batch.packets());
            current = find(qpn);
        }
        last = batch.last();
        if (current)
            current->on_packets(batch.origin(), run, last.opcode().is_response());
        else
            count(RXE_DROP_NO_QP, run.packets());
    };

    for (PacketRun run; batch.next(run);) {
        const Qpn qpn = batch.last().destination();
        if (batch.is_multicast() != (qpn == kMulticastQpn)) {
            count(RXE_DROP_BAD_ADDRESS, run.packets());
        } else if (qpn != kMulticastQpn) {
            give(qpn, run);
        } else {
            const Groups::Members members = groups.members(batch.destination());
            if (members.count == 0)
                count(RXE_DROP_NO_GROUP, run.packets());
            for (const Qpn member : members.all())
                give(member, run);
        }
    }
    if (current)
        current->on_batch_end(last, batch.packets());
}

Verdict Device::receive_locally(Adapter &adapter, Qpn qpn, Request &request)
{
    if (const Pass<QueuePair> qp = static_cast<Device &>(adapter).find(qpn))
        return qp->on_local_request(request);
    adapter.count(RXE_DROP_NO_QP);
    return {Verdict::kDropped};
}

} // namespace rxe
