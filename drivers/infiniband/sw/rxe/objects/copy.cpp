// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <host.h>
#include <objects/copy.hpp>

namespace rxe {
namespace {

// One load and one store, which the compiler may neither split nor turn into a memcpy().
template <typename Field>
[[gnu::always_inline]] inline void copy_one(u8 *to, const u8 *from)
{
    using Anywhere [[gnu::aligned(1), gnu::may_alias]] = Field;
    *reinterpret_cast<volatile Anywhere *>(to) = *reinterpret_cast<const volatile Anywhere *>(from);
}

void copy_words(u8 *to, const u8 *from, size_t words)
{
#ifdef __x86_64__
    // Unlike `rep movsb`, this moves each aligned word at once.
    constexpr size_t kWorthStarting = 64;
    if (words >= kWorthStarting && rxe_host_has_fast_strings()) {
        asm volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(words) : : "memory");
        return;
    }
#endif
#pragma GCC unroll 8
    for (size_t word = 0; word < words; word++)
        copy_one<u64>(to + word * kWordBytes, from + word * kWordBytes);
}

// Of the widest aligned field that begins at `at` and is no longer than `most`.
size_t field_bytes(const u8 *at, size_t most)
{
    size_t bytes = kWordBytes;
    while (bytes > most || (offset_in_word(at) & (bytes - 1)))
        bytes /= 2;
    return bytes;
}

} // namespace

void copy_fields(u8 *to, const u8 *from, size_t bytes, const u8 *watched)
{
    for (size_t done = 0; done < bytes;) {
        const size_t left = bytes - done;
        if (left > kWordBytes && offset_in_word(watched + done) == 0) {
            const size_t all_but_the_last = (left - 1) / kWordBytes;
            copy_words(to + done, from + done, all_but_the_last);
            done += all_but_the_last * kWordBytes;
            continue;
        }

        const size_t field = field_bytes(watched + done, left);
        if (field == left)
            __atomic_thread_fence(__ATOMIC_RELEASE);
        if (field == sizeof(u64))
            copy_one<u64>(to + done, from + done);
        else if (field == sizeof(u32))
            copy_one<u32>(to + done, from + done);
        else if (field == sizeof(u16))
            copy_one<u16>(to + done, from + done);
        else
            copy_one<u8>(to + done, from + done);
        done += field;
    }
}

#ifdef __x86_64__
// A vector's access may be split, but only where a cache line or a half of the vector ends, and so
// never inside an aligned word.
[[gnu::target("avx2")]] void copy_vectors(u8 *to, const u8 *from, size_t bytes)
{
    using Vector [[gnu::aligned(1), gnu::may_alias]] = u64 __attribute__((vector_size(32)));
    for (size_t at = 0; at < bytes; at += kVectorStep) {
#pragma GCC unroll 4
        for (size_t i = 0; i < kVectorStep / sizeof(Vector); i++)
            reinterpret_cast<volatile Vector *>(to + at)[i] =
                reinterpret_cast<const volatile Vector *>(from + at)[i];
    }
}
#endif

} // namespace rxe
