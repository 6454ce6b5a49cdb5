// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/send_queue.hpp>

namespace rxe {

// Short requests that follow each other in a send queue, and go out in one step. As a cursor like
// Memory it gives their payloads in turn, under one lease for as long as they share a region.
class Train : kxx::Pinned {
public:
    // It begins with the request that holds `packet`.
    Train(const QpContext &qp, const SendQueue &queue, Sequence packet)
        : queue_(queue), first_(queue.index_holding(packet)),
          memory_(qp.adapter.keys, qp.claim(0), {}, 0)
    {
    }

    // How many of the first `most` requests are short, and fit in a slice and in the budget.
    u32 length(u32 most, Budget budget) const
    {
        most = kxx::min(most, queue_.begun() - first_);
        u32 count = 0;
        for (u32 bytes = 0; count < most && at(count).is_short(); count++) {
            bytes += at(count).length;
            if (bytes > kSliceBytes || !budget.take(at(count).length))
                break;
        }
        return count;
    }

    // Of the payloads that next() has given.
    u32 bytes_read() const { return read_; }

    Wqe &at(u32 index) const { return queue_.at(first_ + index); }

    Bytes next(u32 most)
    {
        while (left_ == 0) {
            current_ = &at(reached_++);
            left_ = current_->length;
            memory_.restart(current_->sges());
        }
        const Bytes run = current_->is_inline
                              ? Bytes(current_->data() + current_->length - left_, most)
                              : memory_.next(most);
        left_ -= u32(run.size());
        read_ += u32(run.size());
        return run;
    }

    bool may_change() const { return !current_->is_inline; }
    void release() { memory_.release(); }

private:
    const SendQueue &queue_;
    const u32 first_;
    Memory memory_;
    Wqe *current_ = nullptr;
    u32 reached_ = 0; // requests
    u32 read_ = 0;
    u32 left_ = 0; // of the current payload
};

} // namespace rxe
