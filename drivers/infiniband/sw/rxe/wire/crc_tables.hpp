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

// [n][b] is what the byte b adds to the state when `Zeros` + n bytes follow it.
template <u32 Count, u32 Zeros = 0>
struct Tables {
    u32 entry[Count][256] = {};

    constexpr Tables()
    {
        for (u32 byte = 0; byte < 256; byte++) {
            u32 value = times_x(byte, 8 * Zeros);
            for (auto &table : entry)
                table[byte] = value = times_x(value, 8);
        }
    }
};

inline constexpr Tables<8> kTables;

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
