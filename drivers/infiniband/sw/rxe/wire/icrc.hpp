// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <wire/crc.hpp>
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
    u32 begin(u32 packet_bytes, u16 id, Bytes headers)
    {
        constexpr u32 kAfterLrh = 0xdebb20e3;
        masked_.stamp(packet_bytes, id);
        const ConstBytes outer = masked_.bytes();
        u32 state = crc32(CrcEngine::Portable, kAfterLrh, outer.data(), outer.size());

        u8 &congestion = headers[__builtin_offsetof(Bth, congestion)];
        const u8 unmasked = kxx::exchange(congestion, u8(0xff));
        state = crc32(CrcEngine::Portable, state, headers.data(), headers.size());
        congestion = unmasked;
        return state;
    }

    // The packet's last four bytes, least significant first.
    static u32 finish(u32 state) { return ~state; }

private:
    Envelope masked_;
};

} // namespace rxe
