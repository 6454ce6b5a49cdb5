// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <wire/numbers.hpp>

namespace rxe {

// The Internet checksum (RFC 1071) of bytes that come in pieces of any length. It sums in the CPU's
// byte order, and the result is stored in that order too.
class Checksum {
public:
    void add(ConstBytes bytes)
    {
        u64 sum = 0;
        u64 carries = 0;
        size_t at = 0;
#pragma GCC unroll 4
        for (; at + sizeof(u64) <= bytes.size(); at += sizeof(u64))
            carries += __builtin_add_overflow(sum, kxx::load<u64>(&bytes[at]), &sum);
        u64 tail = 0;
        for (size_t i = at; i < bytes.size(); i++)
            tail |= u64{bytes[i]} << 8 * (i - at);

        const u16 piece = fold(fold(sum) + carries + tail);
        total_ += odd_ ? __builtin_bswap16(piece) : piece;
        odd_ ^= bytes.size() & 1;
    }

    void add(kxx::Be32 word)
    {
        add({reinterpret_cast<const u8 *>(&word), sizeof(word)});
    }

    u16 finish() const
    {
        return u16(~fold(total_));
    }

private:
    static u16 fold(u64 sum)
    {
        while (sum >> 16)
            sum = (sum & 0xffff) + (sum >> 16);
        return u16(sum);
    }

    u64 total_ = 0;
    bool odd_ = false;
};

} // namespace rxe
