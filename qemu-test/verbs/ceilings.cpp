// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Prints the speed of the driver's CRC alone, and of memcpy, on 64 KiB and in MB/s.
#include <wire/crc.hpp>

#include <chrono>
#include <cstdio>
#include <cstring>

namespace {

alignas(4096) u8 from[64 << 10], to[sizeof(from)];

template <typename Pass>
double speed(Pass pass)
{
    using Clock = std::chrono::steady_clock;
    const auto start = Clock::now();
    double bytes = 0;
    do {
        for (int i = 0; i < 64; i++, bytes += sizeof(from)) {
            pass();
            asm volatile("" : : "r"(from), "r"(to) : "memory");
        }
    } while (Clock::now() - start < std::chrono::seconds(1));
    return bytes / std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

rxe::CrcEngine best_engine()
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("avx512vl"))
        return rxe::CrcEngine::Vpclmulqdq;
    if (__builtin_cpu_supports("pclmul"))
        return rxe::CrcEngine::Pclmulqdq;
#endif
    return rxe::CrcEngine::Portable;
}

} // namespace

int main()
{
    for (size_t i = 0; i < sizeof(from); i++)
        from[i] = u8(i * i >> 3);
    std::printf("%f %f\n", speed([] { rxe::crc32(best_engine(), 0, from, sizeof(from)); }),
                speed([] { std::memcpy(to, from, sizeof(from)); }));
}
