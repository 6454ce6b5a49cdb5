// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// On-demand paging: a region that pins nothing, and follows its process's mappings.
//
// A PageMap mirrors the pages that the device has used and the process still has. Runners look
// pages up in it with no lock. They may be in a softirq and cannot fault, so a page that is absent
// is a Miss: the step stops, a Fetch brings the page in from a thread that may sleep, and the step
// runs again. Every step is made so that it can: see objects/page_waits.hpp.
//
// Before the host takes a page from the process, or a right to it, it calls invalidate(). That
// clears the entries, and then waits for every Reading that may have seen them. New ones are never
// kept out, so a change to one page costs the others nothing. Readings count themselves on one of
// two sides, and each side is waited for while newcomers use the other.
#pragma once

#include <kxx/lock.hpp>
#include <paging/fetch.hpp>

namespace rxe {

class PageMap : public kxx::RcuFreed {
public:
    // While it lasts, what find() returns stays the process's. Its holder takes no lock.
    class Reading {
    public:
        Reading() = default;
        explicit Reading(PageMap &map) : side_(&map.readers_[map.side_.load() % 2])
        {
            side_->fetch_add(1);
        }
        Reading(Reading &&other) noexcept : side_(kxx::exchange(other.side_, nullptr)) {}
        ~Reading() { reset(nullptr); }

        Reading &operator=(Reading &&other) noexcept
        {
            reset(kxx::exchange(other.side_, nullptr));
            return *this;
        }

        explicit operator bool() const { return side_; }

    private:
        void reset(kxx::Atomic<u32> *side)
        {
            if (kxx::Atomic<u32> *old = kxx::exchange(side_, side))
                old->fetch_sub(1);
        }

        kxx::Atomic<u32> *side_ = nullptr;
    };

    PageMap(rxe_host_device *device, rxe_host_space *space, u64 pages, u32 page_shift)
        : shift(page_shift), table_(pages), space_(space), state_("rxe page map", device)
    {
    }

    // Once no fetch is left.
    ~PageMap() { invalidate({0, table_.pages()}); }

    u8 *find(u64 page, bool to_write) const { return table_.find(page, to_write); }
    // Never sleeps. Once it has returned, nobody touches those pages.
    void invalidate(PageRange range);

    // Without a `wait`, it takes its turn among the region's other prefetches. For an RCU reader.
    kxx::Result<> start(kxx::Box<Fetch> fetch, PageWait *wait);
    // The region is gone. Its fetches end soon, but nobody waits for them, nor counts them.
    void close();

    rxe_page_counts counts() const
    {
        return {faulted_.load(), invalidated_.load(), prefetched_.load()};
    }

    const u32 shift;

private:
    friend class Fetch;
    friend class PageWait;

    struct State {
        rxe_host_device *device; // null once it is closed
        kxx::List<Fetch> started{};
        kxx::List<Fetch> queued{};
        u32 prefetches = 0; // in the background, of which one has started
    };

    void wait_for_readers();
    bool launch(State &state, kxx::Box<Fetch> fetch);
    void launch_queued(State &state);
    void count(State &state, rxe_counter counter, u32 pages);

    PageTable table_; // changes under the lock
    kxx::Atomic<u32> side_;
    kxx::Atomic<u32> readers_[2];
    rxe_host_space *const space_;
    kxx::Guarded<State> state_;
    kxx::Atomic<u64> faulted_;
    kxx::Atomic<u64> invalidated_;
    kxx::Atomic<u64> prefetched_;
};

// What is behind C's handle.
inline PageMap *map_of(const rxe_pages &pages)
{
    return reinterpret_cast<PageMap *>(pages.space);
}

} // namespace rxe
