// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <kxx/atomic.hpp>
#include <kxx/host.h>

namespace rxe {

// Counts the users of an object, and lets its owner shut them out. A user neither sleeps nor
// waits for the network, and does a bounded amount of work, so the owner just spins.
class Gate {
public:
    bool enter()
    {
        u32 seen = state_.load();
        while (seen & kOpen)
            if (state_.compare_exchange(seen, seen + 1))
                return true;
        return false;
    }

    void leave() { state_.fetch_sub(1); }

    bool is_open() const { return state_.load() & kOpen; }
    void open() { state_.fetch_or(kOpen); }

    // Returns once nobody is inside.
    void close()
    {
        state_.fetch_and(~kOpen);
        while (state_.load() & ~kOpen)
            kxx_relax();
    }

private:
    static constexpr u32 kOpen = 1U << 31;

    kxx::Atomic<u32> state_;
};

// A stay inside the gate of a T. Empty if there was no T, or its gate was closed.
template <typename T>
class Pass {
public:
    Pass() = default;
    explicit Pass(T *object) : object_(object && object->gate.enter() ? object : nullptr) {}
    Pass(Pass &&other) noexcept : object_(kxx::exchange(other.object_, nullptr)) {}
    ~Pass() { reset(nullptr); }

    Pass &operator=(Pass &&other) noexcept
    {
        reset(kxx::exchange(other.object_, nullptr));
        return *this;
    }

    explicit operator bool() const { return object_; }
    T *operator->() const { return object_; }
    T &operator*() const { return *object_; }

private:
    void reset(T *object)
    {
        if (T *old = kxx::exchange(object_, object))
            old->gate.leave();
    }

    T *object_ = nullptr;
};

} // namespace rxe
