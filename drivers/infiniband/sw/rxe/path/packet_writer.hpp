// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/copy.hpp>
#include <objects/vector_section.hpp>
#include <path/buffer.hpp>
#include <wire/icrc.hpp>

namespace rxe {

// Where `from` may change, each of its aligned fields is read whole. The CRC's loads do that from
// the start of one word to the end of another. The bytes before and after those, and a word that
// two of the buffer's pieces share, are first copied aside.
[[gnu::always_inline]] inline u32 write_run(BufferCursor &cursor, ConstBytes from, bool may_change,
                                            u32 crc, CrcEngine engine)
{
    if (u8 *to = is_whole_words(from) || !may_change ? cursor.take(u32(from.size())) : nullptr)
        return copy_crc32(engine, crc, to, from.data(), from.size());

    while (!from.empty()) {
        const u32 start = cursor.offset();
        const Bytes to = cursor.next(u32(from.size()));
        size_t bytes = to.size();
        if (may_change)
            bytes = offset_in_word(from.data()) ? 0 : bytes - bytes % kWordBytes;
        if (bytes > 0) {
            crc = copy_crc32(engine, crc, to.data(), from.data(), bytes);
            cursor.seek(u32(start + bytes));
        } else {
            u8 word[kWordBytes] = {};
            bytes = words_covering(from, 1);
            copy_fields(word, from.data(), bytes, from.data());
            crc = crc32(CrcEngine::Portable, crc, word, bytes);
            cursor.seek(start);
            cursor.write({word, bytes});
        }
        from = from.after(bytes);
    }
    return crc;
}

// Writes one packet, from its BTH to its ICRC. `crc` is the state after `bth`, and the other
// headers are `header`'s. `payload` is a cursor like Memory; if it ends early, this returns false
// and `cursor` is as it was.
template <typename Source>
[[gnu::always_inline]] inline bool write_packet(BufferCursor &cursor, u32 crc, Bth bth,
                                                const Header &header, Source &payload,
                                                CrcEngine engine)
{
    const u32 start = cursor.offset();
    cursor.write<kBthBytes>(kBthBytes, [bth](u8 *at) { bth.store(at); });
    if (const u32 bytes = header.opcode.extension_bytes())
        cursor.write<kMaxHeaderBytes>(bytes, [&](u8 *at) {
            encode_extensions(header, at);
            crc = crc32(engine, crc, at, bytes);
        });

    for (u32 left = header.payload; left > 0;) {
        const Bytes from = payload.next(left);
        if (from.empty()) {
            cursor.seek(start);
            return false;
        }
        left -= u32(from.size());
        crc = write_run(cursor, from, payload.may_change(), crc, engine);
    }

    if (header.padding()) {
        u8 zeros[kMaxTrailerBytes] = {};
        crc = crc32(CrcEngine::Portable, crc, zeros, header.padding());
        cursor.write({zeros, header.padding()});
    }
    cursor.write<kIcrcBytes>(kIcrcBytes, [crc](u8 *at) { kxx::store(at, Icrc::finish(crc)); });
    return true;
}

} // namespace rxe
