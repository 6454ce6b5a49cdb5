// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <wire/header.hpp>

namespace rxe {
namespace {

using kxx::Be24;
using kxx::Be32;
using kxx::Be64;

constexpr u8 kSelectivityShift = 4;

struct Deth {
    Be32 qkey;
    u8 entropy;
    Be24 source;
};

struct Reth {
    Be64 address;
    Be64 key_and_length; // one store, or the CRC's load of both would stall
};

struct AtomicEth {
    Be64 address;
    Be32 key;
    Be64 operand;
    Be64 compare;
};

struct Aeth {
    Syndrome syndrome;
    Be24 msn;
};

template <typename T>
void put(u8 *&at, const T &fields)
{
    kxx::store(at, fields);
    at += sizeof(T);
}

template <typename T>
T take(const u8 *&at)
{
    return kxx::load<T>(kxx::exchange(at, at + sizeof(T)));
}

} // namespace

void decode_extensions(const u8 *at, Header &header)
{
    const Opcode opcode = header.opcode;
    if (opcode.has(kDeth)) {
        const auto deth = take<Deth>(at);
        header.qkey = deth.qkey.get();
        header.entropy = deth.entropy;
        header.source = Qpn(deth.source.get());
    }
    if (opcode.has(kFeth)) {
        const u32 feth = take<Be32>(at).get();
        header.placement = feth & 0xf;
        header.selectivity = feth >> kSelectivityShift & 3;
    }
    if (opcode.has(kReth)) {
        const auto reth = take<Reth>(at);
        header.address = reth.address.get();
        header.key = Key(u32(reth.key_and_length.get() >> 32));
        header.length = u32(reth.key_and_length.get());
    }
    if (opcode.has(kAtomicEth)) {
        const auto atomic = take<AtomicEth>(at);
        header.address = atomic.address.get();
        header.key = Key(atomic.key.get());
        header.operand = atomic.operand.get();
        header.compare = atomic.compare.get();
    }
    if (opcode.has(kAeth)) {
        const auto aeth = take<Aeth>(at);
        header.syndrome = aeth.syndrome;
        header.msn = aeth.msn.get();
    }
    if (opcode.has(kAtomicAckEth))
        header.operand = take<Be64>(at).get();
    if (opcode.has(kImmDt))
        header.immediate = take<u32>(at);
    if (opcode.has(kIeth))
        header.immediate = take<Be32>(at).get();
}

void encode_extensions(const Header &header, u8 *at)
{
    const Opcode opcode = header.opcode;
    if (opcode.has(kDeth))
        put(at, Deth{header.qkey, header.entropy, header.source.value()});
    if (opcode.has(kFeth))
        put(at, Be32((header.selectivity & 3) << kSelectivityShift | (header.placement & 0xf)));
    if (opcode.has(kReth))
        put(at, Reth{header.address, u64{header.key.value()} << 32 | header.length});
    if (opcode.has(kAtomicEth))
        put(at, AtomicEth{header.address, header.key.value(), header.operand, header.compare});
    if (opcode.has(kAeth))
        put(at, Aeth{header.syndrome, header.msn});
    if (opcode.has(kAtomicAckEth))
        put(at, Be64(header.operand));
    if (opcode.has(kImmDt))
        put(at, header.immediate);
    if (opcode.has(kIeth))
        put(at, Be32(header.immediate));
    if (opcode.is_cnp())
        __builtin_memset(at, 0, kCnpReservedBytes);
}

Flaw decode(const u8 (&in)[kMaxHeaderBytes], u32 packet_bytes, Header &header)
{
    const Bth bth(in);
    header.opcode = bth.opcode();
    if (bth.version() != 0)
        return Flaw::Version;
    if (header.opcode.kind() == Kind::None)
        return Flaw::Opcode;

    const u32 padding = bth.padding();
    const u32 overhead = header.opcode.header_bytes() + kIcrcBytes;
    if (packet_bytes % 4 || packet_bytes < overhead + padding)
        return Flaw::Length;
    if (packet_bytes > overhead && !header.opcode.has(kPayload))
        return Flaw::Length;

    header.solicited = bth.solicited();
    header.ack_request = bth.ack_request();
    header.pkey = bth.pkey();
    header.destination = bth.destination();
    header.psn = bth.psn();
    header.payload = packet_bytes - overhead - padding;
    decode_extensions(in + kBthBytes, header);
    return Flaw::None;
}

} // namespace rxe
