// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Bringing pages into a PageMap.
//
// A thread of the host's asks the Fetch what to look at, finds those pages in the process, and
// hands them in. The process may lose one meanwhile. An invalidation that begins after next() marks
// the look as stale, and one that began before is over by the time the host looks, so what enters
// the table is true. A stale look is taken again, over fewer pages.
//
// A look can sleep for ever, as under userfaultfd. So nothing waits for a fetch but its PageWait,
// which can walk away. A fetch that is abandoned touches neither the QP nor the device again.
#pragma once

#include <kxx/list.hpp>
#include <paging/page_table.hpp>
#include <types.h>

namespace rxe {

class Fetch;
class PageMap;

// Bytes of a paged region that are wanted, and of which at least the first is absent.
struct Miss {
    PageMap *map = nullptr; // for an RCU reader; null if nothing was missed
    u64 at = 0;             // from the start of the region's first page
    u32 needed = 0;         // which will certainly be used
    u32 rest = 0;           // to the end of their SGE
    bool to_write = false;
    u32 likely = 0; // after those needed: worth having, but not worth waiting for

    explicit operator bool() const { return map; }
    // For a message that fills the SGE.
    Miss whole() const { return {map, at, rest, rest, to_write}; }
    Miss and_likely(u32 bytes) const
    {
        return {map, at, needed, rest, to_write, kxx::min(bytes, rest - needed)};
    }
};

// Somebody's interest in one fetch at a time. Its owner is an RCU reader when it calls.
class PageWait : kxx::Pinned {
public:
    // The QP, if there is one, is scheduled when a fetch ends.
    explicit PageWait(rxe_host_qp *qp = nullptr) : qp_(qp) {}

    bool is_pending();
    // Once it is not: Fault, NoMemory, or NoEntry if the region has gone.
    kxx::Errno result() const { return result_; }
    // It must not be pending when it is destroyed.
    void abandon();

private:
    friend class Fetch;

    rxe_host_qp *const qp_;
    kxx::Atomic<PageMap *> map_; // while it is pending; its lock guards the rest
    Fetch *fetch_ = nullptr;
    kxx::Errno result_ = kxx::Errno::None;
};

class Fetch : public kxx::ListNode<Fetch> {
public:
    enum class Purpose : u8 {
        Fault,    // it fails only if the first page cannot be had
        Prefetch, // it fails at any that cannot
        Survey,   // it takes what the process has, and passes over the rest
    };

    // Before it starts. Its first look waits for `delay` nanoseconds.
    void aim(const Miss &miss, Purpose purpose, u64 delay = 0);

    // For its thread; core.h describes them.
    rxe_fetch_step next(rxe_look &look);
    void on_pages(kxx::Span<u8 *const> frames);
    void on_no_page(kxx::Errno why);
    void end();

    // Any context.
    bool is_for_a_qp() const { return purpose_ == Purpose::Fault; }
    bool may_sleep(u32 sleepers, u32 of_its_process) const;
    bool is_outdated() const { return is_stale_.load() || is_abandoned_.load(); }

    // Under the map's lock.
    void attach(PageWait &wait);
    void abandon(kxx::Errno result);
    void on_invalidation(const PageRange &range);
    bool is_background = false;

private:
    friend class PageWait;

    bool find_absent();
    void release_wait(kxx::Errno result);
    void finish(kxx::Errno result);

    PageMap *map_ = nullptr;
    PageRange wanted_;
    u64 needed_end_ = 0;
    u64 next_ = 0;
    u64 not_before_ = 0;
    u32 most_ = RXE_LOOK_PAGES;
    Purpose purpose_ = Purpose::Fault;
    bool to_write_ = false;
    kxx::Errno result_ = kxx::Errno::None;
    PageTable::Spares spares_;

    // These change under the map's lock.
    PageRange look_;
    PageWait *wait_ = nullptr;
    kxx::Atomic<bool> is_stale_;
    kxx::Atomic<bool> is_abandoned_;
};

} // namespace rxe
