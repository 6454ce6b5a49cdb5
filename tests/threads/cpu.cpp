// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "cpu.hpp"

#include <atomic>

namespace threads {
namespace {

using Clock = std::chrono::steady_clock;

void nap()
{
    std::this_thread::sleep_for(std::chrono::microseconds(1));
}

} // namespace

u64 now()
{
    return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

fake::Random &random()
{
    static std::atomic<u64> seeds;
    thread_local fake::Random own(seeds.fetch_add(1, std::memory_order_relaxed));
    return own;
}

void jostle()
{
    if (random().percent(5))
        nap();
}

void wait_until(const std::function<bool()> &done, const char *complaint)
{
    for (const u64 end = now() + 30 * fake::kSecond; !done(); nap())
        fake::require(now() < end, complaint);
}

void in_parallel(const std::vector<std::function<void()>> &actions)
{
    const std::vector<std::jthread> running(actions.begin(), actions.end());
}

void Cpu::at(u64 time, std::function<void()> task)
{
    const std::lock_guard lock(mutex_);
    tasks_.emplace(time, std::move(task));
    changed_.notify_one();
}

void Cpu::stop()
{
    at(0, [this] { stopped_ = true; });
    thread_.join();
}

void Cpu::run()
{
    std::unique_lock lock(mutex_);
    while (!stopped_) {
        if (tasks_.empty()) {
            changed_.wait(lock);
        } else if (const u64 time = tasks_.begin()->first; time > now()) {
            changed_.wait_until(lock, Clock::time_point(std::chrono::nanoseconds(time)));
        } else {
            const auto task = tasks_.extract(tasks_.begin());
            lock.unlock();
            task.mapped()();
            lock.lock();
        }
    }
}

} // namespace threads
