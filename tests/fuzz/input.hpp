// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <kxx/types.h>

#include <cstdio>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

namespace fuzz {

// A fuzzer's bytes, read as a script. Past their end come zeros.
class Input {
public:
    Input(const u8 *data, size_t size) : next_(data), end_(data + size) {}

    bool empty() const { return next_ == end_; }
    u8 byte() { return empty() ? 0 : *next_++; }
    bool rarely() { return byte() >= 240; }

    template <typename T>
    T any()
    {
        T value;
        for (size_t i = 0; i < sizeof(T); i++)
            reinterpret_cast<u8 *>(&value)[i] = byte();
        return value;
    }

    template <typename T, size_t N>
    T pick(const T (&choices)[N])
    {
        return choices[byte() % N];
    }

    // Mostly one of the likely values; sometimes one close to it; now and then any at all.
    template <typename T, size_t N>
    T near(const T (&likely)[N])
    {
        const u8 choice = byte();
        if (choice >= 248)
            return any<T>();
        return likely[choice % N] + (choice >= 224 ? static_cast<signed char>(byte()) : 0);
    }

private:
    const u8 *next_;
    const u8 *end_;
};

inline void insist(bool condition, const char *otherwise)
{
    if (condition)
        return;
    std::fprintf(stderr, "%s\n", otherwise);
    std::abort();
}

} // namespace fuzz
