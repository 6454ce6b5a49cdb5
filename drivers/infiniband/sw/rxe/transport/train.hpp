// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/send_queue.hpp>

namespace rxe {

// Short requests that follow each other in a send queue, and go out in one step. As a cursor like
// Memory it gives their payloads in turn, under one lease for as long as they share a region.
class Train : kxx::Pinned {
public:
    // It begins with the request that holds `packet`, and has none yet.
    Train(const QpContext &qp, const SendQueue &queue, Sequence packet)
        : queue_(queue), first_(queue.index_holding(packet)),
          memory_(qp.adapter.keys, qp.claim(0), {}, 0)
    {
    }

    // Takes up to `most` requests, while they are short and the budget lasts. Returns how many.
    u32 couple(u32 most, Budget &budget) const
    {
        most = kxx::min(most, queue_.begun() - first_);
        u32 count = 0;
        while (count < most && at(count).is_short() && budget.take(at(count).length))
            count++;
        return count;
    }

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
        return run;
    }

    bool may_change() const { return !current_->is_inline; }
    void release() { memory_.release(); }

private:
    const SendQueue &queue_;
    const u32 first_;
    Memory memory_;
    Wqe *current_ = nullptr;
    u32 reached_ = 0;
    u32 left_ = 0; // of the current payload
};

} // namespace rxe
