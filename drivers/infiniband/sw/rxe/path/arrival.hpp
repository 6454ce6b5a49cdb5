// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <kxx/list.hpp>
#include <objects/budget.hpp>
#include <objects/clock.hpp>
#include <path/backlog.hpp>
#include <path/icrc_check.hpp>
#include <path/request.hpp>

namespace rxe {

// Up to kSlicePackets packets on their way to one QP. It shows only those that are well formed and
// have the right ICRC, and counts the others as it passes them.
class Arrival : public kxx::ListNode<Arrival> {
public:
    // Empty, with the packets counted as dropped, if there is no room for them.
    static Box<Arrival> make(const Adapter &adapter, Backlog &backlog, const Origin &origin,
                             const PacketRun &run);
    // For a receiver that takes a local request later, when the sender's memory is gone. Empty in
    // the same way, or with `unreadable` set.
    static Box<Arrival> copy_of(const Adapter &adapter, Backlog &backlog, Request &request,
                                bool &unreadable);

    Arrival(const Adapter &adapter, const Origin &origin, const PacketRun &run,
            Backlog::Charge charge);
    ~Arrival() { rxe_host_buffer_put(run_.buffer); }

    // Takes all the packets that are left from the budget, if it has room for them.
    bool fits(Budget &budget) const;

    // False if no packet is left. Otherwise payload() and origin() are this packet's.
    bool front(Header &header);
    // Most of a long message is middle packets that differ only in their PSNs. If front() has shown
    // the first of such a row, this copies the payloads of up to `most`, and returns how many. With
    // none, payload() is as it was.
    u32 place_row(const Header &front, u32 most, Memory &to);
    // Short requests often come in a train, with BTHs that differ only in their PSNs. This offers
    // those behind the front to take(header, payload), and pops each one that it takes, so that the
    // last is the front. Returns how many.
    template <typename Take>
    u32 take_train(Header header, Take take);
    void pop(u32 packets = 1) { next_ += packets; }
    u32 packets_left() const { return count_ - next_; }
    // How many receives those would use up. Call front() again afterwards.
    u32 receives_needed();

    bool is_marked() const { return run_.marked; }
    Payload payload() { return Payload(cursor_); }
    const BufferCursor &cursor() const { return cursor_; } // at the payload's start
    const Origin &origin() const { return origin_; }

    // For one that came early.
    void keep()
    {
        was_kept = true;
        charge_.share();
    }

    bool was_kept = false;
    Psn psn;        // at its front, if it came early
    Deadline until; // how long it is kept

private:
    u32 packet_bytes(u32 packet) const { return run_.bytes_of(packet); }
    bool read_headers(u32 packet, u8 (&headers)[kMaxHeaderBytes]);
    void check_up_to_a_row();
    bool is_intact(u32 packet) const { return intact_ >> packet & 1; }
    rxe_counter decode_front(Header &header);

    const Adapter &adapter_;
    Origin origin_;
    const PacketRun run_;
    Backlog::Charge charge_;
    BufferCursor cursor_;
    const u32 count_;
    IcrcCheck::Ids ids_;
    Bth front_;
    u32 next_ = 0;
    u32 checked_ = 0; // packets before this one have been checked
    u32 traced_;      // and these need no tracepoint
    u64 intact_ = 0;  // a bit for each packet
};

template <typename Take>
u32 Arrival::take_train(Header header, Take take)
{
    const u32 front = next_;
    const u32 bytes = packet_bytes(front);
    const u32 header_bytes = header.opcode.header_bytes();
    const u32 end = traced_ < count_ ? 0 : kxx::min(checked_, run_.bytes / run_.stride);
    for (; next_ + 1 < end && is_intact(next_ + 1); next_++) {
        cursor_.seek(run_.start_of(next_ + 1));
        const u8 *packet = cursor_.view(bytes);
        if (!packet || Bth(packet) != front_.next())
            break;
        decode_extensions(packet + kBthBytes, header);
        asm volatile(""
                     :
                     : "r"(&header)
                     : "memory"); // the buffer may change, so no field is read again
        if (!take(header, packet + header_bytes))
            break;
        front_ = front_.next();
    }
    return next_ - front;
}

using Arrivals = kxx::List<Arrival>;

// Empties the list, and counts its packets.
void drop_all(Arrivals &arrivals, const Adapter &adapter, rxe_counter reason);

} // namespace rxe
