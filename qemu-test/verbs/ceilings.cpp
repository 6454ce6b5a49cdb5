// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What no driver can beat: the passes over a message's bytes, and nothing else. Prints their speed
// together in MB/s.
//
//     ceilings MESSAGE_BYTES PACKET_BYTES PASS...
//
// A pass is `send`, a copy with a CRC; `check`, a CRC; or `copy`. The CRC is the driver's. Each
// pass takes a batch, packet by packet, before the next begins.
#include <support/crc_engines.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <string>

namespace {

constexpr size_t kBatch = 64 << 10;
constexpr size_t kLongest = 1 << 20;

alignas(4096) u8 source[kLongest], wire[kBatch], destination[kLongest];

enum class Pass : u8 { Send, Check, Copy };

struct Work {
    size_t message;
    size_t packet;
    std::vector<Pass> passes;
    rxe::CrcEngine engine = support::crc_engines().back().engine;

    void move_batch(size_t start, size_t bytes) const
    {
        const u8 *from = source + start;
        for (const Pass pass : passes) {
            for (size_t at = 0; at < bytes; at += packet) {
                const size_t length = std::min(packet, bytes - at);
                u32 crc = 0;
                if (pass == Pass::Send)
                    crc = rxe::copy_crc32(engine, 0, wire + at, source + start + at, length);
                else if (pass == Pass::Check)
                    crc = rxe::crc32(engine, 0, from + at, length);
                else
                    std::memcpy(destination + start + at, from + at, length);
                asm volatile("" : : "r"(crc), "r"(wire), "r"(destination) : "memory");
            }
            from = pass == Pass::Send ? wire : from;
        }
    }

    double speed() const
    {
        using Clock = std::chrono::steady_clock;
        constexpr size_t kBetweenLooks = 16 << 20; // at the clock
        const auto begun = Clock::now();
        size_t moved = 0;
        do {
            for (const size_t end = moved + kBetweenLooks; moved < end; moved += message)
                for (size_t start = 0; start < message; start += kBatch)
                    move_batch(start, std::min(kBatch, message - start));
        } while (Clock::now() - begun < std::chrono::seconds(1));
        return double(moved) /
               std::chrono::duration<double, std::micro>(Clock::now() - begun).count();
    }
};

} // namespace

int main(int argc, char **argv)
{
    const std::vector<std::string> names{"send", "check", "copy"};
    Work work{argc > 3 ? std::strtoul(argv[1], nullptr, 10) : 0,
              argc > 3 ? std::strtoul(argv[2], nullptr, 10) : 0};
    for (int i = 3; i < argc && std::ranges::count(names, argv[i]); i++)
        work.passes.push_back(Pass(std::ranges::find(names, argv[i]) - names.begin()));
    if (!work.packet || !work.message || work.message > kLongest ||
        int(work.passes.size()) != argc - 3) {
        std::fputs("usage: ceilings MESSAGE_BYTES PACKET_BYTES send|check|copy...\n", stderr);
        return 2;
    }
    for (size_t i = 0; i < sizeof(source); i++)
        source[i] = u8(i * i >> 3);
    std::printf("%f\n", work.speed());
}
