// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <path/path.hpp>
#include <transport/congestion.hpp>

namespace rxe {

// One turn's packets, requests and responses alike. It gathers them into as few batches as their
// sizes allow, for as long as Congestion has room.
class Transmitter : kxx::Pinned {
public:
    Transmitter(const QpContext &qp, Path &path, Congestion &congestion, Clock &clock)
        : qp_(qp), path_(path), congestion_(congestion), clock_(clock),
          batch_(qp, path.egress, path.flow())
    {
    }

    ~Transmitter() { flush(); }

    // Fewer packets than were offered, and no fault, means a pause.
    using Sent = Batch::Progress;

    // Sends `count` packets; describe(header, i) turns `header` into that of packet i. Room is made
    // for `expected` packets, in case more of the same size follow.
    template <typename Describe, typename Source>
    Sent send(const Route &route, Header &header, Describe describe, Source &payload, u32 count,
              u32 expected);

    // The same, to a connected QP's peer.
    template <typename Describe, typename Source>
    Sent send(Header &header, Describe describe, Source &payload, u32 count, u32 expected)
    {
        return send(path_.route(), header, describe, payload, count, expected);
    }

    // How many of a slice's `packets`, with `bytes` in all, may go in this turn. A batch costs much
    // the same however full it is, so a turn whose budget runs out first fills the one that is
    // open.
    u32 afford(Budget &budget, u32 packets, u32 bytes) const
    {
        const bool had_run_out = budget.ran_out();
        if (budget.take(bytes, packets))
            return packets;
        return had_run_out || packets == 1 ? 0 : kxx::min(packets, batch_.room_for(qp_.attr.mtu));
    }

    // For a header that is complete.
    static void as_it_is(Header &, u32) {}

    bool is_watched() const { return batch_.is_watched(); }
    void send_acknowledgement(Header header);
    // Answers packets that the network has marked.
    void on_marked(u32 packets);

    // Where the packets so far will end.
    BackPressure::Position position() const
    {
        return congestion_.back_pressure.after(batch_.bytes());
    }

    // Of the last message that it has sent a part of, acknowledgements aside.
    enum class Length : u8 { NoMessage, OnePacket, Longer };
    Length last_length() const { return last_length_; }

private:
    bool open(const Route &route, const Header &first, u32 packets, u32 most_bytes);
    void flush();

    const QpContext &qp_;
    Path &path_;
    Congestion &congestion_;
    Clock &clock_;
    Batch batch_;
    bool had_room_ = false; // the open batch, which is otherwise of acknowledgements
    Length last_length_ = Length::NoMessage;
};

template <typename Describe, typename Source>
Transmitter::Sent Transmitter::send(const Route &route, Header &header, Describe describe,
                                    Source &payload, u32 count, u32 expected)
{
    Sent sent;
    describe(header, 0);
    const bool is_only = header.opcode.has(kFirst) && header.opcode.has(kLast);
    last_length_ = is_only ? Length::OnePacket : Length::Longer;
    while (sent.packets < count && !sent.fault) {
        if (!batch_.fits(route, header)) {
            flush();
            // A message's first packet may have a longer header than the rest, and its last too.
            u32 alike = expected - sent.packets;
            if (sent.packets + 1 < count) {
                Header second = header;
                describe(second, sent.packets + 1);
                alike = second.packet_bytes() == header.packet_bytes() ? alike : 2;
            }
            if (!open(route, header, alike, congestion_.room(header.opcode.is_response(), clock_)))
                break;
            had_room_ = true;
        }
        batch_.fill(sent, count, header, describe, payload);
    }
    return {sent.packets, sent.fault};
}

} // namespace rxe
