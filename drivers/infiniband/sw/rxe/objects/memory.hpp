// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/copy.hpp>
#include <objects/keys.hpp>

namespace rxe {

// A cursor over the bytes of a message, in registered memory or in a plain buffer. It takes a
// lease on each SGE as it gets there, and holds it until it moves on or is released.
class Memory : kxx::Pinned {
public:
    Memory() = default;
    explicit Memory(Bytes plain) : plain_(plain) {}

    Memory(const Keys &keys, const Claim &claim, Span<const Sge> sges, u64 offset)
        : keys_(&keys), claim_(claim), sges_(sges), offset_(offset)
    {
    }

    // The next bytes that lie side by side: at least one and at most `most`. Empty if a key
    // refuses them, their page is absent, or there are no more.
    Bytes next(u32 most)
    {
        if (!lease_.region || offset_ == sges_[0].length)
            return next_slowly(most);
        return next_leased(most);
    }

    // Up to `count` times `each` bytes, a power of two, as whole words that lie side by side in the
    // SGE at hand. Empty if not even `each` do, which is no failure: next() may have some.
    Bytes next_words(u32 each, u32 count)
    {
        if (!lease_.region || offset_ == sges_[0].length)
            return {};
        const Bytes run = next_leased(each * count);
        const size_t bytes = offset_in_word(run.data()) ? 0 : run.size() & -size_t{each};
        offset_ -= run.size() - bytes;
        absent_ = nullptr;
        return run.first(bytes);
    }

    // What next() was asked for, if it came back empty because a page is absent.
    Miss miss() const
    {
        return absent_ ? Miss{absent_, absent_at_, lacking_, u32(sges_[0].length - offset_),
                              claim_.writes()}
                       : Miss();
    }

    // The same for the next `bytes`, without touching them. It uses the cursor up.
    Miss first_miss(u32 bytes) { return keys_ && keys_->any_is_paged() ? search(bytes) : Miss(); }

    // Whether a program can change the bytes while they are read.
    bool may_change() const { return keys_; }

    // Call it after writing to the bytes that next() gave. A FLUSH may name a whole region, which
    // would take far too long to write back in one turn, so they are made durable at once.
    void wrote(Bytes run) const
    {
        if (lease_.region && lease_.region->pages.some_persistent)
            rxe_host_persist(run.data(), u32(run.size()));
    }

    // Starts on another message of the same owner. The lease stays if it serves.
    void restart(Span<const Sge> sges)
    {
        sges_ = sges;
        offset_ = 0;
        if (sges.empty() || !lease_.move_to(claim_, sges[0]))
            release();
    }

    // Ends the lease, which next() renews. Call it before taking any lock.
    void release()
    {
        reading_ = {};
        lease_ = {};
    }

private:
    Bytes next_slowly(u32 most);
    Bytes next_paged(u32 most);
    Miss search(u32 bytes);

    Bytes next_leased(u32 most)
    {
        most = kxx::min(most, u32(sges_[0].length - offset_));
        const Bytes run =
            reading_ ? next_paged(most) : lease_.region->run(lease_.offset + offset_, most);
        offset_ += run.size();
        return run;
    }

    Bytes plain_;
    const Keys *keys_ = nullptr;
    Claim claim_{};
    Span<const Sge> sges_; // from the current one on
    u64 offset_ = 0;       // from its start
    Lease lease_;
    PageMap::Reading reading_; // if its region is paged
    PageMap *absent_ = nullptr;
    u64 absent_at_ = 0;
    u32 lacking_ = 0;
};

} // namespace rxe
