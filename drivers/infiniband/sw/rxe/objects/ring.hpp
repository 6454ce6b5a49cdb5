// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The two ends of a ring whose other end may be a hostile process. Each end keeps its own index
// and the ring's shape to itself, and masks whatever it reads of the other's. One slot stays free.
#pragma once

#include <kxx/atomic.hpp>
#include <types.h>

namespace rxe {

// Shapes a ring for at least `entries`, each of `entry_bytes`.
inline rxe_ring plan_ring(u32 entries, u32 entry_bytes, u32 max_capacity)
{
    const auto slots_log2 = u8(kxx::ceil_log2(kxx::max(entries, 1U) + 1));
    const auto slot_log2 = u8(kxx::ceil_log2(entry_bytes));
    return {
        .memory = nullptr,
        .bytes = sizeof(rxe_abi_ring) + (1ULL << (slots_log2 + slot_log2)),
        .capacity = kxx::min((1U << slots_log2) - 1, max_capacity),
        .slots_log2 = slots_log2,
        .slot_log2 = slot_log2,
    };
}

// A resize moves the waiting entries with interrupts off, so it refuses to move very many.
inline bool can_move(u32 entries, const rxe_ring &to)
{
    return u64{entries} << to.slot_log2 <= RXE_MAX_RESIZE_BYTES;
}

// A copy that the compiler may not replace with later reads of the ring.
inline void copy_once(void *to, const u8 *slot, size_t bytes)
{
    __builtin_memcpy(to, slot, bytes);
    asm volatile("" : : "r"(to) : "memory");
}

class RingEnd {
public:
    RingEnd() = default;

    explicit RingEnd(const rxe_ring &ring)
        : shared_(static_cast<rxe_abi_ring *>(ring.memory)), mask_((1U << ring.slots_log2) - 1),
          slot_log2_(ring.slot_log2)
    {
        shared_->slot_log2 = slot_log2_;
        shared_->index_mask = mask_;
    }

    u8 *slot(u32 index) const
    {
        return reinterpret_cast<u8 *>(shared_ + 1) + (size_t{index & mask_} << slot_log2_);
    }

protected:
    rxe_abi_ring *shared_ = nullptr;
    u32 mask_ = 0;
    u32 slot_log2_ = 0;
    u32 producer_ = 0;
    u32 consumer_ = 0;
};

class RingReader : public RingEnd {
public:
    using RingEnd::RingEnd;

    u32 filled() const { return (kxx::load_acquire(shared_->producer) - consumer_) & mask_; }
    // The same for anyone but the reader, to whom it is only a hint.
    u32 seems_filled() const
    {
        return (kxx::load_acquire(shared_->producer) - kxx::load_acquire(shared_->consumer)) &
               mask_;
    }

    const u32 &producer_index() const { return shared_->producer; }
    const u8 *peek(u32 ahead = 0) const { return slot(consumer_ + ahead); }

    void consume(u32 count = 1)
    {
        consumer_ = (consumer_ + count) & mask_;
        kxx::store_release(shared_->consumer, consumer_);
    }
};

class RingWriter : public RingEnd {
public:
    using RingEnd::RingEnd;

    // rdma-core's ibv_end_poll() can leave its index one past ours; that is put right here.
    u32 filled()
    {
        const u32 before = (producer_ - consumer_) & mask_;
        consumer_ = kxx::load_acquire(shared_->consumer) & mask_;
        if (((producer_ - consumer_) & mask_) > before) {
            consumer_ = producer_;
            kxx::store_release(shared_->consumer, consumer_);
        }
        return (producer_ - consumer_) & mask_;
    }

    u32 reader_position() const { return kxx::load_acquire(shared_->consumer); }

    // An entry that the reader had not taken when filled() last looked.
    u8 *unread(u32 ahead) const { return slot(consumer_ + ahead); }

    // The next slot to fill, or null.
    u8 *claim() { return filled() < mask_ ? slot(producer_) : nullptr; }

    void publish()
    {
        producer_ = (producer_ + 1) & mask_;
        kxx::store_release(shared_->producer, producer_);
    }

    // Appends an entry of an older ring with slots of the same size. There must be room.
    void take_over(const u8 *entry)
    {
        copy_once(slot(producer_), entry, size_t{1} << slot_log2_);
        publish();
    }
};

} // namespace rxe
