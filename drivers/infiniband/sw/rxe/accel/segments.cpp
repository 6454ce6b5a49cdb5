// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <accel/segments.hpp>
#include <kxx/checksum.hpp>

namespace rxe {
namespace {

constexpr u32 kIpStart = 4; // after the IPoIB header

// Offsets in each header.
namespace ipv4_at {
constexpr u32 kLength = 2, kId = 4, kChecksum = 10, kOptions = 20;
}
namespace ipv6_at {
constexpr u32 kLength = 4, kPayload = 40;
}
namespace tcp_at {
constexpr u32 kSequence = 4, kWords = 12, kFlags = 13, kChecksum = 16, kOptions = 20;
}

constexpr u8 kTcpOnlyLast = 0x01 | 0x08; // FIN, PSH
constexpr u8 kTcpOnlyFirst = 0x80;       // CWR

u32 ip_version(const u8 *ip)
{
    return ip[0] >> 4;
}

u32 ipv4_header_bytes(const u8 *ip)
{
    return (ip[0] & 0xfU) * 4;
}

} // namespace

Segments::Segments(const rxe_accel_packet &packet, Scratch &scratch, u32 most_bytes)
    : packet_(packet), headers_(scratch), body_(packet.buffer), step_(packet.bytes)
{
    if (packet.checksum && !plan_checksum())
        return;
    if (packet.mss && !plan_tcp(most_bytes))
        return;
    if (bytes(0) <= RXE_MAX_MTU)
        count_ =
            packet.mss ? kxx::max(kxx::div_round_up(packet.bytes - header_bytes_, step_), 1U) : 1;
}

// Extends the copy to this many bytes.
bool Segments::copy_headers(u64 bytes)
{
    if (bytes < header_bytes_ || bytes > packet_.bytes || bytes > sizeof(Scratch))
        return false;
    while (header_bytes_ < bytes) {
        const Bytes run = body_.next(u32(bytes) - header_bytes_);
        if (run.empty())
            return false;
        __builtin_memcpy(&headers_[header_bytes_], run.data(), run.size());
        header_bytes_ += u32(run.size());
    }
    return true;
}

bool Segments::plan_checksum()
{
    const u64 field = u64{packet_.checksum_start} + packet_.checksum_offset;
    if (!copy_headers(field + sizeof(seed_)))
        return false;
    seed_ = kxx::load<u16>(&headers_[field]);
    return true;
}

bool Segments::plan_tcp(u32 most_bytes)
{
    const u32 start = packet_.checksum_start;
    if (!packet_.checksum || packet_.checksum_offset != tcp_at::kChecksum ||
        start < kIpStart + ipv4_at::kOptions)
        return false;

    const u8 *ip = &headers_[kIpStart];
    const u8 *tcp = &headers_[start];
    const u32 ip_bytes = ip_version(ip) == 4 ? ipv4_header_bytes(ip) : ipv6_at::kPayload;
    const u32 tcp_bytes = (tcp[tcp_at::kWords] >> 4) * 4U;
    if ((ip_version(ip) != 4 && ip_version(ip) != 6) || ip_bytes < ipv4_at::kOptions ||
        kIpStart + ip_bytes > start || tcp_bytes < tcp_at::kOptions ||
        !copy_headers(start + tcp_bytes))
        return false;

    step_ = packet_.mss;
    if (header_bytes_ + step_ <= RXE_MAX_MTU && header_bytes_ < most_bytes / 2)
        step_ = kxx::min(step_, most_bytes - header_bytes_);
    ip_id_ = kxx::load<kxx::Be16>(ip + ipv4_at::kId).get();
    sequence_ = kxx::load<kxx::Be32>(tcp + tcp_at::kSequence).get();
    tcp_flags_ = tcp[tcp_at::kFlags];
    return true;
}

bool Segments::select(u32 index)
{
    if (packet_.mss) {
        edit_ip(index);
        edit_tcp(index);
    }
    readable_ = !packet_.checksum || finish_checksum(index);
    unread_ = {headers_, readable_ ? header_bytes_ : 0};
    body_.seek(header_bytes_ + index * step_);
    return readable_;
}

void Segments::edit_ip(u32 index)
{
    u8 *ip = &headers_[kIpStart];
    const u32 length = bytes(index) - kIpStart;
    if (ip_version(ip) == 6) {
        kxx::store(ip + ipv6_at::kLength, kxx::Be16(u16(length - ipv6_at::kPayload)));
        return;
    }

    kxx::store(ip + ipv4_at::kLength, kxx::Be16(u16(length)));
    kxx::store(ip + ipv4_at::kId, kxx::Be16(u16(ip_id_ + index)));
    kxx::store(ip + ipv4_at::kChecksum, u16{0});
    kxx::store(ip + ipv4_at::kChecksum,
               kxx::Be16(kxx::Checksum().add({ip, ipv4_header_bytes(ip)}).result()));
}

void Segments::edit_tcp(u32 index)
{
    u8 *tcp = &headers_[packet_.checksum_start];
    kxx::store(tcp + tcp_at::kSequence, kxx::Be32(sequence_ + index * step_));
    tcp[tcp_at::kFlags] =
        tcp_flags_ & ~(index > 0 ? kTcpOnlyFirst : 0) & ~(index + 1 < count_ ? kTcpOnlyLast : 0);
}

bool Segments::finish_checksum(u32 index)
{
    const u32 start = packet_.checksum_start;
    u8 *field = &headers_[start + packet_.checksum_offset];
    kxx::store(field, seed_);

    // The pseudo-header had the whole packet's length in it.
    kxx::Checksum sum;
    if (packet_.mss)
        sum.add(~(packet_.bytes - start)).add(bytes(index) - start);
    sum.add({&headers_[start], header_bytes_ - start});

    body_.seek(header_bytes_ + index * step_);
    for (u32 left = body_bytes(index); left > 0;) {
        const Bytes run = body_.next(left);
        if (run.empty())
            return false;
        sum.add(run);
        left -= u32(run.size());
    }

    // To UDP, zero would mean that there is no checksum.
    const u16 result = sum.result();
    kxx::store(field, kxx::Be16(result ? result : u16{0xffff}));
    return true;
}

} // namespace rxe
