// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A message's CRC stays the same when a multiple of the polynomial P is added to it. Each engine
// adds multiples that cancel the message's front and carry it forward, until a few words are
// left, whose remainder is the CRC.
//
// The vector engines carry 128-bit lanes forward by multiplying them with x^distance mod P. The
// portable one needs no multiplier: P divides x^300 + x^155 + x^117 + x^89 + 1 (Sam Russell's
// "Chorba"), so four shifted copies carry a word forward. arm64 has an instruction for this very
// CRC.
#include <kxx/endian.hpp>
#include <wire/crc.hpp>
#include <wire/crc_tables.hpp>

namespace rxe {
namespace {

using crc::absorb;

constexpr u32 x_to_the(u32 power)
{
    return crc::times_x(1U << 31, power);
}

// What an engine copies as it reads.
enum class Copies : u8 { Nothing, Input, Other };

// What is left to read, and to copy.
template <Copies Copy>
struct CrcInput {
    const u8 *data;
    size_t left;
    u8 *to;
    const u8 *other;

    template <typename T>
    [[gnu::always_inline]] void take(T &value)
    {
        __builtin_memcpy(&value, data, sizeof(T));
        data += sizeof(T);
        left -= sizeof(T);
        if constexpr (Copy == Copies::Input) {
            put(value);
        } else if constexpr (Copy == Copies::Other) {
            T copied;
            __builtin_memcpy(&copied, other, sizeof(T));
            other += sizeof(T);
            put(copied);
        }
    }

    template <typename T>
    [[gnu::always_inline]] void put(const T &value)
    {
        using Anywhere [[gnu::aligned(1), gnu::may_alias]] = T;
        *reinterpret_cast<volatile Anywhere *>(to) = value;
        to += sizeof(T);
    }

