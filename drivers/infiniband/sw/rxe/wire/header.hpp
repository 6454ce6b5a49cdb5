// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A packet's transport headers: their fields, and the way to and from bytes.
#pragma once

#include <wire/numbers.hpp>
#include <wire/opcode.hpp>

namespace rxe {

inline constexpr u32 kIcrcBytes = 4;
inline constexpr u32 kMaxHeaderBytes = opcodes::header_bytes(kAtomicEth);
inline constexpr u32 kMaxTrailerBytes = 3 + kIcrcBytes; // with padding
inline constexpr u32 kAtomicBytes = 8;

// A message of no bytes still takes a packet.
constexpr u32 packets_for(u32 bytes, u32 mtu)
{
    return bytes <= mtu ? 1 : kxx::div_round_up(bytes, mtu);
}

// An AETH's first byte.
class Syndrome {
public:
    enum Type : u8 { kAck = 0x00, kRnrNak = 0x20, kNak = 0x60 };
    enum Nak : u8 { kSequence, kInvalidRequest, kRemoteAccess, kRemoteOperation };

    // An ACK that says there is no end-to-end flow control.
    constexpr Syndrome() = default;
    constexpr explicit Syndrome(u8 value) : value_(value) {}
    constexpr Syndrome(Nak code) : value_(u8(kNak) | code) {}
    static constexpr Syndrome not_ready(u8 timer) { return Syndrome(u8(kRnrNak | timer)); }

    constexpr u8 value() const { return value_; }
    constexpr Type type() const { return Type(value_ & 0x60); }
    constexpr u8 code() const { return value_ & 0x1f; }
    constexpr bool operator==(const Syndrome &) const = default;

    // The wait that an RNR NAK asks for. It doubles every two codes, and 0 stands for 32.
    constexpr u64 rnr_nanoseconds() const
    {
        const u32 step = code() ? code() : 32;
        return 10'000 * ((step & 1 ? 3ULL : 2ULL) << (step / 2) >> 1);
    }

private:
    u8 value_ = 0x1f;
};

// An FETH's fields.
enum Placement : u8 { kGlobalVisibility = 1, kPersistence = 2 };
enum Selectivity : u8 { kFlushRange = 0, kFlushRegion = 1 };

// The opcode says which of the fields after the BTH's mean anything.
struct Header {
    Opcode opcode;
    bool solicited = false;
    bool ack_request = false;
    Syndrome syndrome; // AETH
    Pkey pkey;
    u8 placement = 0; // FETH
    u8 selectivity = 0;
    Qpn destination;
    Psn psn;
    u32 payload = 0; // bytes, without padding
    u32 qkey = 0;    // DETH
    Qpn source;
    u8 entropy = 0;    // its reserved byte, in which IPoIB tells flows apart
    u32 msn = 0;       // AETH
    u32 immediate = 0; // ImmDt, in network order; or the IETH's key
    Key key;           // RETH and AtomicETH
    u32 length = 0;
    u64 address = 0;
    u64 operand = 0; // to swap in or add; in an AtomicAckETH, the original value
    u64 compare = 0;

    u32 padding() const { return -payload & 3; }
    // From the BTH to the ICRC.
    u32 packet_bytes() const { return opcode.header_bytes() + payload + padding() + kIcrcBytes; }
};

enum class Flaw : u8 { None, Length, Version, Opcode };

// `in` holds the start of a packet of `packet_bytes`, which has room for a BTH and an ICRC.
Flaw decode(const u8 (&in)[kMaxHeaderBytes], u32 packet_bytes, Header &header);

struct Bth {
    static constexpr u8 kSolicitedBit = 0x80;
    static constexpr u8 kPaddingShift = 4;
    static constexpr u8 kVersionBits = 0x0f;
    static constexpr u8 kBecnBit = 0x40;
    static constexpr u8 kAckRequestBit = 0x80;

    Opcode opcode;
    u8 flags; // solicited, migrated, padding (2 bits), version (4 bits)
    kxx::Be16 pkey;
    u8 congestion;
    kxx::Be24 destination;
    u8 ack_request;
    kxx::Be24 psn;
};
static_assert(sizeof(Bth) == kBthBytes);

void encode_extensions(const Header &header, u8 *at);

// Writes opcode.header_bytes(), but for reserved ones: `out` starts as zeros.
[[gnu::always_inline]] inline void encode(const Header &header, u8 (&out)[kMaxHeaderBytes])
{
    kxx::store(out, Bth{
                        .opcode = header.opcode,
                        .flags = u8((header.solicited ? Bth::kSolicitedBit : 0) |
                                    header.padding() << Bth::kPaddingShift),
                        .pkey = header.pkey.value(),
                        .congestion = u8(header.opcode.is_cnp() ? Bth::kBecnBit : 0),
                        .destination = header.destination.value(),
                        .ack_request = u8(header.ack_request ? Bth::kAckRequestBit : 0),
                        .psn = header.psn.value(),
                    });
    if (header.opcode.header_bytes() > kBthBytes)
        encode_extensions(header, out + kBthBytes);
}

} // namespace rxe
