// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <kxx/atomic.hpp>
#include <kxx/lock.hpp>
#include <kxx/memory.hpp>

namespace rxe {

using kxx::Box;
using kxx::Errno;
using kxx::Result;

// Objects by number, from First on, for readers under RCU. Numbers are handed out in a cycle, so
// that a stale one stays unused for as long as it can. The table does not own the objects.
template <typename T, u32 First, u32 Count>
class Table {
public:
    T *find(u32 number) const
    {
        const u32 index = number - First;
        const Leaf *leaf = index < Count ? leaves_[index / kPerLeaf].load() : nullptr;
        return leaf ? leaf->slots[index % kPerLeaf].load() : nullptr;
    }

    // The first number from this one on that may be in use, or else one past the last.
    u32 skip_unused(u32 number) const
    {
        u32 index = kxx::max(number, First) - First;
        while (index < Count && !leaves_[index / kPerLeaf].load())
            index += kPerLeaf - index % kPerLeaf;
        return First + kxx::min(index, Count);
    }

    void start_at(u32 any) { cursor_.lock()->next = any % Count; }

    Result<u32> insert(T &object)
    {
        auto cursor = cursor_.lock();
        if (cursor->used == Count)
            return Errno::NoMemory;

        const u32 index = next_free(cursor->next);
        kxx::Atomic<Leaf *> &place = leaves_[index / kPerLeaf];
        if (!place.load())
            place.store(KXX_TRY(kxx::make<Leaf>(KXX_ATOMIC)).release());
        place.load()->slots[index % kPerLeaf].store(&object);
        place.load()->used++;
        cursor->used++;
        cursor->next = (index + 1) % Count;
        return First + index;
    }

    void remove(u32 number)
    {
        const u32 index = number - First;
        auto cursor = cursor_.lock();
        Leaf *leaf = leaves_[index / kPerLeaf].load();
        leaf->slots[index % kPerLeaf].store(nullptr);
        cursor->used--;
        if (--leaf->used == 0)
            kxx::destroy(leaves_[index / kPerLeaf].exchange(nullptr));
    }

private:
    static constexpr u32 kPerLeaf = 509;

    struct Leaf : kxx::RcuFreed {
        u32 used = 0;
        kxx::Atomic<T *> slots[kPerLeaf];
    };
    static_assert(sizeof(Leaf) == 4096);

    struct Cursor {
        u32 next = 0;
        u32 used = 0;
    };

    u32 next_free(u32 index) const
    {
        while (find(First + index)) {
            const bool full = leaves_[index / kPerLeaf].load()->used == kPerLeaf;
            index += full ? kPerLeaf - index % kPerLeaf : 1;
            if (index >= Count)
                index = 0;
        }
        return index;
    }

    kxx::Guarded<Cursor> cursor_{"rxe table"};
    kxx::Atomic<Leaf *> leaves_[kxx::div_round_up(Count, kPerLeaf)];
};

// A limit on how many of something there are, for what has no number.
template <u32 Limit>
class Quota {
public:
    Result<> take()
    {
        if (used_.fetch_add(1) < Limit)
            return {};
        give_back();
        return Errno::NoMemory;
    }

    void give_back() { used_.fetch_sub(1); }

private:
    kxx::Atomic<u32> used_;
};

} // namespace rxe
