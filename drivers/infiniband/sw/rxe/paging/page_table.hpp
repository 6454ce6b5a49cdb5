// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Where each page of a paged region is, if it is present.
//
// It is a radix tree as deep as the region is long. A node exists only while a page below it is
// present, so an empty table costs nothing, and a dense one 8 bytes for each page.
#pragma once

#include <kxx/atomic.hpp>
#include <kxx/memory.hpp>

namespace rxe {

// Pages by their number in a region.
struct PageRange {
    u64 first = 0;
    u64 end = 0;

    bool empty() const { return first >= end; }
    bool overlaps(const PageRange &other) const { return first < other.end && other.first < end; }
};

// find() needs no lock, but its caller must keep nodes from being freed. One caller at a time uses
// the rest, none of which allocates or frees.
class PageTable : kxx::Pinned {
    static constexpr u32 kBits = 9;
    static constexpr u32 kMostLevels = 6;

public:
    static constexpr u32 kFanOut = 1 << kBits;
    static constexpr u64 kMostPages = 1ULL << kBits * kMostLevels;

    struct Node {
        kxx::Atomic<u64> slots[kFanOut]; // each a node, a page with kWritable, or zero
    };

    // The nodes of one path, on their way in or out.
    class Spares {
    public:
        u32 size() const { return size_; }
        // May sleep.
        kxx::Result<> grow_to(u32 nodes);
        void push(Node *node) { nodes_[size_++] = kxx::Box<Node>(node); }
        Node *pop() { return nodes_[--size_].release(); }

    private:
        kxx::Box<Node> nodes_[kMostLevels];
        u32 size_ = 0;
    };

    explicit PageTable(u64 pages)
        : pages_(pages), levels_(kxx::max(kxx::div_round_up(kxx::ceil_log2(pages), kBits), 1U))
    {
    }

    u64 pages() const { return pages_; }
    static u64 end_of_leaf(u64 page) { return (page | (kFanOut - 1)) + 1; }

    u8 *find(u64 page, bool to_write) const
    {
        u64 entry = page < pages_ ? root_.load() : 0;
        for (u32 level = levels_; entry && level-- > 0;)
            entry = slot(entry, level, page).load();
        return to_write && !(entry & kWritable) ? nullptr
                                                : reinterpret_cast<u8 *>(entry & ~kWritable);
    }

    // How many spares enter() needs for this page.
    u32 lacks(u64 page) const;
    // The frames are those of pages in one leaf. Returns how many have gained a right.
    u32 enter(u64 first, kxx::Span<u8 *const> frames, bool writable, Spares &spares);
    // Takes out what the range has in its first leaf that exists, and moves the range's start past
    // that. Returns how many pages those were.
    u32 remove_some(PageRange &range, Spares &emptied);

private:
    using Slot = kxx::Atomic<u64>;

    static constexpr u64 kWritable = 1;

    // Leaves are at level 0.
    static Slot &slot(u64 node, u32 level, u64 page)
    {
        return reinterpret_cast<Node *>(node)->slots[(page >> level * kBits) % kFanOut];
    }

    static void prune(Slot *const (&path)[kMostLevels], Spares &emptied);

    const u64 pages_;
    const u32 levels_;
    Slot root_;
};

} // namespace rxe
