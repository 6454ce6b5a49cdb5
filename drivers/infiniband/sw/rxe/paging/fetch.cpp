// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <paging/page_map.hpp>

namespace rxe {
namespace {

using kxx::Errno;

// Nanoseconds. Nothing cuts a pause short, so a long one is taken in parts.
constexpr u64 kLongestPause = 50'000'000;
constexpr u64 kPollingPause = 10'000'000;

} // namespace

// The fetch schedules the QP before it lets go of the wait, so only the lock tells for sure.
bool PageWait::is_pending()
{
    PageMap *map = map_.load();
    if (!map)
        return false;
    auto state = map->state_.lock();
    return map_.load();
}

void PageWait::abandon()
{
    if (PageMap *map = map_.load()) {
        auto state = map->state_.lock();
        if (map_.exchange(nullptr)) {
            fetch_->wait_ = nullptr;
            fetch_->is_abandoned_.store(true);
        }
    }
    result_ = Errno::None;
}

void Fetch::aim(const Miss &miss, Purpose purpose, u64 delay)
{
    auto end_of = [&](u64 bytes) { return ((miss.at + bytes - 1) >> miss.map->shift) + 1; };

    map_ = miss.map;
    wanted_ = {miss.at >> map_->shift, end_of(u64{miss.needed} + miss.likely)};
    needed_end_ = end_of(miss.needed);
    next_ = wanted_.first;
    not_before_ = delay ? rxe_host_now() + delay : 0;
    purpose_ = purpose;
    to_write_ = miss.to_write;
}

// A process has an eighth of the pool. Past a half, only one that has none yet gets a place.
bool Fetch::may_sleep(u32 sleepers, u32 of_its_process) const
{
    const u32 pool = is_for_a_qp() ? RXE_MAX_FAULT_PAGERS : RXE_MAX_PREFETCH_PAGERS;
    return of_its_process < pool / 8 && sleepers < (of_its_process ? pool / 2 : pool * 3 / 4);
}

rxe_fetch_step Fetch::next(rxe_look &look)
{
    if (is_abandoned_.load())
        return RXE_FETCH_DONE;
    if (const u64 now = rxe_host_now(); now < not_before_) {
        look.pause = kxx::min(not_before_ - now, kLongestPause);
        return RXE_FETCH_PAUSE;
    }

    bool has_look = find_absent();
    // A survey takes first what the process can write, and then what it can only read.
    if (!has_look && purpose_ == Purpose::Survey && kxx::exchange(to_write_, false)) {
        next_ = wanted_.first;
        has_look = find_absent();
    }
    if (!has_look)
        return RXE_FETCH_DONE;

    look.first = look_.first;
    look.pages = u32(look_.end - look_.first);
    look.to_write = to_write_;
    look.may_fault = purpose_ != Purpose::Survey;
    look.is_needed = next_ < needed_end_;
    return RXE_FETCH_LOOK;
}

// Begins a look, unless all that is wanted is present.
bool Fetch::find_absent()
{
    const PageTable &table = map_->table_;
    while (next_ < wanted_.end) {
        // An implicit region is longer than an address space.
        if (next_ >= table.pages()) {
            finish(Errno::Fault);
            break;
        }
        const u64 end = kxx::min(kxx::min(PageTable::end_of_leaf(next_), table.pages()),
                                 next_ < needed_end_ ? needed_end_ : wanted_.end);
        auto state = map_->state_.lock();
        while (next_ < end && table.find(next_, to_write_))
            next_++;
        if (next_ < end) {
            look_ = {next_, kxx::min(end, next_ + most_)};
            is_stale_.store(false);
            return true;
        }
    }
    return false;
}

// Making room may reclaim memory, which invalidates pages and frees nodes, so it holds no lock.
void Fetch::on_pages(kxx::Span<u8 *const> frames)
{
    PageTable &table = map_->table_;
    for (u32 lacking = 0; spares_.grow_to(lacking);) {
        auto state = map_->state_.lock();
        if (is_outdated()) {
            most_ = kxx::max(most_ / 2, 1U);
            return;
        }
        lacking = table.lacks(next_);
        if (lacking > spares_.size())
            continue;
        map_->count(*state, purpose_ == Purpose::Fault ? RXE_PAGE_FAULTS : RXE_PAGE_PREFETCH,
                    table.enter(next_, frames, to_write_, spares_));
        next_ += frames.size();
        most_ = RXE_LOOK_PAGES;
        return;
    }
    finish(Errno::NoMemory);
}

void Fetch::on_no_page(Errno why)
{
    if (why == Errno::Interrupted)
        return;
    if (why == Errno::Fault && purpose_ == Purpose::Survey)
        next_++;
    else if (why == Errno::Again && next_ < needed_end_)
        not_before_ = rxe_host_now() + kPollingPause;
    else
        finish(why == Errno::NoMemory ? why : Errno::Fault);
}

// A QP that gets as far as a later page will miss that one in its turn.
void Fetch::finish(Errno result)
{
    if (purpose_ != Purpose::Fault || next_ == wanted_.first)
        result_ = result;
    next_ = wanted_.end;
    to_write_ = false;
}

void Fetch::end()
{
    kxx::Box<Fetch> self; // freed once the lock is free
    auto state = map_->state_.lock();
    self = state->started.remove(*this);
    release_wait(result_);
    if (is_background)
        map_->launch_queued(*state);
}

void Fetch::attach(PageWait &wait)
{
    wait_ = &wait;
    wait.fetch_ = this;
    wait.map_.store(map_);
}

void Fetch::abandon(Errno result)
{
    is_abandoned_.store(true);
    release_wait(result);
}

// The last store frees the wait's owner to go.
void Fetch::release_wait(Errno result)
{
    PageWait *wait = kxx::exchange(wait_, nullptr);
    if (!wait)
        return;
    wait->result_ = result;
    if (wait->qp_)
        rxe_host_qp_schedule(wait->qp_);
    wait->map_.store(nullptr);
}

void Fetch::on_invalidation(const PageRange &range)
{
    if (look_.overlaps(range))
        is_stale_.store(true);
}

} // namespace rxe
