// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/memory.hpp>
#include <path/buffer.hpp>
#include <wire/header.hpp>

namespace rxe {

// A cursor over the bytes that a request or a response carries: in one packet, in a row of middle
// packets, or still in the memory of a QP on the same device.
class Payload {
public:
    // Each packet has `lead` bytes before its BTH.
    Payload(BufferCursor &packets, u32 bytes_in_each, u32 lead)
        : packets_(&packets), each_(bytes_in_each), left_(bytes_in_each),
          gap_(kIcrcBytes + lead + kBthBytes)
    {
    }

    // Some bytes that lie apart, and then `bytes` more.
    Payload(Bytes head, BufferCursor &rest, u32 bytes) : Payload(rest, bytes, 0) { head_ = head; }

    explicit Payload(Memory &memory) : memory_(&memory) {}

    Bytes next(u32 most)
    {
        if (memory_)
            return memory_->next(most);
        if (!head_.empty())
            return kxx::exchange(head_, head_.after(most)).first(most);
        if (left_ == 0) {
            packets_->seek(packets_->offset() + gap_);
            left_ = each_;
        }
        const Bytes run = packets_->next(kxx::min(most, left_));
        left_ -= u32(run.size());
        return run;
    }

    bool may_change() const { return memory_ && memory_->may_change(); }

    Miss miss() const { return memory_ ? memory_->miss() : Miss(); }

    void release()
    {
        if (memory_)
            memory_->release();
    }

private:
    Memory *memory_ = nullptr;
    BufferCursor *packets_ = nullptr;
    Bytes head_;
    u32 each_ = 0;
    u32 left_ = 0; // in this packet
    u32 gap_ = 0;  // between two payloads
};

} // namespace rxe
