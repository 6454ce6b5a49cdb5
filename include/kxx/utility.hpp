// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The few things of <utility>, <algorithm> and <bit> that a freestanding core needs.
#pragma once

#include <kxx/types.h>

namespace kxx {

template <typename T>
constexpr T &&move(T &value)
{
    return static_cast<T &&>(value);
}

template <typename T, typename U>
constexpr T exchange(T &variable, U value)
{
    T old = move(variable);
    variable = move(value);
    return old;
}

template <typename T>
constexpr T min(T a, T b)
{
    return b < a ? b : a;
}

template <typename T>
constexpr T max(T a, T b)
{
    return a < b ? b : a;
}

template <typename T>
constexpr T clamp(T value, T low, T high)
{
    return min(max(value, low), high);
}

template <typename T>
constexpr T div_round_up(T value, T unit)
{
    return value / unit + (value % unit != 0);
}

// The least n for which 2^n >= value.
constexpr u32 ceil_log2(u64 value)
{
    return value <= 1 ? 0 : 64 - __builtin_clzll(value - 1);
}

// A base for what has an identity.
struct Pinned {
    Pinned() = default;
    Pinned(const Pinned &) = delete;
    Pinned &operator=(const Pinned &) = delete;
};

} // namespace kxx
