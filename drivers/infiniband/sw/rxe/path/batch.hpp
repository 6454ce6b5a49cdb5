// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/memory.hpp>
#include <objects/qp_context.hpp>
#include <path/departure.hpp>
#include <path/packet_writer.hpp>

namespace rxe {

// What one sender keeps from batch to batch.
struct Egress {
    rxe_lane requests{};
    rxe_lane responses{};
    // IP IDs count upward: a middlebox that merges and splits a batch keeps no others.
    u16 next_id = u16(rxe_host_random());
};

// Builds UDP GSO batches, one at a time. A batch is packets of one size, but for a shorter last
// one, that go the same way. Each has the ICRC that will be right once the batch is split.
class Batch : kxx::Pinned {
public:
    Batch(const QpContext &qp, Egress &egress, u32 flow)
        : qp_(qp), egress_(egress), flow_(flow), watched_(qp.adapter.faults.watches_packets())
    {
    }

    // Makes room for up to `packets` like `first`, and at least one. False without memory. The
    // last batch must have been sent, and this one must be.
    bool open(const Route &route, const Header &first, u32 packets);

    // Whether its packets meet injected faults. If so, it serves this device's own QPs too.
    bool is_watched() const { return watched_; }
    bool is_open() const { return route_; }
    u32 bytes() const { return route_ ? cursor_.offset() : 0; }
    u32 stride() const { return stride_; }

    // How many more packets it has room for, if its own are longer than `bytes`.
    u32 room_for(u32 bytes) const { return route_ && stride_ > bytes ? room_ / stride_ : 0; }

    bool fits(const Route &route, const Header &header) const
    {
        return route_ == &route && responses_ == header.opcode.is_response() &&
               header.packet_bytes() <= kxx::min(stride_, room_);
    }

    // How far some packets have got.
    struct Progress {
        u32 packets = 0;
        bool fault = false; // the next one's payload could not be read
    };

    // Adds packets while they fit, until `progress` reaches `count`. `header` is the next one's,
    // before and after: describe(header, i) turns it into that of packet i. `payload` is a cursor
    // like Memory. Between the first and the last, the middle packets of a message must differ
    // only in their PSNs.
    template <typename Describe, typename Source>
    void fill(Progress &progress, u32 count, Header &header, Describe &describe, Source &payload);

    struct Departure {
        rxe_sent result;
        u32 bytes;
        bool responses;
    };

    Departure send();

private:
    template <typename Source>
    [[gnu::noinline]] u32 append(const Header &header, u32 packets, Source &payload,
                                 CrcEngine engine);
    u32 extend_row(u32 most, Memory &payload, CrcEngine engine);
    rxe_routing routing();
    rxe_sent transmit(const Route &route, const rxe_batch &batch) const;
    void store_lead(u8 *at) const;
    void write_lead();

    const QpContext &qp_;
    Egress &egress_;
    const u32 flow_;
    const bool watched_;

    const Route *route_ = nullptr; // set while a batch is open
    BufferCursor cursor_;
    Envelope envelope_;
    Icrc icrc_;
    u32 lead_ = 0; // the bytes of the envelope that each packet has, which the next two leave out
    u32 stride_ = 0;
    u32 room_ = 0;
    u32 packets_ = 0;
    bool by_faults_ = false;
    bool responses_ = false;
    bool checksummed_ = false;
    bool tracing_ = false;
    bool has_routed_ = false;
};

template <typename Describe, typename Source>
void Batch::fill(Progress &progress, u32 count, Header &header, Describe &describe, Source &payload)
{
    // The registers are saved once, however many short messages the batch gathers.
    const VectorSection section(bytes() + room_);
    do {
        const u32 before_last = count - progress.packets - 1;
        const bool is_row = !header.opcode.has(kFirst | kLast) && !tracing_ && before_last > 1 &&
                            header.packet_bytes() == stride_;
        const u32 packets = is_row ? kxx::min(before_last, room_ / stride_) : 1;
        const u32 added = append(header, packets, payload, section.engine());
        progress.packets += added;
        progress.fault = added < packets;
        if (progress.fault || progress.packets == count)
            break;
        describe(header, progress.packets);
    } while (fits(*route_, header));
    payload.release();
}

// Returns how many it could read.
template <typename Source>
u32 Batch::append(const Header &header, u32 packets, Source &payload, CrcEngine engine)
{
    const u32 bytes = header.packet_bytes();
    u32 added = 0;
    if (lead_)
        envelope_.stamp(bytes, 0);
    for (Bth bth(header); added < packets; bth = icrc_.bth().next()) {
        const u32 crc = icrc_.begin(bytes, u16(egress_.next_id + packets_ + added), bth, engine);
        if (lead_)
            write_lead();
        if (!write_packet(cursor_, crc, bth, header, payload, engine)) {
            cursor_.seek(cursor_.offset() - lead_);
            break;
        }
        added++;
        if constexpr (__is_same(Source, Memory))
            added += added < packets ? extend_row(packets - added, payload, engine) : 0;
    }
    if (added == 0)
        return 0;

    packets_ += added;
    room_ = bytes == stride_ ? room_ - added * stride_ : 0;
    if (tracing_)
        rxe_host_trace_packet(qp_.adapter.host, true, header.opcode.value(),
                              header.destination.value(), header.psn.value(), header.payload);
    return added;
}

} // namespace rxe
