// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <accel/core.h>
#include <path/payload.hpp>

namespace rxe {

// The datagrams that one packet from the stack becomes: checksum offload and TCP segmentation.
//
// The packet is never written, since TCP keeps it for resending. Its headers, as far as the last
// byte that changes, are copied to a scratch area and edited there. A datagram is then those
// headers and a part of the rest, read in place.
class Segments : kxx::Pinned {
public:
    using Scratch = u8[RXE_MAX_MTU];

    // TCP's segments are made no longer than `most_bytes`, if their headers leave room. It is all
    // the same to TCP, and spares them the fragmentation that would end a batch.
    Segments(const rxe_accel_packet &packet, Scratch &scratch, u32 most_bytes = RXE_MAX_MTU);

    // Zero if the packet is not what its description says, or too long.
    u32 count() const { return count_; }

    // All but the last are of one size.
    u32 bytes(u32 index) const { return header_bytes_ + body_bytes(index); }

    // Makes next() yield that datagram, or nothing if the packet cannot be read.
    bool select(u32 index);
    // The same datagram for a local receiver, from its start.
    Payload payload(u32 index)
    {
        body_.seek(header_bytes_ + index * step_);
        return {{headers_, header_bytes_}, body_};
    }

    // As Memory's.
    Bytes next(u32 most)
    {
        if (unread_.empty())
            return readable_ ? body_.next(most) : Bytes();
        return kxx::exchange(unread_, unread_.after(most)).first(most);
    }

    static bool may_change() { return false; }
    static void release() {}

private:
    u32 body_bytes(u32 index) const
    {
        return kxx::min(step_, packet_.bytes - header_bytes_ - index * step_);
    }

    bool copy_headers(u64 bytes);
    bool plan_checksum();
    bool plan_tcp(u32 most_bytes);
    void edit_ip(u32 index);
    void edit_tcp(u32 index);
    bool finish_checksum(u32 index);

    const rxe_accel_packet &packet_;
    Scratch &headers_;
    BufferCursor body_;
    Bytes unread_; // of the headers
    u32 header_bytes_ = 0;
    u32 step_; // the body bytes of each datagram
    u32 count_ = 0;
    bool readable_ = false;

    // As the stack gave them.
    u16 seed_ = 0; // the checksum field: the sum of the pseudo-header
    u16 ip_id_ = 0;
    u32 sequence_ = 0;
    u8 tcp_flags_ = 0;
};

} // namespace rxe
