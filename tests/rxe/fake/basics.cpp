// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "basics.hpp"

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
#ifdef __x86_64__
    if (__builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("avx512vl"))
        return RXE_SIMD_VPCLMULQDQ;
    if (__builtin_cpu_supports("pclmul"))
        return RXE_SIMD_PCLMULQDQ;
#endif
    return RXE_SIMD_NONE;
}

} // namespace fake
