// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Copying with a CRC in one pass, against memcpy followed by ISA-L or by libdeflate.
#include <support/crc_engines.hpp>

#include <benchmark/benchmark.h>
#include <isa-l/crc.h>
#include <libdeflate.h>

#include <cstring>
#include <numeric>

namespace {

u32 isal(u8 *to, const u8 *from, size_t bytes)
{
    std::memcpy(to, from, bytes);
    return crc32_gzip_refl(0, to, bytes);
}

u32 libdeflate(u8 *to, const u8 *from, size_t bytes)
{
    std::memcpy(to, from, bytes);
    return libdeflate_crc32(0, to, bytes);
}

template <typename Pass>
void measure(benchmark::State &state, Pass pass)
{
    // As in a packet, the copy lies behind a BTH.
    alignas(4096) static u8 from[64 << 10], packet[sizeof(from) + 4096];
    u8 *to = packet + 2048 + 12;
    const size_t bytes = state.range(0);
    std::iota(from, from + bytes, 0);
    if (pass(to, from, bytes) != libdeflate_crc32(0, from, bytes))
        state.SkipWithError("the CRC is wrong");
    for (auto _ : state) {
        benchmark::DoNotOptimize(pass(to, from, bytes));
        benchmark::ClobberMemory();
    }
    state.SetBytesProcessed(state.iterations() * bytes);
}

template <typename Pass>
void add(const std::string &name, Pass pass)
{
    benchmark::RegisterBenchmark(name.c_str(), measure<Pass>, pass)
        ->Arg(1 << 10)
        ->Arg(4 << 10)
        ->Arg(64 << 10);
}

} // namespace

int main(int argc, char **argv)
{
    for (const auto &[name, engine] : support::crc_engines())
        add(std::string("fused ") + name, [engine = engine](u8 *to, const u8 *from, size_t bytes) {
            return ~rxe::copy_crc32(engine, ~0U, to, from, bytes);
        });
    add("memcpy, ISA-L", isal);
    add("memcpy, libdeflate", libdeflate);
    benchmark::Initialize(&argc, argv);
    benchmark::RunSpecifiedBenchmarks();
}
