// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Congestion: how much a QP may have under way.
//
// In the network. An RC requester has a window of 32 to 512 packets. It grows quickly until the
// first loss and slowly after it, and loses a quarter for each round trip that has a loss in it. A
// READ counts as its response, so the requester's window paces that too.
//
// In this host. Every QP has an allowance of 16 to 512 KiB in qdiscs and NICs. It pauses when that
// is used up, until half has left. The allowance halves when a queue here overflows, or when the
// peer asks again for part of a response, and grows back by a 64th of what is sent. After an
// overflow, or without memory, the QP rests for a millisecond.
//
// Acknowledgements are small, and free the peer's queues: nothing holds them back.
#pragma once

#include <path/batch.hpp>
#include <transport/back_pressure.hpp>
#include <transport/window.hpp>

namespace rxe {

class Congestion : kxx::Pinned {
public:
    explicit Congestion(const QpContext &qp) : back_pressure(qp) {}

    // The most bytes that the next batch may hold: none, during a pause.
    u32 room(Clock &clock) { return back_pressure.room(clock); }

    void on_batch(const Batch::Departure &departure, Clock &clock)
    {
        if (departure.result == RXE_SENT) {
            back_pressure.on_sent(departure.bytes, !departure.responses);
        } else if (departure.result == RXE_SENT_CONGESTED) {
            back_pressure.halve();
            back_pressure.rest(clock);
        }
    }

    void on_no_memory(Clock &clock) { back_pressure.rest(clock); }
    void on_lost_response() { back_pressure.halve(); }

    void expire(Clock &clock) { back_pressure.expire(clock); }
    Deadline deadline() const { return back_pressure.deadline(); }

    CongestionWindow window;
    BackPressure back_pressure;
};

} // namespace rxe
