// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <wire/crc.hpp>
#include <wire/crc_tables.hpp>
#include <wire/envelope.hpp>
#include <wire/header.hpp>

namespace rxe {

// The invariant CRC of the packets in one envelope. It covers eight bytes of ones in place of an
// LRH, then everything from the IP header on, with ones for what the network may change.
class Icrc {
public:
    Icrc() = default;
    explicit Icrc(const Envelope &envelope) : masked_(envelope.masked()) {}

    // The CRC's state after `headers`, which begin with the BTH.
    [[gnu::always_inline]] u32 begin(u32 packet_bytes, u16 id, ConstBytes headers)
    {
        constexpr u64 kCongestionBits = u64{0xff} << 8 * __builtin_offsetof(Bth, congestion);
        if (packet_bytes != packet_bytes_)
            sum_envelope(packet_bytes);

        // A CRC is linear, so the one field in which a batch's envelopes differ is added apart.
        u32 state = after_envelope_;
        if (masked_.is_ipv4())
            state ^= kIdTables.entry[1][id >> 8] ^ kIdTables.entry[0][u8(id)];

        state = crc::absorb(state, kxx::load<u64>(headers.data()) | kCongestionBits);
        for (size_t at = sizeof(u64); at < headers.size(); at += sizeof(u32))
            state = crc::absorb(state, kxx::load<u32>(&headers[at]));
        return state;
    }

    // The packet's last four bytes, least significant first.
    static u32 finish(u32 state) { return ~state; }

private:
    static constexpr u32 kBytesAfterId = 22;
    static constexpr crc::Tables<2, kBytesAfterId> kIdTables{};

    void sum_envelope(u32 packet_bytes)
    {
        constexpr u32 kAfterLrh = 0xdebb20e3;
        masked_.stamp(packet_bytes, 0);
        const ConstBytes outer = masked_.bytes();
        after_envelope_ = crc32(CrcEngine::Portable, kAfterLrh, outer.data(), outer.size());
        packet_bytes_ = packet_bytes;
    }

    Envelope masked_;
    u32 packet_bytes_ = 0;
    u32 after_envelope_ = 0; // of a packet of that length, with an ID of zero
};

} // namespace rxe
