// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// kxx/host.h for many threads. Each function orders memory only as far as the kernel's does:
// any more would hide races from ThreadSanitizer.
#include "cpu.hpp"

#include <kxx/host.h>
#include <support/kxx_host.hpp>

#include <atomic>
#include <cstdlib>
#include <utility>

using fake::require;

namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

std::atomic<size_t> live;
thread_local int held;

// RCU. A reader's count is odd while it reads. A thread keeps its slot for good.
std::atomic<u64> readers[4096];
std::atomic<u32> reader_slots;
thread_local int rcu_depth;

std::atomic<u64> &this_reader()
{
    thread_local const u32 slot = reader_slots.fetch_add(1, kRelaxed);
    require(slot < std::size(readers), "too many threads");
    return readers[slot];
}

void wait_for_readers()
{
    for (u32 slot = 0; slot < reader_slots; slot++) {
        const u64 seen = readers[slot];
        threads::wait_until([&] { return seen % 2 == 0 || readers[slot] != seen; },
                            "a grace period never ends");
    }
}

struct Reclaimer : threads::Cpu {
    ~Reclaimer() { stop(); }
} reclaimer;

} // namespace

std::function<bool()> support::allocation_fails;

size_t support::live_allocations()
{
    std::atomic<bool> reclaimed = false;
    reclaimer.soon([&] { reclaimed = true; });
    threads::wait_until([&] { return reclaimed.load(); }, "memory is never reclaimed");
    return live;
}

int support::locks_held()
{
    return held;
}

void support::rcu_lock()
{
    if (rcu_depth++ == 0)
        this_reader()++;
}

void support::rcu_unlock()
{
    if (--rcu_depth == 0)
        this_reader()++;
}

void *kxx_alloc(size_t bytes, kxx_context context)
{
    require(context == KXX_ATOMIC || (held == 0 && rcu_depth == 0), "sleeping while atomic");
    live.fetch_add(1, kRelaxed);
    return std::calloc(1, bytes);
}

void kxx_free(void *memory)
{
    live.fetch_sub(memory != nullptr, kRelaxed);
    std::free(memory);
}

void kxx_free_rcu(void *memory, kxx_rcu *)
{
    reclaimer.soon([memory] {
        wait_for_readers();
        kxx_free(memory);
    });
}

void kxx_lock_init(kxx_lock *lock, kxx_lock_class *, const char *)
{
    *lock = {};
}

bool kxx_trylock_plain(kxx_lock *lock)
{
    u32 free = 0;
    threads::jostle();
    const bool taken = __atomic_compare_exchange_n(lock->opaque, &free, 1, false, __ATOMIC_ACQUIRE,
                                                   __ATOMIC_RELAXED);
    held += taken;
    return taken;
}

void kxx_lock_plain(kxx_lock *lock)
{
    threads::wait_until([lock] { return kxx_trylock_plain(lock); }, "a lock is never free");
}

void kxx_unlock_plain(kxx_lock *lock)
{
    threads::jostle();
    held--;
    __atomic_store_n(lock->opaque, 0, __ATOMIC_RELEASE);
    threads::jostle();
}

unsigned long kxx_lock_irqsave(kxx_lock *lock)
{
    kxx_lock_plain(lock);
    return 0;
}

void kxx_unlock_irqrestore(kxx_lock *lock, unsigned long)
{
    kxx_unlock_plain(lock);
}

void kxx_relax()
{
    threads::jostle();
}
