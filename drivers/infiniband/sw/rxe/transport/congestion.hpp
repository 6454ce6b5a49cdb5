// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Congestion: how much a QP may have under way.
//
// The window. An RC requester has one, in which a READ counts as its response. It grows by half in
// each round trip until the first loss or CNP. After that it gains two packets in a round trip, but
// no more than a 32nd of itself and no less than a 512th. It stops at twice what the path holds,
// which is the rate at which packets are acknowledged times the least round trip; or at 512
// packets, which a software peer needs to stay busy.
//
// Loss. A bad link loses packets one at a time, however slowly they are sent, and a full queue
// loses them in rows. So lone losses take a quarter of the window for each round trip, but leave
// room for a whole batch. A row takes half, but leaves what the path holds. Losses count for
// nothing while the round trip, having varied, is near its least: the queue is then empty.
//
// Rows, timeouts and CNPs are evidence of congestion, which fades as packets get through. Where the
// peer keeps nothing after a gap, so is a loss close behind another. While there is enough of it:
//
//   - a round trip with a loss, or a probe, halves the window, down to two packets;
//   - it grows by no more than a 64th, at which many senders together lose under 1%,
//     but from 16 packets on by at least one and a half, as a TCP stream beside it does by a
//     segment;
//   - it goes out an eighth at a time, so that ACKs spread the packets over the round trip.
//
// ECN. A QP answers data that the network has marked with a CNP, at most one in 50 us. A round trip
// with a CNP takes a quarter of the window. A peer that sends none costs nothing.
//
// The pace. READ responses and UC have no window, so a CNP gives them a rate: an eighth less than
// what they have lately sent, but at least 1 MiB/s. While they have one, a lost response counts as
// a CNP. The rate soon returns to where it was, and then grows with each byte. It ends at 2 GiB/s,
// or after half a second with nothing to send.
//
// This host's queues. Every QP has an allowance of 16 to 512 KiB in qdiscs and NICs. It pauses when
// that is used up, until half has left. The allowance halves when a queue here overflows, or when
// the peer asks again for part of a response, and grows back by a 64th of what is sent. After an
// overflow, or without memory, the QP rests for a millisecond.
//
// Acknowledgements and CNPs are small, and free the peer's queues: nothing holds them back.
#pragma once

#include <path/batch.hpp>
#include <transport/back_pressure.hpp>
#include <transport/pacer.hpp>
#include <transport/window.hpp>

namespace rxe {

class Congestion : kxx::Pinned {
public:
    explicit Congestion(const QpContext &qp) : back_pressure(qp), qp_(qp) {}

    // The most bytes that the next batch may hold: none, during a pause.
    u32 room(bool responses, Clock &clock);
    // `had_room` is whether the batch asked for it.
    void on_batch(const Batch::Departure &departure, bool had_room, Clock &clock);
    void on_no_memory(Clock &clock) { back_pressure.rest(clock); }
    // The peer has asked again for a READ's response, of which it has had `some`, or none.
    void on_lost_response(bool had_some);

    // Returns whether they draw a CNP.
    bool on_marked(u32 packets, Clock &clock);
    void on_cnp(CongestionWindow::Flight flight, Clock &clock);

    void expire(Clock &clock);
    Deadline deadline() const { return kxx::min(back_pressure.deadline(), pacer_.deadline()); }

    CongestionWindow window;
    BackPressure back_pressure;

private:
    bool is_paced(bool responses) const { return responses || qp_.service == Service::Uc; }

    const QpContext &qp_;
    Pacer pacer_;
    u64 next_cnp_ = 0; // the earliest time
};

} // namespace rxe
