// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What every part of a fake host uses.
#pragma once

#include "packet.hpp"

#include <host.h>

namespace fake {

inline constexpr u64 kMicrosecond = 1000;
inline constexpr u64 kMillisecond = 1000 * kMicrosecond;
inline constexpr u64 kSecond = 1000 * kMillisecond;

// SplitMix64. The standard distributions differ between libraries, and a seed must not.
class Random {
public:
    explicit Random(u64 seed) : state_(seed) {}

    u64 next();
    u32 below(u64 bound) { return next() % bound; }
    u32 between(u32 low, u32 high) { return low + below(u64{high} - low + 1); }
    bool percent(u32 chance) { return chance && below(100) < chance; }
    Data data(size_t bytes);

    template <typename T, size_t N>
    T pick(const T (&choices)[N])
    {
        return choices[below(N)];
    }

private:
    u64 state_;
};

// Aborts: the core has broken a rule of host.h, and may be holding locks.
void require(bool condition, const char *complaint);

// What this CPU has.
rxe_simd best_simd();

} // namespace fake
