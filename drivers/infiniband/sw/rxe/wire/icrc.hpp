// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <wire/crc.hpp>
#include <wire/crc_tables.hpp>
#include <wire/envelope.hpp>
#include <wire/header.hpp>

namespace rxe {

// The invariant CRC of the packets in one envelope. On RoCEv2 it covers eight bytes of ones in
// place of an LRH, then everything from the IP header on, with ones for what the network may
// change. On InfiniBand it covers everything from the LRH on.
class Icrc {
public:
    Icrc() = default;
    explicit Icrc(const Envelope &envelope) : masked_(envelope.masked()) {}

    // The CRC's state after the BTH.
    [[gnu::always_inline]] u32 begin(u32 packet_bytes, u16 id, Bth bth)
    {
        // A CRC is linear. So where the PSN and the ID count on, the bits that flip are added.
        if (packet_bytes == packet_bytes_ && bth == bth_.next() && id == u16(id_ + 1))
            state_ ^= kPsnFlips.to_reach(bth.psn().value()) ^
                      (masked_.is_ipv4() ? kIdFlips.to_reach(id) : 0);
        else
            sum(packet_bytes, id, bth);
        id_ = id;
        bth_ = bth;
        return state_;
    }

    // The packet's last four bytes, least significant first.
    static u32 finish(u32 state) { return ~state; }

private:
    static constexpr u32 kBytesAfterId = 22 + kBthBytes;
    static constexpr crc::Flips<2, kBytesAfterId> kIdFlips{};
    static constexpr crc::Flips<3, 0> kPsnFlips{};

    [[gnu::noinline]] void sum(u32 packet_bytes, u16 id, Bth bth)
    {
        constexpr u32 kAfterLrh = 0xdebb20e3;
        masked_.stamp(packet_bytes, id);
        const ConstBytes outer = masked_.bytes();
        state_ = masked_.is_infiniband() ? ~0U : kAfterLrh;
        state_ = crc32(CrcEngine::Portable, state_, outer.data(), outer.size());
        state_ = crc::absorb(state_, __builtin_bswap64(bth.front() | Bth::kCongestionBits));
        state_ = crc::absorb(state_, __builtin_bswap32(bth.back()));
        packet_bytes_ = packet_bytes;
    }

    Envelope masked_;
    // Of the last packet.
    Bth bth_;
    u32 packet_bytes_ = 0;
    u32 state_ = 0;
    u16 id_ = 0;
};

} // namespace rxe
