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
    [[gnu::always_inline]] u32 begin(u32 packet_bytes, u16 id, Bth bth,
                                     CrcEngine engine = CrcEngine::Portable)
    {
        if (packet_bytes == packet_bytes_ && bth == bth_.next() && id == u16(id_ + 1))
            return begin_next();
        id_ = id;
        bth_ = bth;
        packet_bytes_ = packet_bytes;
        return state_ = sum(engine);
    }

    // The same for a packet like the last, but with the next PSN and ID. A CRC is linear, so the
    // bits that flip are added.
    [[gnu::always_inline]] u32 begin_next()
    {
        bth_ = bth_.next();
        id_++;
        return state_ ^= kPsnFlips.to_reach(bth_.psn().value()) ^
                         (masked_.is_ipv4() ? kIdFlips.to_reach(id_) : 0);
    }

    // Of the packet that was last begun.
    Bth bth() const { return bth_; }

    // The packet's last four bytes, least significant first.
    static u32 finish(u32 state) { return ~state; }

private:
    static constexpr u32 kBytesAfterId = 22 + kBthBytes;
    static constexpr crc::Flips<2, kBytesAfterId> kIdFlips{};
    static constexpr crc::Flips<3, 0> kPsnFlips{};

    [[gnu::noinline]] u32 sum(CrcEngine engine)
    {
        constexpr u32 kAfterLrh = 0xdebb20e3;
        masked_.stamp(packet_bytes_, id_);
        const ConstBytes outer = masked_.bytes();
        const u32 state =
            crc32(engine, masked_.is_infiniband() ? ~0U : kAfterLrh, outer.data(), outer.size());
        const u64 front = bth_.front() | Bth::kCongestionBits;
        const u32 first = __builtin_bswap32(u32(front >> 32));
        const u64 rest = __builtin_bswap64(front << 32 | bth_.back());
        if (engine == CrcEngine::Portable)
            return crc::absorb(crc::absorb(state, first), rest);
        // Stored in the pieces in which the CRC loads it, or the CPU would stall.
        u8 bth[kBthBytes];
        kxx::store(bth, first);
        kxx::store(bth + sizeof(first), rest);
        return crc32(engine, state, bth, kBthBytes);
    }

    Envelope masked_;
    // Of the last packet.
    Bth bth_;
    u32 packet_bytes_ = 0;
    u32 state_ = 0;
    u16 id_ = 0;
};

} // namespace rxe
