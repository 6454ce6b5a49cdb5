// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Prints the speed of the driver's CRC alone, and of memcpy, on 64 KiB and in MB/s.
#include <support/crc_engines.hpp>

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

} // namespace

int main()
{
    for (size_t i = 0; i < sizeof(from); i++)
        from[i] = u8(i * i >> 3);
    const rxe::CrcEngine best = support::crc_engines().back().engine;
    std::printf("%f %f\n", speed([=] { rxe::crc32(best, 0, from, sizeof(from)); }),
                speed([] { std::memcpy(to, from, sizeof(from)); }));
}
