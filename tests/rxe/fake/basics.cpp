// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "basics.hpp"

#include <support/crc_engines.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace fake {

void require(bool condition, const char *complaint)
{
    if (condition)
        return;
    std::fprintf(stderr, "fake host: %s\n", complaint);
    std::abort();
}

u64 Random::next()
{
    u64 value = state_ += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

Data Random::data(size_t bytes)
{
    Data data(bytes + 7);
    for (size_t at = 0; at < bytes; at += 8) {
        const u64 word = next();
        std::memcpy(&data[at], &word, 8);
    }
    data.resize(bytes);
    return data;
}

rxe_simd best_simd()
{
    static const auto best = rxe_simd(support::crc_engines().back().engine);
    return best;
}

} // namespace fake
