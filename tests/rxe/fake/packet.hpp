// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// RoCEv2 packets as the specification draws them. This shares no code with the core's wire/, and
// takes its CRC from zlib, so that each can judge the other.
#pragma once

#include <kxx/types.h>

#include <span>
#include <vector>

namespace fake {

using Data = std::vector<u8>;
using View = std::span<const u8>;

// RC's opcodes. Add kUc or kUd for those of the other services.
enum Op : u8 {
    kSendFirst,
    kSendMiddle,
    kSendLast,
    kSendLastImm,
    kSendOnly,
    kSendOnlyImm,
    kWriteFirst,
    kWriteMiddle,
    kWriteLast,
    kWriteLastImm,
    kWriteOnly,
    kWriteOnlyImm,
    kRead,
    kReadFirst,
    kReadMiddle,
    kReadLast,
    kReadOnly,
    kAck,
    kAtomicAck,
    kCompareSwap,
    kFetchAdd,
    kSendLastInv = 0x16,
    kSendOnlyInv,
    kFlush = 0x1c,
    kAtomicWrite,
};

inline constexpr u8 kUc = 0x20;
inline constexpr u8 kUd = 0x60;
inline constexpr u8 kCnp = 0x81;

// Syndromes.
inline constexpr u8 kAcked = 0x1f;
inline constexpr u8 kNotReady = 0x20;
inline constexpr u8 kNakSequence = 0x60;
inline constexpr u8 kNakInvalid = 0x61;
inline constexpr u8 kNakAccess = 0x62;
inline constexpr u8 kNakOperation = 0x63;

inline constexpr u32 kPsnMask = 0xffffff;

struct Packet {
    u8 opcode = 0;
    u32 psn = 0;
    bool ack_request = false;
    u64 address = 0;
    u32 key = 0;
    u32 length = 0;
    u64 operand = 0;
    u64 compare = 0;
    u8 syndrome = kAcked;
    u32 msn = 0;
    u32 immediate = 0; // or the key to invalidate
    u32 flush = 0;
    u32 qkey = 0;
    u32 source = 0;
    u32 qpn = 0;
    u16 pkey = 0xffff;
    bool solicited = false;
    Data payload{};
};

// From the BTH on, with room for the ICRC.
Data encode(const Packet &packet);
Packet decode(View bytes);

// `envelope` is the packet's own IP and UDP headers.
u32 icrc(View envelope, View packet);

// A UDP datagram, or a GSO batch of them.
struct Frame {
    Data envelope;
    Data bytes;
    u32 stride = 0;

    // Host N is 10.0.0.N and fd00::N. The ICRCs are right.
    static Frame between(u8 from, u8 to, bool ipv6, const std::vector<Data> &packets, u16 id = 0);

    bool is_ipv6() const { return envelope[0] >> 4 == 6; }
    bool is_multicast() const { return is_ipv6() ? envelope[24] == 0xff : envelope[16] >> 4 == 14; }
    u8 from() const { return envelope[is_ipv6() ? 23 : 15]; }
    u8 to() const { return envelope[is_ipv6() ? 39 : 19]; }
    u16 id() const { return envelope[4] << 8 | envelope[5]; } // of IPv4
    u16 source_port() const { return envelope.end()[-8] << 8 | envelope.end()[-7]; }
    bool has_checksum() const { return envelope.back(); }
    u8 ecn() const { return envelope[1] >> (is_ipv6() ? 4 : 0) & 3; }
    void mark() { envelope[1] |= is_ipv6() ? 0x30 : 0x03; } // congestion experienced
    u32 packets() const { return stride ? (bytes.size() + stride - 1) / stride : 0; }
    View packet(u32 index) const;

    // Some of its packets, under the headers that segmentation gives the first of them.
    Frame part(u32 first, u32 count = 1) const;
    void seal();
    bool is_intact() const;
};

} // namespace fake