    template <typename Word>
    [[gnu::always_inline]] Word word()
    {
        Word value;
        take(value);
        return value;
    }
};

template <Copies Copy>
[[gnu::always_inline]] inline u32 by_tables(u32 state, CrcInput<Copy> &in)
{
    while (in.left >= 8)
        state = absorb(state, in.template word<u64>());
    if (in.left >= 4)
        state = absorb(state, in.template word<u32>());
    while (in.left)
        state = absorb(state, in.template word<u8>());
    return state;
}

static_assert((x_to_the(300) ^ x_to_the(155) ^ x_to_the(117) ^ x_to_the(89) ^ x_to_the(0)) == 0);

template <Copies Copy>
[[gnu::noinline]] u32 by_shifts(u32 state, const u8 *data, size_t bytes, u8 *to, const u8 *other)
{
    constexpr size_t kReach = 5; // words: 300 bits, rounded up
    CrcInput<Copy> in{data, bytes, to, other};
    if (bytes < 2 * kReach * 8)
        return by_tables(state, in);

    // What earlier words have carried into each of the next five.
    u64 carry[kReach] = {state};
    // A bit moves on by 145, 183, 211 and 300 places.
    auto step = [&]() __attribute__((always_inline))
    {
        const u64 word = in.template word<u64>() ^ carry[0];
        carry[0] = carry[1];
        carry[1] = carry[2] ^ word << 17 ^ word << 55;
        carry[2] = carry[3] ^ word >> 47 ^ word >> 9 ^ word << 19;
        carry[3] = carry[4] ^ word >> 45 ^ word << 44;
        carry[4] = word >> 20;
    };
    while (in.left >= 3 * kReach * 8) {
#pragma GCC unroll 10
        for (size_t i = 0; i < 2 * kReach; i++)
            step();
    }
    while (in.left >= (kReach + 1) * 8)
        step();

    state = 0;
#pragma GCC unroll 5
    for (size_t i = 0; i < kReach; i++)
        state = absorb(state, in.template word<u64>() ^ carry[i]);
    return by_tables(state, in);
}

#ifdef __x86_64__

using Lane = u64 __attribute__((vector_size(16)));
using TwoLanes = u64 __attribute__((vector_size(32)));
using FourLanes = u64 __attribute__((vector_size(64)));

// The multipliers that carry a lane's low and high half forward by `Bytes`.
template <u32 Bytes>
constexpr u64 kLowFactor = u64{x_to_the(8 * Bytes + 32)} << 1;
template <u32 Bytes>
constexpr u64 kHighFactor = u64{x_to_the(8 * Bytes - 32)} << 1;

#define RXE_PCLMULQDQ gnu::target("sse2,pclmul")
#define RXE_AVX2 gnu::target("sse2,pclmul,avx2,vpclmulqdq")
#define RXE_AVX512 gnu::target("sse2,pclmul,avx512f,avx512vl,vpclmulqdq")
// An engine is one function, so that all of it has one encoding. To mix the two is slow.
#define RXE_ENGINE gnu::flatten, gnu::noinline

enum Halves : u8 { kLowHalves = 0x00, kHighHalves = 0x11 };

// Unlike an asm statement, the builtin takes the encoding of the function that it is inlined in.
template <Halves Which>
[[RXE_PCLMULQDQ]] inline Lane multiply(Lane one, Lane other)
{
    using Signed = long long __attribute__((vector_size(16)));
    return Lane(__builtin_ia32_pclmulqdq128(Signed(one), Signed(other), Which));
}

// Carries `lane` forward by `Bytes`, onto the lane that lies there.
template <u32 Bytes>
[[RXE_PCLMULQDQ]] inline void fold(Lane &lane, const Lane &onto)
{
    const Lane factors = {kLowFactor<Bytes>, kHighFactor<Bytes>};
    lane = multiply<kLowHalves>(lane, factors) ^ multiply<kHighHalves>(lane, factors) ^ onto;
}

template <u32 Bytes>
[[RXE_AVX2]] inline void fold(TwoLanes &lanes, const TwoLanes &onto)
{
    constexpr u64 kLow = kLowFactor<Bytes>;
    constexpr u64 kHigh = kHighFactor<Bytes>;
    const TwoLanes factors = {kLow, kHigh, kLow, kHigh};
    TwoLanes low;
    TwoLanes high;
    asm("vpclmulqdq $0x00, %2, %1, %0" : "=x"(low) : "x"(lanes), "x"(factors));
    asm("vpclmulqdq $0x11, %2, %1, %0" : "=x"(high) : "x"(lanes), "x"(factors));
    lanes = low ^ high ^ onto;
}

template <u32 Bytes>
[[RXE_AVX512]] inline void fold(FourLanes &lanes, const FourLanes &onto)
{
    constexpr u64 kLow = kLowFactor<Bytes>;
    constexpr u64 kHigh = kHighFactor<Bytes>;
    const FourLanes factors = {kLow, kHigh, kLow, kHigh, kLow, kHigh, kLow, kHigh};
    FourLanes low;
    FourLanes high;
    asm("vpclmulqdq $0x00, %2, %1, %0" : "=v"(low) : "v"(lanes), "v"(factors));
    asm("vpclmulqdq $0x11, %2, %1, %0" : "=v"(high) : "v"(lanes), "v"(factors));
    lanes = low ^ high ^ onto;
}

// Four vectors in flight hide the multiplier's latency. Named, they stay in registers.
template <typename Vector>
struct Quartet {
    Vector a, b, c, d;
};

template <typename Vector, Copies Copy>
[[gnu::always_inline]] inline void take(Quartet<Vector> &vectors, CrcInput<Copy> &in)
{
    in.take(vectors.a);
    in.take(vectors.b);
    in.take(vectors.c);
    in.take(vectors.d);
}

// Folds the input into `sum`, for as long as whole vectors are left. It has at least four.
template <typename Vector, Copies Copy>
inline void fold_all(Vector &sum, u32 state, CrcInput<Copy> &in)
{
    Quartet<Vector> sums;
    Quartet<Vector> next;
    take(sums, in);
    sums.a ^= Vector{state};
    while (in.left >= sizeof(sums)) {
        take(next, in);
        fold<sizeof(sums)>(sums.a, next.a);
        fold<sizeof(sums)>(sums.b, next.b);
        fold<sizeof(sums)>(sums.c, next.c);
        fold<sizeof(sums)>(sums.d, next.d);
    }
    fold<sizeof(Vector)>(sums.c, sums.d);
    fold<2 * sizeof(Vector)>(sums.b, sums.c);
    fold<3 * sizeof(Vector)>(sums.a, sums.b);
    while (in.left >= sizeof(Vector)) {
        in.take(next.a);
        fold<sizeof(Vector)>(sums.a, next.a);
    }
    sum = sums.a;
}

// x^95 divided by P, without the remainder.
constexpr u64 reciprocal()
{
    u64 quotient = 0;
    for (u32 bit = 0; bit < 64; bit++)
        quotient |= u64{x_to_the(31 + bit) & 1} << bit;
    return quotient;
}

// Of 96 bits, by Barrett's method.
[[RXE_PCLMULQDQ]] inline u32 remainder_of(Lane rest)
{
    constexpr u64 kReciprocal = reciprocal();
    constexpr u64 kPolynomial = u64{x_to_the(32)} << 1 | 1;
    const Lane quotient = multiply<kLowHalves>(rest, Lane{kReciprocal});
    return u32((rest ^ multiply<kLowHalves>(quotient, Lane{kPolynomial}))[1]);
}

// `lane` stands for the 16 bytes before `in`. One more fold leaves 96 bits.
template <Copies Copy>
[[RXE_PCLMULQDQ]] inline u32 finish(Lane lane, CrcInput<Copy> &in)
{
    while (in.left >= sizeof(Lane)) {
        Lane next;
        in.take(next);
        fold<sizeof(Lane)>(lane, next);
    }
    const Lane high_half{lane[1]};
    return by_tables(remainder_of(multiply<kLowHalves>(lane, Lane{kLowFactor<8>}) ^ high_half), in);
}

template <Copies Copy>
[[RXE_AVX2]] inline u32 finish(const TwoLanes &lanes, CrcInput<Copy> &in)
{
    Lane lane{lanes[0], lanes[1]};
    fold<sizeof(lane)>(lane, Lane{lanes[2], lanes[3]});
    return finish(lane, in);
}

// For headers: 8 to 60 bytes, in fours. Each word is carried to the end at once, so none waits for
// another, nor for a table that payloads have pushed out of the cache.
[[RXE_PCLMULQDQ, RXE_ENGINE]] u32 by_words(u32 state, const u8 *data, size_t bytes)
{
    static constexpr u64 kFactors[] = {kLowFactor<8>,  kLowFactor<16>, kLowFactor<24>,
                                       kLowFactor<32>, kLowFactor<40>, kLowFactor<48>,
                                       kLowFactor<56>};
    const size_t odd = bytes % sizeof(u64);
    // Zeros in front of a message change nothing.
    u64 word = odd ? u64{kxx::load<u32>(data) ^ state} << 32 : kxx::load<u64>(data) ^ state;
    Lane rest{};
    for (size_t at = odd ? odd : sizeof(u64); at < bytes; at += sizeof(u64)) {
        rest ^= multiply<kLowHalves>(Lane{word}, Lane{kFactors[(bytes - at) / sizeof(u64) - 1]});
        word = kxx::load<u64>(data + at);
    }
    return remainder_of(rest ^ Lane{word});
}

template <Copies Copy>
[[RXE_PCLMULQDQ, RXE_ENGINE]] u32 by_lanes(u32 state, const u8 *data, size_t bytes, u8 *to,
                                           const u8 *other)
{
    CrcInput<Copy> in{data, bytes, to, other};
    Lane sum;
    fold_all(sum, state, in);
    return finish(sum, in);
}

template <Copies Copy>
[[RXE_AVX2, RXE_ENGINE]] u32 by_two_lanes(u32 state, const u8 *data, size_t bytes, u8 *to,
                                          const u8 *other)
{
    CrcInput<Copy> in{data, bytes, to, other};
    TwoLanes sum;
    fold_all(sum, state, in);
    return finish(sum, in);
}

template <Copies Copy>
[[RXE_AVX512, RXE_ENGINE]] u32 by_four_lanes(u32 state, const u8 *data, size_t bytes, u8 *to,
                                             const u8 *other)
{
    CrcInput<Copy> in{data, bytes, to, other};
    FourLanes sum;
    fold_all(sum, state, in);
    TwoLanes half{sum[0], sum[1], sum[2], sum[3]};
    fold<sizeof(half)>(half, TwoLanes{sum[4], sum[5], sum[6], sum[7]});
    return finish(half, in);
}

#undef RXE_ENGINE
#undef RXE_PCLMULQDQ
#undef RXE_AVX2
#undef RXE_AVX512

#elif defined(__aarch64__)

template <Copies Copy>
u32 by_instructions(u32 state, const u8 *data, size_t bytes, u8 *to, const u8 *other)
{
    CrcInput<Copy> in{data, bytes, to, other};
#pragma GCC unroll 8
    while (in.left >= sizeof(u64))
        asm(".arch_extension crc; crc32x %w0, %w0, %x1"
            : "+r"(state)
            : "r"(in.template word<u64>()));
    return by_tables(state, in);
}

#endif

template <Copies Copy>
[[gnu::always_inline]] inline u32 by_engine([[maybe_unused]] CrcEngine engine, u32 state,
                                            const u8 *data, size_t bytes, u8 *to = nullptr,
                                            const u8 *other = nullptr)
{
#ifdef __x86_64__
    if (engine == CrcEngine::Vpclmulqdq512 && bytes >= sizeof(Quartet<FourLanes>))
        return by_four_lanes<Copy>(state, data, bytes, to, other);
    if (engine == CrcEngine::Vpclmulqdq256 && bytes >= sizeof(Quartet<TwoLanes>))
        return by_two_lanes<Copy>(state, data, bytes, to, other);
    if (engine != CrcEngine::Portable && bytes >= sizeof(Quartet<Lane>))
        return by_lanes<Copy>(state, data, bytes, to, other);
    if (engine != CrcEngine::Portable && Copy == Copies::Nothing && bytes >= sizeof(u64) &&
        bytes % sizeof(u32) == 0)
        return by_words(state, data, bytes);
#elif defined(__aarch64__)
    if (engine == CrcEngine::Arm64)
        return by_instructions<Copy>(state, data, bytes, to, other);
#endif
    return by_shifts<Copy>(state, data, bytes, to, other);
}

} // namespace

u32 crc32(CrcEngine engine, u32 state, const u8 *data, size_t bytes)
{
    return by_engine<Copies::Nothing>(engine, state, data, bytes);
}

u32 copy_crc32(CrcEngine engine, u32 state, u8 *to, const u8 *from, size_t bytes)
{
    return by_engine<Copies::Input>(engine, state, from, bytes, to);
}

u32 crc32_while_copying(CrcEngine engine, u32 state, const u8 *data, size_t bytes, u8 *to,
                        const u8 *from)
{
    return by_engine<Copies::Other>(engine, state, data, bytes, to, from);
}

} // namespace rxe
