// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// kxx/host.h for one thread. A wait that only another thread could end is a deadlock, and aborts.
#include "kxx_host.hpp"

#include <kxx/host.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

size_t live;
int held;
int rcu_depth;
std::vector<void *> after_grace;

void require(bool condition, const char *complaint)
{
    if (condition)
        return;
    std::fprintf(stderr, "kxx host: %s\n", complaint);
    std::abort();
}

} // namespace

namespace support {

std::function<bool()> allocation_fails;

size_t live_allocations()
{
    return live;
}

int locks_held()
{
    return held;
}

} // namespace support

void *kxx_alloc(size_t bytes, kxx_context context)
{
    require(context == KXX_ATOMIC || (held == 0 && rcu_depth == 0), "sleeping while atomic");
    if (support::allocation_fails && support::allocation_fails())
        return nullptr;
    live++;
    return std::calloc(1, bytes);
}

void kxx_free(void *memory)
{
    live -= memory != nullptr;
    std::free(memory);
}

void support::rcu_lock()
{
    rcu_depth++;
}

void support::rcu_unlock()
{
    if (--rcu_depth > 0)
        return;
    for (void *memory : after_grace)
        kxx_free(memory);
    after_grace.clear();
}

void kxx_free_rcu(void *memory, kxx_rcu *rcu)
{
    require(reinterpret_cast<char *>(rcu) - static_cast<char *>(memory) < 4096, "RCU head too far");
    if (rcu_depth > 0)
        after_grace.push_back(memory);
    else
        kxx_free(memory);
}

void kxx_lock_init(kxx_lock *lock, kxx_lock_class *, const char *)
{
    *lock = {};
}

bool kxx_trylock_plain(kxx_lock *lock)
{
    if (lock->opaque[0])
        return false;
    lock->opaque[0] = 1;
    held++;
    return true;
}

void kxx_lock_plain(kxx_lock *lock)
{
    require(kxx_trylock_plain(lock), "lock taken twice");
}

void kxx_unlock_plain(kxx_lock *lock)
{
    require(lock->opaque[0], "unlock of a free lock");
    lock->opaque[0] = 0;
    held--;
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
    require(false, "busy wait for oneself");
}
