// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// CRC-32 by tables, for the few words of a header and for what the faster engines leave over.
#pragma once

#include <kxx/types.h>

namespace rxe::crc {

// Bit 31 is x^0, as in the register.
constexpr u32 times_x(u32 value, u32 power = 1)
{
    while (power--)
        value = value >> 1 ^ (value & 1 ? 0xedb88320 : 0);
    return value;
}

// [n][b] is what the byte b adds to the state when n bytes follow it.
struct Tables {
    u32 entry[8][256] = {};

    constexpr Tables()
    {
        for (u32 byte = 0; byte < 256; byte++) {
            u32 value = byte;
            for (auto &table : entry)
                table[byte] = value = times_x(value, 8);
        }
    }
};

inline constexpr Tables kTables;

// What it adds to the state when a big-endian counter goes up by one, and `After` bytes follow it.
// The bits flip up to the lowest that is then set.
template <u32 Bytes, u32 After>
class Flips {
public:
    constexpr Flips()
    {
        u32 sum = 0;
        for (u32 bit = 0; bit < kBits; bit++)
            up_to_[bit] = sum ^= times_x(1U << bit % 8, 8 * (1 + bit / 8 + After));
    }

    u32 to_reach(u32 count) const { return up_to_[__builtin_ctz(count | 1U << (kBits - 1))]; }

private:
    static constexpr u32 kBits = 8 * Bytes;

    u32 up_to_[kBits] = {};
};

template <typename Word>
[[gnu::always_inline]] inline u32 absorb(u32 state, Word word)
{
    u32 result = sizeof(Word) < sizeof(state) ? state >> 8 : 0;
    word ^= state;
#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof(Word); i++)
        result ^= kTables.entry[sizeof(Word) - 1 - i][u8(word >> 8 * i)];
    return result;
}

} // namespace rxe::crc
