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

// The base transport header, in two words that stay in registers:
//
//   front   opcode (8 bits), solicited, migrated, padding (2), version (4), P_Key (16),
//           FECN, BECN, reserved (6), destination QP (24)
//   back    AckReq, reserved (7), PSN (24)
class Bth {
public:
    // The byte that the network may change.
    static constexpr u64 kCongestionBits = u64{0xff} << 24;

    Bth() = default;

    explicit Bth(const Header &header)
        : front_(u64{header.opcode.value()} << kOpcodeShift |
                 (header.solicited ? kSolicitedBit : 0) | u64{header.padding()} << kPaddingShift |
                 u64{header.pkey.value()} << kPkeyShift | (header.opcode.is_cnp() ? kBecnBit : 0) |
                 header.destination.value()),
          back_((header.ack_request ? kAckRequestBit : 0) | header.psn.value())
    {
    }

    explicit Bth(const u8 *bytes)
        : front_(__builtin_bswap64(kxx::load<u64>(bytes))),
          back_(__builtin_bswap32(kxx::load<u32>(bytes + sizeof(front_))))
    {
    }

    void store(u8 *bytes) const
    {
        kxx::store(bytes, __builtin_bswap64(front_));
        kxx::store(bytes + sizeof(front_), __builtin_bswap32(back_));
    }

    u64 front() const { return front_; }
    u32 back() const { return back_; }

    Opcode opcode() const { return Opcode(u8(front_ >> kOpcodeShift)); }
    bool solicited() const { return front_ & kSolicitedBit; }
    u32 padding() const { return front_ >> kPaddingShift & 3; }
    u32 version() const { return front_ >> kVersionShift & 0xf; }
    Pkey pkey() const { return Pkey(u16(front_ >> kPkeyShift)); }
    Qpn destination() const { return Qpn(u32(front_)); }
    bool ack_request() const { return back_ & kAckRequestBit; }
    Psn psn() const { return Psn(back_); }

    // The same, but for the next PSN.
    Bth next() const
    {
        Bth result = *this;
        result.back_ = (back_ & ~kMask24) | (psn() + 1).value();
        return result;
    }

    bool operator==(const Bth &) const = default;

private:
    static constexpr u32 kOpcodeShift = 56;
    static constexpr u32 kPaddingShift = 52;
    static constexpr u32 kVersionShift = 48;
    static constexpr u32 kPkeyShift = 32;
    static constexpr u64 kSolicitedBit = 1ULL << 55;
    static constexpr u64 kBecnBit = 1ULL << 30;
    static constexpr u32 kAckRequestBit = 1U << 31;

    u64 front_ = 0;
    u32 back_ = 0;
};

// These write and read what follows the BTH: extension_bytes() of it.
void decode_extensions(const u8 *at, Header &header);
void encode_extensions(const Header &header, u8 *at);

// Writes opcode.header_bytes().
inline void encode(const Header &header, u8 *out)
{
    Bth(header).store(out);
    encode_extensions(header, out + kBthBytes);
}

} // namespace rxe
