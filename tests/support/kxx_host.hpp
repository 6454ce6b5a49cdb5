// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What a test can ask of the host that tests/support/kxx_host.cpp implements.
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

} // namespace support
