// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "packet.hpp"

#include <zlib.h>

#include <algorithm>
#include <cstring>

namespace fake {
namespace {

void put(u8 *at, u32 bytes, u64 value)
{
    for (; bytes-- > 0; value >>= 8)
        at[bytes] = u8(value);
}

u64 get(const u8 *at, u32 bytes)
{
    u64 value = 0;
    while (bytes-- > 0)
        value = value << 8 | *at++;
    return value;
}

// Calls field(member, bytes) for each field between the BTH and the payload.
template <typename P, typename Field>
void each_extension(P &packet, Field field)
{
    const u8 op = packet.opcode & 0x1f;
    if ((packet.opcode & 0xe0) == kUd) {
        field(packet.qkey, 4);
        field(packet.source, 4);
    }
    if (op == kFlush)
        field(packet.flush, 4);
    if (op == kWriteFirst || (op >= kWriteOnly && op <= kRead) || op >= kFlush) {
        field(packet.address, 8);
        field(packet.key, 4);
        field(packet.length, 4);
    }
    if (op == kCompareSwap || op == kFetchAdd) {
        field(packet.address, 8);
        field(packet.key, 4);
        field(packet.operand, 8);
        field(packet.compare, 8);
    }
    if (op == kReadFirst || (op >= kReadLast && op <= kAtomicAck)) {
        field(packet.syndrome, 1);
        field(packet.msn, 3);
    }
    if (op == kAtomicAck)
        field(packet.operand, 8);
    if (op == kSendLastImm || op == kSendOnlyImm || op == kWriteLastImm || op == kWriteOnlyImm ||
        op == kSendLastInv || op == kSendOnlyInv)
        field(packet.immediate, 4);
}

Data segment_envelope(const Frame &frame, u32 index, size_t bytes)
{
    Data envelope = frame.envelope;
    if (frame.is_ipv6()) {
        put(&envelope[4], 2, 8 + bytes);
    } else {
        put(&envelope[2], 2, 28 + bytes);
        put(&envelope[4], 2, get(&envelope[4], 2) + index);
    }
    put(&envelope[envelope.size() - 4], 2, 8 + bytes);
    return envelope;
}

} // namespace

Data encode(const Packet &packet)
{
    const u32 padding = -packet.payload.size() & 3;
    u8 headers[64] = {packet.opcode, u8(packet.solicited << 7 | padding << 4)};
    put(headers + 2, 2, packet.pkey);
    put(headers + 5, 3, packet.qpn);
    headers[8] = packet.ack_request << 7;
    put(headers + 9, 3, packet.psn);
    u32 size = 12;
    each_extension(packet, [&](u64 value, u32 bytes) {
        put(headers + size, bytes, value);
        size += bytes;
    });

    Data bytes(size + packet.payload.size() + padding + 4);
    std::copy(packet.payload.begin(), packet.payload.end(),
              std::copy_n(headers, size, bytes.begin()));
    return bytes;
}

Packet decode(View bytes)
{
    const u8 *at = bytes.data();
    Packet packet{.opcode = at[0],
                  .psn = u32(get(at + 9, 3)),
                  .ack_request = at[8] >= 0x80,
                  .qpn = u32(get(at + 5, 3)),
                  .pkey = u16(get(at + 2, 2)),
                  .solicited = at[1] >= 0x80};
    const u8 *end = at + bytes.size() - 4 - (at[1] >> 4 & 3);
    at += 12;
    each_extension(packet, [&](auto &value, u32 size) {
        value = get(at, size);
        at += size;
    });
    packet.payload.assign(at, end);
    return packet;
}

u32 icrc(View envelope, View packet)
{
    u8 front[8 + 48 + 12];
    u8 *ip = std::fill_n(front, 8, 0xff);
    u8 *bth = std::copy(envelope.begin(), envelope.end(), ip);
    std::copy_n(packet.begin(), 12, bth);
    if (ip[0] >> 4 == 6) {
        ip[0] |= 0x0f;
        ip[1] = ip[2] = ip[3] = ip[7] = 0xff;
    } else {
        ip[1] = ip[8] = ip[10] = ip[11] = 0xff;
    }
    bth[-2] = bth[-1] = bth[4] = 0xff;
    return ::crc32(::crc32(0, front, bth + 12 - front), packet.data() + 12, packet.size() - 16);
}

Frame Frame::between(u8 from, u8 to, bool ipv6, const std::vector<Data> &packets, u16 id)
{
    Frame frame;
    Data &ip = frame.envelope = Data(ipv6 ? 48 : 28);
    if (ipv6) {
        put(&ip[0], 8, 0x6000'0000'0000'1140);
        ip[8] = ip[24] = 0xfd;
        ip[23] = from;
        ip[39] = to;
    } else {
        put(&ip[0], 8, 0x4500'0000'0000'4000 | u64{id} << 16);
        put(&ip[8], 8, 0x4011'0000'0a00'0000 | from);
        put(&ip[16], 4, 0x0a00'0000 | to);
    }
    put(&ip[ip.size() - 8], 4, 0xc000U << 16 | 4791);
    for (const Data &packet : packets)
        frame.bytes.insert(frame.bytes.end(), packet.begin(), packet.end());
    frame.stride = packets.front().size();
    frame.envelope = segment_envelope(frame, 0, frame.bytes.size());
    frame.seal();
    return frame;
}

View Frame::packet(u32 index) const
{
    const View rest = View(bytes).subspan(size_t{index} * stride);
    return rest.first(std::min<size_t>(stride, rest.size()));
}

Frame Frame::part(u32 first, u32 count) const
{
    const size_t from = size_t{first} * stride;
    const size_t size = std::min(size_t{count} * stride, bytes.size() - from);
    return {segment_envelope(*this, first, size), Data(&bytes[from], &bytes[from] + size),
            u32(std::min<size_t>(stride, size))};
}

void Frame::seal()
{
    for (u32 i = 0; i < packets(); i++) {
        const View one = packet(i);
        if (one.size() < 16)
            continue;
        const u32 crc = icrc(segment_envelope(*this, i, one.size()), one);
        std::memcpy(&bytes[size_t{i} * stride + one.size() - 4], &crc, 4);
    }
}

bool Frame::is_intact() const
{
    Frame sealed = *this;
    sealed.seal();
    return sealed.bytes == bytes;
}

} // namespace fake
