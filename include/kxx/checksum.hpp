// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <kxx/endian.hpp>
#include <kxx/span.hpp>

namespace kxx {

// The Internet checksum (RFC 1071) of bytes that come in pieces of any length. Over data that holds
// its own checksum, the result is zero if that is right.
class Checksum {
public:
    Checksum &add(ConstBytes bytes)
    {
        u64 sum = 0;
        u64 carries = 0;
        size_t at = 0;
#pragma GCC unroll 4
        for (; at + sizeof(u64) <= bytes.size(); at += sizeof(u64))
            carries += __builtin_add_overflow(sum, load<u64>(&bytes[at]), &sum);
        u64 tail = 0;
        for (size_t i = at; i < bytes.size(); i++)
            tail |= u64{bytes[i]} << 8 * (i - at);

        // Summed in the CPU's byte order, a piece is right as it is only at an odd offset.
        const u16 piece = fold(fold(sum) + carries + tail);
        total_ += odd_ ? piece : __builtin_bswap16(piece);
        odd_ ^= bytes.size() & 1;
        return *this;
    }

    // A field of a header or a pseudo-header.
    Checksum &add(u32 number)
    {
        total_ += number;
        return *this;
    }

    u16 result() const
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

} // namespace kxx
