// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/buffer.hpp>
#include <transport/crc_section.hpp>
#include <wire/icrc.hpp>

namespace rxe {

// With its Ethernet, VLAN, IPv6 and UDP headers, a batch stays under 64 KiB.
inline constexpr u32 kMostBatchBytes = 65400;

// Segmentation insists on a UDP checksum. The peer's GRO holds back packets that have one and lets
// others overtake them, so where there are batches, a packet on its own has a checksum too.
constexpr bool needs_udp_checksum(u32 batch_limit)
{
    return batch_limit > 1;
}

// Writes one packet, from its BTH to its ICRC, as it will be with IP ID `id`. `payload` is a cursor
// like Memory; if it ends early, this returns false and `cursor` is as it was.
template <typename Source>
[[gnu::always_inline]] inline bool write_packet(BufferCursor &cursor, Icrc &icrc, u16 id,
                                                const Header &header, Source &payload,
                                                CrcEngine engine)
{
    const u32 start = cursor.offset();
    const u32 header_bytes = header.opcode.header_bytes();

    u8 headers[kMaxHeaderBytes] = {};
    encode(header, headers);
    u32 crc = icrc.begin(header.packet_bytes(), id, {headers, header_bytes});
    cursor.write(headers, header_bytes);

    for (u32 left = header.payload; left > 0;) {
        Bytes from = payload.next(left);
        if (from.empty()) {
            cursor.seek(start);
            return false;
        }
        left -= u32(from.size());
        while (!from.empty()) {
            const Bytes to = cursor.next(u32(from.size()));
            crc = copy_crc32(engine, crc, to.data(), from.data(), to.size());
            from = from.after(to.size());
        }
    }

    u8 trailer[3 + kIcrcBytes] = {};
    if (header.padding())
        crc = crc32(CrcEngine::Portable, crc, trailer, header.padding());
    kxx::store(trailer + header.padding(), Icrc::finish(crc));
    cursor.write(trailer, header.padding() + kIcrcBytes);
    return true;
}

} // namespace rxe
