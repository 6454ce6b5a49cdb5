// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What a test can ask of the host that kxx_host.cpp implements, or threads/kxx_host.cpp.
#pragma once

#include <cstddef>
#include <functional>

namespace support {

// Allocations not yet freed. Every test ends with as many as it began with, or fails.
size_t live_allocations();

// Asked before each allocation; true makes it fail. Cleared after each test.
extern std::function<bool()> allocation_fails;

// Spinlocks held now, for a fake that must not be called under one.
int locks_held();

void rcu_lock();
void rcu_unlock();

// What the kernel runs in a softirq.
template <typename Action>
void as_rcu_reader(Action action)
{
    rcu_lock();
    action();
    rcu_unlock();
}

} // namespace support
