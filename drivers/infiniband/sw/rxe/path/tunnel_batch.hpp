// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <path/received_batch.hpp>

namespace rxe {

// As ReceivedBatch, for what comes to an InfiniBand port. GRO may have joined any datagrams of one
// size, so each has its own LRH looked at, and a run ends where the envelope changes.
class TunnelBatch : kxx::Pinned {
public:
    // Takes the datagrams that are no packets: link messages, and all of another version.
    struct Listener {
        void (*hear)(Listener &self, const Envelope &outer, BufferCursor message, u32 bytes);
    };

    TunnelBatch(const Adapter &adapter, const rxe_batch &batch, u32 footprint, Listener &listener);

    bool next(PacketRun &run, u32 most_packets = kSlicePackets);

    const Origin &origin() const { return origin_; }
    u32 packets() const { return packets_; }
    const Bth &last() const { return last_; }

private:
    u32 datagram_bytes() const { return kxx::min(stride_, bytes_ - index_ * stride_); }
    bool begins_run();
    bool extends_run();
    void count(u32 packets, u32 bytes) const;

    const Adapter &adapter_;
    Listener &listener_;
    Envelope outer_;
    Origin origin_{{}, 0, RXE_NO_VLAN};
    BufferCursor cursor_;
    const u32 footprint_;
    const u32 bytes_;
    const u32 stride_;
    const u32 packets_;
    u32 index_ = 0; // of the datagram that is in no run yet
    Bth last_{};
};

} // namespace rxe
