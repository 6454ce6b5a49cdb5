// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What each BTH opcode means, and which headers follow it.
#pragma once

#include <kxx/types.h>

namespace rxe {

// An opcode's top three bits.
enum class Service : u8 { Rc = 0x00, Uc = 0x20, Ud = 0x60 };

enum class Kind : u8 {
    None,
    Send,
    Write,
    Read,
    CompareSwap,
    FetchAdd,
    Flush,
    AtomicWrite,
    // Responses from here on.
    ReadResponse,
    Acknowledge,
    AtomicAcknowledge,
    Cnp, // a congestion notification, which belongs to no service
};

// Requests that an ACK cannot complete: each has a response of its own.
constexpr bool has_own_response(Kind kind)
{
    return kind >= Kind::Read && kind <= Kind::AtomicWrite;
}

// Requests that are answered with the word that they found.
constexpr bool is_atomic(Kind kind)
{
    return kind == Kind::CompareSwap || kind == Kind::FetchAdd;
}

enum Trait : u16 {
    kFirst = 1 << 0,
    kLast = 1 << 1,
    kOnly = kFirst | kLast,
    kPayload = 1 << 2,
    // Extended headers, in the order in which they follow the BTH.
    kDeth = 1 << 3,
    kFeth = 1 << 4,
    kReth = 1 << 5,
    kAtomicEth = 1 << 6,
    kAeth = 1 << 7,
    kAtomicAckEth = 1 << 8,
    kImmDt = 1 << 9,
    kIeth = 1 << 10,
};

inline constexpr u32 kBthBytes = 12;
inline constexpr u8 kCnpOpcode = 0x81;
inline constexpr u32 kCnpReservedBytes = 16; // after its BTH

namespace opcodes {

struct Operation {
    u8 number; // an opcode's low five bits
    Kind kind;
    u16 traits;
};

inline constexpr Operation kOperations[] = {
    {0x00, Kind::Send, kFirst | kPayload},
    {0x01, Kind::Send, kPayload},
    {0x02, Kind::Send, kLast | kPayload},
    {0x03, Kind::Send, kLast | kPayload | kImmDt},
    {0x04, Kind::Send, kOnly | kPayload},
    {0x05, Kind::Send, kOnly | kPayload | kImmDt},
    {0x06, Kind::Write, kFirst | kPayload | kReth},
    {0x07, Kind::Write, kPayload},
    {0x08, Kind::Write, kLast | kPayload},
    {0x09, Kind::Write, kLast | kPayload | kImmDt},
    {0x0a, Kind::Write, kOnly | kPayload | kReth},
    {0x0b, Kind::Write, kOnly | kPayload | kReth | kImmDt},
    {0x0c, Kind::Read, kOnly | kReth},
    {0x0d, Kind::ReadResponse, kFirst | kPayload | kAeth},
    {0x0e, Kind::ReadResponse, kPayload},
    {0x0f, Kind::ReadResponse, kLast | kPayload | kAeth},
    {0x10, Kind::ReadResponse, kOnly | kPayload | kAeth},
    {0x11, Kind::Acknowledge, kOnly | kAeth},
    {0x12, Kind::AtomicAcknowledge, kOnly | kAeth | kAtomicAckEth},
    {0x13, Kind::CompareSwap, kOnly | kAtomicEth},
    {0x14, Kind::FetchAdd, kOnly | kAtomicEth},
    {0x16, Kind::Send, kLast | kPayload | kIeth},
    {0x17, Kind::Send, kOnly | kPayload | kIeth},
    {0x1c, Kind::Flush, kOnly | kFeth | kReth},
    {0x1d, Kind::AtomicWrite, kOnly | kPayload | kReth},
};

constexpr bool offers(Service service, const Operation &operation)
{
    if (service == Service::Rc)
        return true;
    if (operation.traits & kIeth)
        return false;
    if (service == Service::Uc)
        return operation.kind == Kind::Send || operation.kind == Kind::Write;
    return operation.kind == Kind::Send && (operation.traits & kOnly) == kOnly;
}

constexpr u8 header_bytes(u16 traits)
{
    auto bytes = [traits](Trait header, u8 size) { return traits & header ? size : 0; };
    return kBthBytes + bytes(kDeth, 8) + bytes(kFeth, 4) + bytes(kReth, 16) +
           bytes(kAtomicEth, 28) + bytes(kAeth, 4) + bytes(kAtomicAckEth, 8) + bytes(kImmDt, 4) +
           bytes(kIeth, 4);
}

// What tells apart the opcodes of one kind.
constexpr u32 variant(u16 traits)
{
    return (traits & kOnly) | (traits & kImmDt ? 4 : 0) | (traits & kIeth ? 8 : 0);
}

// kOperations, indexed both ways.
struct Tables {
    struct {
        Kind kind;
        u8 header_bytes;
        u16 traits;
    } by_opcode[256] = {};
    u8 by_meaning[u8(Kind::AtomicAcknowledge) + 1][16] = {};

    constexpr Tables()
    {
        const Service services[] = {Service::Rc, Service::Uc, Service::Ud};
        for (const Operation &operation : kOperations) {
            by_meaning[u8(operation.kind)][variant(operation.traits)] = operation.number;
            for (Service service : services) {
                const u16 traits = operation.traits | (service == Service::Ud ? kDeth : 0);
                if (offers(service, operation))
                    by_opcode[u8(service) | operation.number] = {operation.kind,
                                                                 header_bytes(traits), traits};
            }
        }
        by_opcode[kCnpOpcode] = {Kind::Cnp, kBthBytes + kCnpReservedBytes, kOnly};
    }
};

inline constexpr Tables kTables;

} // namespace opcodes

class Opcode {
public:
    constexpr Opcode() = default;
    constexpr explicit Opcode(u8 value) : value_(value) {}

    // `traits` gives the place in the message, and kImmDt or kIeth if the message has one; only
    // its last packet carries that.
    constexpr Opcode(Service service, Kind kind, u16 traits)
        : value_(u8(service) | opcodes::kTables.by_meaning[u8(kind)][opcodes::variant(
                                   traits & kLast ? traits : traits & kOnly)])
    {
    }

    constexpr u8 value() const { return value_; }
    constexpr Service service() const { return Service(value_ & 0xe0); }
    constexpr Kind kind() const { return opcodes::kTables.by_opcode[value_].kind; }
    constexpr u32 header_bytes() const { return opcodes::kTables.by_opcode[value_].header_bytes; }
    constexpr u32 extension_bytes() const { return header_bytes() - kBthBytes; }
    constexpr bool has(u16 traits) const
    {
        return opcodes::kTables.by_opcode[value_].traits & traits;
    }
    constexpr bool is_response() const { return kind() >= Kind::ReadResponse; }
    constexpr bool is_cnp() const { return value_ == kCnpOpcode; }
    constexpr bool operator==(const Opcode &) const = default;

private:
    u8 value_ = 0;
};

// The place in a message of `total` packets of those from `first` up to `end`.
constexpr u16 position(u64 first, u64 end, u64 total)
{
    return (first == 0 ? kFirst : 0) | (end == total ? kLast : 0);
}

} // namespace rxe
