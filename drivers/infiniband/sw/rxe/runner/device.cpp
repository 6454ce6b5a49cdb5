// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <runner/dealer.hpp>

namespace rxe {

Result<> Device::add(QueuePair &qp)
{
    if (qp.context.is_smi && !fabric)
        return Errno::NotSupported;
    if (qp.context.is_special()) {
        QueuePair *none = nullptr;
        qp.context.qpn = qp.context.is_smi ? kSmiQpn : kGsiQpn;
        if (!special_[qp.context.qpn.value()].compare_exchange(none, &qp))
            return Errno::Busy;
    } else {
        qp.context.qpn = Qpn(KXX_TRY(qps_.insert(qp)));
    }
    qp.gate.open();
    return {};
}

void Device::remove(QueuePair &qp)
{
    qp.gate.close();
    if (const RunSection section{})
        qp.context.page_waits.clear();
    late_completions.release_all(qp.context);
    if (qp.context.is_special())
        special_[qp.context.qpn.value()].store(nullptr);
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

template <typename Received>
void Device::deal(Received &batch)
{
    Dealer dealer(*this, batch.packets());
    if (!faults.watches_packets()) {
        for (PacketRun run; batch.next(run);)
            dealer.deal(batch.origin(), run, batch.last());
        return;
    }
    for (PacketRun run; batch.next(run, 1);) {
        const LonePacket packet{batch.origin(), run, batch.last(), false};
        if (packet_faults.admits(packet)) {
            dealer.deal(packet.origin, run, packet.bth);
            packet_faults.let_follow(packet);
        }
    }
}

void Device::receive(ReceivedBatch &batch)
{
    deal(batch);
}

void Device::receive(TunnelBatch &batch)
{
    deal(batch);
}

Verdict Device::receive_locally(Adapter &adapter, Qpn qpn, Request &request)
{
    if (const Pass<QueuePair> qp = static_cast<Device &>(adapter).find(qpn))
        return qp->on_local_request(request);
    adapter.count(RXE_DROP_NO_QP);
    return {Verdict::kDropped};
}

} // namespace rxe
