// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <host.h>
#include <kxx/atomic.hpp>
#include <kxx/lock.hpp>

namespace rxe {

// A section in which a QP may run, if there can be one here. There always can where sleep is
// allowed.
class RunSection : kxx::Pinned {
public:
    RunSection() : entered_(rxe_host_enter()) {}

    ~RunSection()
    {
        if (entered_)
            rxe_host_leave();
    }

    explicit operator bool() const { return entered_; }

private:
    const bool entered_;
};

// The right to run a QP, which one CPU has at a time. Whoever has work for the QP offers it, and
// runs a turn if the runner is free; otherwise its holder is sure to see the work. So whoever takes
// the lock by other means must make an offer afterwards.
class Runner : public kxx::SpinLock<Runner> {
public:
    Runner() : SpinLock("rxe runner") {}

    // turn() returns whether it did all that can be done. False means that work is left, and that
    // nobody else will see to it.
    template <typename Turn>
    bool offer(Turn turn)
    {
        // A full barrier: either the lock is seen free below, or its holder sees the flag.
        has_work_.exchange(true);
        // A second turn takes what came during the first.
        for (int turns = 0; turns < 2; turns++) {
            if (!try_lock())
                return true;
            has_work_.exchange(false);
            const bool finished = turn();
            unlock();
            if (!finished)
                return false;
            // Whoever failed to take the lock has set the flag, which only a holder clears.
            __atomic_thread_fence(__ATOMIC_SEQ_CST);
            if (!has_work_.load())
                return true;
        }
        return false;
    }

private:
    kxx::Atomic<bool> has_work_;
};

} // namespace rxe
