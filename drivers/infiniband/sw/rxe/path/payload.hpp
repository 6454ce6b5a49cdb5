// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/memory.hpp>
#include <path/buffer.hpp>
#include <wire/header.hpp>

namespace rxe {

// A cursor over the bytes that a request or a response carries: in a packet, or still in the memory
// of a QP on the same device.
class Payload {
public:
    explicit Payload(BufferCursor &packet) : packet_(&packet) {}
    // Some bytes that lie apart, and then the rest.
    Payload(Bytes head, BufferCursor &rest) : packet_(&rest), head_(head) {}
    explicit Payload(Memory &memory) : memory_(&memory) {}

    Bytes next(u32 most)
    {
        if (memory_)
            return memory_->next(most);
        if (!head_.empty())
            return kxx::exchange(head_, head_.after(most)).first(most);
        return packet_->next(most);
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
    BufferCursor *packet_ = nullptr;
    Bytes head_;
};

} // namespace rxe
