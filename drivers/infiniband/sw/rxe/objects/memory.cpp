// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/memory.hpp>

namespace rxe {

Bytes Memory::next_slowly(u32 most)
{
    if (!keys_)
        return kxx::exchange(plain_, plain_.after(most)).first(most);

    release();
    for (; !sges_.empty() && offset_ >= sges_[0].length; sges_ = sges_.after(1))
        offset_ -= sges_[0].length;
    if (!sges_.empty())
        lease_ = keys_->lease(claim_, sges_[0]);
    if (!lease_.region)
        return {};
    if (PageMap *map = map_of(lease_.region->pages))
        reading_ = PageMap::Reading(*map);
    return next_leased(most);
}

Bytes Memory::next_paged(u32 most)
{
    const rxe_pages &pages = lease_.region->pages;
    const u64 at = pages.offset + lease_.offset + offset_;
    const u64 page_bytes = 1ULL << pages.shift;
    const u64 within = at & (page_bytes - 1);
    if (u8 *page = map_of(pages)->find(at >> pages.shift, claim_.writes()))
        return {page + within, kxx::min<u64>(most, page_bytes - within)};

    absent_ = map_of(pages);
    absent_at_ = at;
    lacking_ = most;
    return {};
}

Miss Memory::search(u32 bytes)
{
    for (Bytes run; bytes > 0 && !(run = next(bytes)).empty();) {
        bytes -= u32(run.size());
        if (!reading_) {
            const u32 pinned = kxx::min(bytes, u32(sges_[0].length - offset_));
            offset_ += pinned;
            bytes -= pinned;
        }
    }
    release();
    return miss();
}

} // namespace rxe
