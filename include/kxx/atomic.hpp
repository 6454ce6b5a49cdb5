// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <kxx/utility.hpp>

namespace kxx {

template <typename T>
inline T load_acquire(const T &variable)
{
    T value;
    __atomic_load(&variable, &value, __ATOMIC_ACQUIRE); // Clang's _n forms take no scoped enum
    return value;
}

template <typename T>
inline void store_release(T &variable, T value)
{
    __atomic_store(&variable, &value, __ATOMIC_RELEASE);
}

// As the kernel's smp_mb__after_atomic(). C++ orders a sequentially consistent change only with
// other such operations, and so, on arm64, not before the plain load in a spin_trylock().
template <typename T>
inline T with_barrier_after(T result)
{
#ifndef __x86_64__
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
    return result;
}

// Loads acquire and stores release. What does both is a full barrier, as in the kernel.
template <typename T>
class Atomic : Pinned {
public:
    constexpr Atomic(T value = {}) : value_(value) {}

    T load() const { return load_acquire(value_); }
    void store(T value) { store_release(value_, value); }
    T exchange(T value)
    {
        return with_barrier_after(__atomic_exchange_n(&value_, value, __ATOMIC_SEQ_CST));
    }
    T fetch_add(T value)
    {
        return with_barrier_after(__atomic_fetch_add(&value_, value, __ATOMIC_SEQ_CST));
    }
    T fetch_sub(T value)
    {
        return with_barrier_after(__atomic_fetch_sub(&value_, value, __ATOMIC_SEQ_CST));
    }
    T fetch_or(T value)
    {
        return with_barrier_after(__atomic_fetch_or(&value_, value, __ATOMIC_SEQ_CST));
    }
    T fetch_and(T value)
    {
        return with_barrier_after(__atomic_fetch_and(&value_, value, __ATOMIC_SEQ_CST));
    }

    // On failure, `expected` becomes what was found.
    bool compare_exchange(T &expected, T desired)
    {
        return with_barrier_after(__atomic_compare_exchange_n(&value_, &expected, desired, false,
                                                              __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    }

private:
    T value_;
};

} // namespace kxx
