// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "space.hpp"

#include "verbs.hpp"

#include <algorithm>
#include <cerrno>

namespace fake {

// Time passes between a look and its answer, so an invalidation can come between them.
class Space::Pager : public std::enable_shared_from_this<Pager> {
public:
    Pager(std::shared_ptr<Space> space, rxe_core_fetch *fetch)
        : space_(std::move(space)), fetch_(fetch)
    {
        space_->fetches++;
    }

    Pager(const Pager &) = delete;
    ~Pager() { end(); }

    void then(u64 nanoseconds, void (Pager::*step)())
    {
        run_pager(nanoseconds, [self = shared_from_this(), step] { (*self.*step)(); });
    }

    void ask()
    {
        const rxe_fetch_step step = rxe_core_fetch_next(fetch_, &look_);
        if (step == RXE_FETCH_DONE)
            end();
        else if (step == RXE_FETCH_PAUSE)
            then(look_.pause, &Pager::ask);
        else
            look();
    }

private:
    void look()
    {
        require(look_.pages > 0 && look_.pages <= RXE_LOOK_PAGES, "a look of a wrong size");
        frames_.clear();
        if (!space_->is_stuck(look_))
            result_ = space_->get_pages(look_, frames_);
        else if (rxe_core_fetch_is_outdated(fetch_))
            result_ = -EINTR;
        else
            return then(10 * kMillisecond, &Pager::look);
        then(space_->fault_time, &Pager::answer);
    }

    void answer()
    {
        rxe_core_fetch_found(fetch_, frames_.data(), result_);
        ask();
    }

    void end()
    {
        if (!fetch_)
            return;
        rxe_core_fetch_end(std::exchange(fetch_, nullptr));
        space_->fetches--;
    }

    const std::shared_ptr<Space> space_;
    rxe_core_fetch *fetch_;
    rxe_look look_{};
    std::vector<u8 *> frames_;
    int result_ = 0;
};

Space::Space(rxe_core_device *device, Memory &memory)
    : lock_(memory.lock), memory_(&memory), mappings_(memory.pages().count, Mapping::Swapped)
{
    check(rxe_core_space_create(device, this, mappings_.size(), memory.pages().shift, &core));
}

void Space::close()
{
    rxe_core_space_close(core);
    const std::lock_guard lock(*lock_);
    memory_ = nullptr;
}

void Space::change(size_t page, Mapping mapping)
{
    rxe_core_space_invalidate(core, page, page + 1);
    memory_->move_page(page);
    mappings_[page] = mapping;
}

void Space::remap(u32 offset, u32 bytes, Mapping mapping)
{
    const std::lock_guard lock(*lock_);
    if (!memory_ || bytes == 0)
        return;
    const rxe_pages pages = memory_->pages();
    const u64 first = (pages.offset + offset) >> pages.shift;
    const u64 end = ((pages.offset + offset + bytes - 1) >> pages.shift) + 1;
    rxe_core_space_invalidate(core, first, end);
    for (u64 page = first; page < end; page++) {
        memory_->move_page(page);
        mappings_[page] = mapping;
    }
}

void Space::shuffle(Random &random)
{
    const std::lock_guard lock(*lock_);
    if (!memory_)
        return;
    const u32 offset = random.percent(20) ? 0 : random.below(memory_->size);
    const u32 most = std::min(memory_->size - offset, random.pick({1U, 20'000U, ~0U}));
    remap(offset, random.between(1, most),
          random.pick({Mapping::Own, Mapping::Shared, Mapping::Swapped}));
}

void Space::serve()
{
    const std::lock_guard lock(*lock_);
    std::ranges::replace(mappings_, Mapping::Stuck, Mapping::Own);
}

rxe_page_counts Space::counts() const
{
    rxe_page_counts counts{};
    rxe_core_space_counts(core, &counts);
    return counts;
}

void Space::start(rxe_core_fetch *fetch)
{
    std::make_shared<Pager>(shared_from_this(), fetch)->then(5 * kMicrosecond, &Pager::ask);
}

bool Space::is_stuck(const rxe_look &look)
{
    const std::lock_guard lock(*lock_);
    require(look.first + look.pages <= mappings_.size(), "a look beyond the space");
    const auto first = mappings_.begin() + ptrdiff_t(look.first);
    return look.may_fault && look.is_needed &&
           std::count(first, first + look.pages, Mapping::Stuck);
}

int Space::get_pages(const rxe_look &look, std::vector<u8 *> &frames)
{
    const std::lock_guard lock(*lock_);
    int error = -ESRCH;
    for (u64 page = look.first; memory_ && page < look.first + look.pages; page++) {
        const Mapping mapping = mappings_[page];
        const bool is_read_only = mapping == Mapping::ReadOnly || mapping == Mapping::Shared;
        const bool is_there = mapping == Mapping::Own || (is_read_only && !look.to_write);
        const bool can_come = mapping == Mapping::Shared || mapping == Mapping::Swapped;
        error = mapping == Mapping::Stuck && look.may_fault ? -EAGAIN : -EFAULT;
        if (!is_there && !(can_come && look.may_fault))
            break;
        if (!is_there && mapping == Mapping::Shared)
            change(page, Mapping::Own);
        else if (!is_there)
            mappings_[page] = Mapping::Own;
        frames.push_back(memory_->pages().pages[page]);
    }
    return frames.empty() ? error : int(frames.size());
}

} // namespace fake

bool rxe_host_fetch_start(rxe_host_space *space, rxe_core_fetch *fetch, bool)
{
    static_cast<fake::Space *>(space)->start(fetch);
    return true;
}
