// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/tunnel_batch.hpp>

namespace rxe {

TunnelBatch::TunnelBatch(const Adapter &adapter, const rxe_batch &batch, u32 footprint,
                         Listener &listener)
    : adapter_(adapter), listener_(listener), cursor_(batch.buffer), footprint_(footprint),
      bytes_(batch.bytes), stride_(kxx::max(batch.stride, 1U)),
      packets_(packets_for(bytes_, stride_))
{
    if (packets_ > 1)
        adapter.count(RXE_RCVD_BATCHES);
    // No router forwards a link-local source, so the sender is on this segment.
    if (outer_.parse({batch.envelope, batch.envelope_bytes}) &&
        host_at(outer_.source()) != HostId::None) {
        origin_.tunnel_port = outer_.source_port();
    } else {
        count(packets_, bytes_);
        adapter.count(RXE_DROP_BAD_ADDRESS, index_ = packets_);
    }
}

void TunnelBatch::count(u32 packets, u32 bytes) const
{
    adapter_.count(RXE_RCVD_PKTS, packets);
    adapter_.count(RXE_RCVD_BYTES, bytes + packets * kTunnelBytes);
}

// Otherwise it has disposed of the datagram.
bool TunnelBatch::begins_run()
{
    const u32 bytes = datagram_bytes();
    const u32 offset = index_ * stride_;
    u8 start[Envelope::kMostBytes] = {};
    cursor_.seek(offset);
    const bool is_read = bytes > 0 && cursor_.read(start, kxx::min(bytes, Envelope::kMostBytes));
    const auto lrh = kxx::load<Lrh>(start);
    if (is_read && (lrh.version() != kSubnetVersion || lrh.next() == NextHeader::Raw)) {
        cursor_.seek(offset);
        listener_.hear(listener_, outer_, cursor_, bytes);
        return false;
    }

    Envelope &envelope = origin_.envelope;
    u8 bth[kBthBytes];
    rxe_counter outcome = RXE_DROP_BAD_HEADER;
    if (is_read && envelope.parse_infiniband(start, bytes)) {
        cursor_.seek(offset + envelope.lead());
        if (cursor_.read(bth) && lrh.is_management() == (Bth(bth).destination() == kSmiQpn))
            outcome = adapter_.fabric->judge(outer_, envelope);
    }
    if (outcome != RXE_RCVD_PKTS) {
        count(1, bytes);
        adapter_.count(outcome);
        return false;
    }
    last_ = Bth(bth);
    origin_.path_bits =
        lrh.destination().is_unicast() ? adapter_.fabric->lids().path_bits(lrh.destination()) : 0;
    return true;
}

[[gnu::always_inline]] inline bool TunnelBatch::extends_run()
{
    Envelope &envelope = origin_.envelope;
    const u32 lead = envelope.lead();
    const u32 bytes = datagram_bytes();
    if (bytes != stride_) {
        if (bytes < lead + kBthBytes + kIcrcBytes || bytes % sizeof(u32))
            return false;
        envelope.stamp(bytes - lead, 0);
    }

    u8 spare[Envelope::kMostBytes + kBthBytes];
    cursor_.seek(index_ * stride_);
    const u8 *start = cursor_.view(lead + kBthBytes, spare);
    const u8 *expected = envelope.bytes().data();
    if (!start || kxx::load<u64>(start) != kxx::load<u64>(expected) ||
        (envelope.has_gids() && __builtin_memcmp(start, expected, Envelope::kMostBytes) != 0))
        return false;
    const Bth bth(start + lead);
    if (!continues(last_, bth))
        return false;
    last_ = bth;
    return true;
}

bool TunnelBatch::next(PacketRun &run, u32 most_packets)
{
    while (index_ < packets_ && !begins_run())
        index_++;
    if (index_ == packets_)
        return false;

    run = {cursor_.buffer(), footprint_, index_ * stride_,           0, stride_,
           index_,           false,      u8(origin_.envelope.lead())};
    do {
        run.bytes += datagram_bytes();
        index_++;
    } while (index_ < packets_ && index_ - run.index < most_packets && extends_run());
    run.marked = outer_.is_marked() && last_.opcode().has(kPayload);
    count(index_ - run.index, run.bytes);
    return true;
}

} // namespace rxe
