// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Threads that stand for a kernel's CPUs.
#pragma once

#include <rxe/fake/basics.hpp>

#include <condition_variable>
#include <functional>
#include <map>
#include <thread>

namespace threads {

// Nanoseconds.
u64 now();

// This thread's own.
fake::Random &random();

// Now and then, lets another thread overtake this one, as an interrupt would. Locks call it, so
// that two CPUs are enough to meet in a window of a few instructions.
void jostle();

// Aborts after half a minute. It adds no synchronisation to that of `done`.
void wait_until(const std::function<bool()> &done, const char *complaint);

// Returns when all have.
void in_parallel(const std::vector<std::function<void()>> &actions);

// Runs tasks in the order of their times, and then of their coming.
class Cpu {
public:
    void at(u64 time, std::function<void()> task);
    void soon(std::function<void()> task) { at(now(), std::move(task)); }
    // Must precede its end. Tasks that have not begun never will.
    void stop();

private:
    void run();

    std::mutex mutex_;
    std::condition_variable changed_;
    std::multimap<u64, std::function<void()>> tasks_;
    bool stopped_ = false;
    std::thread thread_{[this] { run(); }};
};

} // namespace threads
