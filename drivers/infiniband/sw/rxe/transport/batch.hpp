// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/memory.hpp>
#include <transport/buffer.hpp>
#include <transport/crc_section.hpp>
#include <transport/outlet.hpp>
#include <wire/icrc.hpp>

namespace rxe {

// Gathers a turn's packets into UDP GSO batches. A batch is packets of one size, but for a shorter
// last one, that go the same way. Each has the ICRC that will be right once the batch is split.
class Batch : kxx::Pinned {
public:
    Batch(const QpContext &qp, Outlet &outlet, Clock &clock)
        : qp_(qp), outlet_(outlet), clock_(clock)
    {
    }

    ~Batch() { flush(); }

    struct Sent {
        u32 packets = 0;    // fewer than were offered, if the outlet has paused
        bool fault = false; // the next packet's payload could not be read
    };

    // Sends `count` packets; describe(header, i) turns `header` into that of packet i. Room is made
    // for `expected` packets, in case more of the same size follow.
    template <typename Describe>
    Sent send(const Route &route, Header &header, Describe describe, Memory &payload, u32 count,
              u32 expected);

    // Acknowledgements are small, and free the peer's queues: they never wait for ours.
    void send_acknowledgement(const Header &header);

    void flush();

    const Outlet &outlet() const { return outlet_; }
    // Where the packets so far will end.
    Outlet::Position position() const { return outlet_.after(route_ ? cursor_.offset() : 0); }

private:
    bool fits(const Route &route, const Header &header) const
    {
        return route_ == &route && responses_ == header.opcode.is_response() &&
               header.packet_bytes() <= kxx::min(stride_, room_);
    }

    bool open(const Route &route, const Header &first, u32 packets, u32 most_bytes);
    bool append(const Header &header, Memory &payload, CrcEngine engine);

    const QpContext &qp_;
    Outlet &outlet_;
    Clock &clock_;

    const Route *route_ = nullptr; // set while a batch is open
    rxe_host_buffer *buffer_ = nullptr;
    BufferCursor cursor_;
    Envelope envelope_;
    Icrc icrc_;
    u32 stride_ = 0;
    u32 room_ = 0;
    u32 packets_ = 0;
    bool responses_ = false;
    bool checksummed_ = false;
    bool tracing_ = false;
};

template <typename Describe>
Batch::Sent Batch::send(const Route &route, Header &header, Describe describe, Memory &payload,
                        u32 count, u32 expected)
{
    Sent sent;
    describe(header, 0);
    outlet_.cadence.on_message(header.opcode.has(kFirst) && header.opcode.has(kLast));
    while (sent.packets < count && !sent.fault) {
        if (!fits(route, header)) {
            flush();
            // A message's first packet may have a longer header than the rest, and its last too.
            u32 alike = expected - sent.packets;
            if (sent.packets + 1 < count) {
                Header second = header;
                describe(second, sent.packets + 1);
                alike = second.packet_bytes() == header.packet_bytes() ? alike : 2;
            }
            if (!open(route, header, alike, outlet_.room(clock_)))
                break;
        }

        const CrcSection section(header.payload * (count - sent.packets));
        do {
            sent.fault = !append(header, payload, section.engine());
            if (sent.fault || ++sent.packets == count)
                break;
            describe(header, sent.packets);
        } while (fits(route, header));
        payload.release();
    }
    return sent;
}

} // namespace rxe
