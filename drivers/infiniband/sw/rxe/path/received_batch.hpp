// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/adapter.hpp>
#include <objects/budget.hpp>
#include <path/buffer.hpp>
#include <path/route.hpp>
#include <wire/header.hpp>

namespace rxe {

// Packets of one received batch, side by side in its buffer.
struct PacketRun {
    rxe_host_buffer *buffer;
    u32 footprint; // what holding the buffer costs
    u32 offset;
    u32 bytes;
    u32 stride;
    u32 index;   // of the first packet, in the batch
    bool marked; // it has data, and a queue on its way was congested
    u8 lead = 0; // the bytes before each BTH, which count in `bytes` and `stride`

    u32 packets() const { return kxx::div_round_up(bytes, stride); }
    // Where a packet's BTH is, and how far from there to the end of its ICRC.
    u32 start_of(u32 packet) const { return offset + packet * stride + lead; }
    u32 bytes_of(u32 packet) const { return kxx::min(stride, bytes - packet * stride) - lead; }
};

// Whether two packets in a row can be of one run.
inline bool continues(Bth previous, Bth next)
{
    if (next == previous.next())
        return true;
    return next.destination() == previous.destination() &&
           next.opcode().is_response() == previous.opcode().is_response() &&
           (next.opcode().is_response() || next.psn() == previous.psn() + 1);
}

// Cuts a RoCEv2 batch into runs, which a QP keeps or defers as a whole. It counts what it
// cannot read. Nothing in a run is trusted yet, not even its ICRCs.
class ReceivedBatch : kxx::Pinned {
public:
    ReceivedBatch(const Adapter &adapter, const rxe_batch &batch, u32 footprint, u16 vlan);

    // False if no run is left.
    bool next(PacketRun &run, u32 most_packets = kSlicePackets);

    const Origin &origin() const { return origin_; }
    u32 packets() const { return packets_; }
    // The BTH at the end of the latest run. The others have its destination and direction.
    const Bth &last() const { return last_; }

private:
    u32 packet_bytes() const { return kxx::min(stride_, bytes_ - index_ * stride_); }
    void read_ahead();
    void pass_alike(u32 end);

    const Adapter &adapter_;
    Origin origin_;
    BufferCursor cursor_;
    const u32 footprint_;
    const u32 bytes_;
    const u32 stride_;
    const u32 packets_;
    u32 index_ = 0; // of the packet that is in no run yet
    Bth ahead_{};   // its BTH
    Bth last_{};
};

} // namespace rxe
