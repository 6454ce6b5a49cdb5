// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Loads, stores and fields of a fixed byte order, at any alignment.
#pragma once

#include <kxx/types.h>

namespace kxx {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

template <typename T>
inline T load(const void *from)
{
    T value;
    __builtin_memcpy(&value, from, sizeof(value));
    return value;
}

template <typename T>
inline void store(void *to, const T &value)
{
    __builtin_memcpy(to, &value, sizeof(value));
}

// A big-endian field of N bytes. It has no alignment, so a struct of them has no padding.
template <typename T, size_t N = sizeof(T)>
class BigEndian {
public:
    BigEndian() = default;

    constexpr BigEndian(T value)
    {
        if constexpr (N == sizeof(T))
            raw_ = __builtin_bit_cast(Raw, swapped(value));
        else
            for (size_t i = 0; i < N; i++)
                raw_.bytes[i] = static_cast<u8>(value >> (8 * (N - 1 - i)));
    }

    constexpr T get() const
    {
        if constexpr (N == sizeof(T))
            return swapped(__builtin_bit_cast(T, raw_));
        T value = 0;
        for (const u8 byte : raw_.bytes)
            value = static_cast<T>(value << 8 | byte);
        return value;
    }

private:
    struct Raw {
        u8 bytes[N];
    };

    static constexpr T swapped(T value)
    {
        if constexpr (sizeof(T) == sizeof(u16))
            return __builtin_bswap16(value);
        else if constexpr (sizeof(T) == sizeof(u32))
            return __builtin_bswap32(value);
        else
            return __builtin_bswap64(value);
    }

    Raw raw_;
};

using Be16 = BigEndian<u16>;
using Be24 = BigEndian<u32, 3>;
using Be32 = BigEndian<u32>;
using Be64 = BigEndian<u64>;

} // namespace kxx
