// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <paging/page_table.hpp>

namespace rxe {

kxx::Result<> PageTable::Spares::grow_to(u32 nodes)
{
    while (size_ < nodes)
        push(KXX_TRY(kxx::make<Node>(KXX_MAY_SLEEP)).release());
    return {};
}

u32 PageTable::lacks(u64 page) const
{
    u32 level = levels_;
    for (u64 node = root_.load(); node && --level > 0;)
        node = slot(node, level, page).load();
    return level;
}

u32 PageTable::enter(u64 first, kxx::Span<u8 *const> frames, bool writable, Spares &spares)
{
    Slot *at = &root_;
    for (u32 level = levels_; level-- > 0;) {
        if (!at->load())
            at->store(reinterpret_cast<u64>(spares.pop()));
        at = &slot(at->load(), level, first);
    }

    u32 gained = 0;
    for (u8 *frame : frames) {
        const u64 before = at->load();
        if (!before || (writable && !(before & kWritable))) {
            at->store(reinterpret_cast<u64>(frame) | (writable ? kWritable : 0));
            gained++;
        }
        at++;
    }
    return gained;
}

u32 PageTable::remove_some(PageRange &range, Spares &emptied)
{
    range.end = kxx::min(range.end, pages_);
    while (!range.empty()) {
        Slot *path[kMostLevels] = {}; // what points to the node of each level
        Slot *at = &root_;
        u32 level = levels_;
        for (; level > 0 && at->load(); at = &slot(at->load(), level, range.first))
            path[--level] = at;
        if (level > 0) {
            const u64 absent = 1ULL << level * kBits; // pages below a node that does not exist
            range.first = (range.first | (absent - 1)) + 1;
            continue;
        }

        u32 removed = 0;
        for (const u64 end = kxx::min(range.end, end_of_leaf(range.first)); range.first < end;
             range.first++, at++) {
            removed += at->load() != 0;
            at->store(0);
        }
        prune(path, emptied);
        return removed;
    }
    return 0;
}

void PageTable::prune(Slot *const (&path)[kMostLevels], Spares &emptied)
{
    for (u32 level = 0; level < kMostLevels && path[level]; level++) {
        auto *node = reinterpret_cast<Node *>(path[level]->load());
        for (const Slot &each : node->slots)
            if (each.load())
                return;
        path[level]->store(0);
        emptied.push(node);
    }
}

} // namespace rxe
