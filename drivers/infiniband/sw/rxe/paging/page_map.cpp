// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <paging/page_map.hpp>

namespace rxe {

// Interrupts are off for one leaf at a time. Nothing enters the part that is done: see fetch.hpp.
void PageMap::invalidate(PageRange range)
{
    for (bool is_first = true; !range.empty(); is_first = false) {
        PageTable::Spares emptied; // freed once the lock is free
        auto state = state_.lock();
        if (is_first)
            for (Fetch &fetch : state->started)
                fetch.on_invalidation(range);
        if (const u32 pages = table_.remove_some(range, emptied)) {
            wait_for_readers();
            count(*state, RXE_PAGE_INVALIDATIONS, pages);
        }
    }
}

// Under the lock, so that another invalidation of the same pages cannot return before this one.
void PageMap::wait_for_readers()
{
    for (u32 sides = 0; sides < 2; sides++) {
        const kxx::Atomic<u32> &readers = readers_[side_.fetch_add(1) % 2];
        while (readers.load())
            kxx_relax();
    }
}

kxx::Result<> PageMap::start(kxx::Box<Fetch> fetch, PageWait *wait)
{
    auto state = state_.lock();
    if (!state->device)
        return kxx::Errno::NoEntry;

    if (wait) {
        Fetch &launched = *fetch;
        if (!launch(*state, kxx::move(fetch)))
            return kxx::Errno::NoMemory;
        launched.attach(*wait);
        return {};
    }

    if (state->prefetches == RXE_MAX_PREFETCHES)
        return kxx::Errno::NoMemory;
    fetch->is_background = true;
    if (state->prefetches > 0)
        state->queued.push_back(kxx::move(fetch));
    else if (!launch(*state, kxx::move(fetch)))
        return kxx::Errno::NoMemory;
    state->prefetches++;
    return {};
}

bool PageMap::launch(State &state, kxx::Box<Fetch> fetch)
{
    if (!rxe_host_fetch_start(space_, reinterpret_cast<rxe_core_fetch *>(fetch.get()),
                              fetch->is_for_a_qp()))
        return false;
    state.started.push_back(kxx::move(fetch));
    return true;
}

// A prefetch in the background promises nothing, so one that cannot start is left out.
void PageMap::launch_queued(State &state)
{
    state.prefetches--;
    while (!state.queued.empty() && !launch(state, state.queued.pop_front()))
        state.prefetches--;
}

void PageMap::close()
{
    kxx::List<Fetch> queued; // freed once the lock is free
    auto state = state_.lock();
    state->device = nullptr;
    queued.splice(state->queued);
    for (Fetch &fetch : state->started)
        fetch.abandon(kxx::Errno::NoEntry);
}

void PageMap::count(State &state, rxe_counter counter, u32 pages)
{
    kxx::Atomic<u64> &own = counter == RXE_PAGE_FAULTS     ? faulted_
                            : counter == RXE_PAGE_PREFETCH ? prefetched_
                                                           : invalidated_;
    own.store(own.load() + pages);
    if (state.device)
        rxe_host_count(state.device, counter, pages);
}

} // namespace rxe
