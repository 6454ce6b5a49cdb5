// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/received_batch.hpp>

namespace rxe {

[[gnu::always_inline]] inline void ReceivedBatch::read_ahead()
{
    if (index_ == packets_)
        return;
    u8 spare[kBthBytes];
    cursor_.seek(index_ * stride_);
    const bool is_whole = packet_bytes() >= kBthBytes + kIcrcBytes;
    if (const u8 *bytes = is_whole ? cursor_.view(kBthBytes, spare) : nullptr)
        ahead_ = Bth(bytes);
    else
        adapter_.count(RXE_DROP_BAD_LENGTH, packets_ - kxx::exchange(index_, packets_));
}

ReceivedBatch::ReceivedBatch(const Adapter &adapter, const rxe_batch &batch, u32 footprint,
                             u16 vlan)
    : adapter_(adapter), origin_{{}, batch.link, vlan}, cursor_(batch.buffer),
      footprint_(footprint), bytes_(batch.bytes), stride_(kxx::max(batch.stride, 1U)),
      packets_(packets_for(bytes_, stride_))
{
    adapter.count(RXE_RCVD_PKTS, packets_);
    adapter.count(RXE_RCVD_BYTES, batch.bytes + packets_ * batch.envelope_bytes);
    if (packets_ > 1)
        adapter.count(RXE_RCVD_BATCHES);

    if (origin_.envelope.parse({batch.envelope, batch.envelope_bytes}))
        read_ahead();
    else
        adapter.count(RXE_DROP_BAD_HEADER, index_ = packets_);
}

// Moves on to the last packet before `end` that differs from the one ahead only in its PSN, as do
// those between them, within the piece at hand.
[[gnu::always_inline]] inline void ReceivedBatch::pass_alike(u32 end)
{
    cursor_.seek(index_ * stride_);
    const u32 left = cursor_.left_in_piece();
    const u8 *start = cursor_.take(left);
    const u32 stride = stride_;
    u32 index = index_;
    Bth bth = ahead_;
    for (u32 at = stride;
         index + 1 < end && at + kBthBytes <= left && Bth(start + at) == bth.next(); at += stride) {
        bth = bth.next();
        index++;
    }
    index_ = index;
    ahead_ = bth;
}

bool ReceivedBatch::next(PacketRun &run, u32 most_packets)
{
    if (index_ == packets_)
        return false;
    run = {cursor_.buffer(), footprint_, index_ * stride_, 0, stride_, index_, false};
    const u32 end = kxx::min(packets_, index_ + most_packets);
    do {
        pass_alike(kxx::min(end, packets_ - 1)); // the batch's last may be too short
        run.bytes = index_ * stride_ + packet_bytes() - run.offset;
        last_ = ahead_;
        index_++;
        read_ahead();
    } while (index_ < end && continues(last_, ahead_));
    run.marked = origin_.envelope.is_marked() && last_.opcode().has(kPayload);
    return true;
}

} // namespace rxe
