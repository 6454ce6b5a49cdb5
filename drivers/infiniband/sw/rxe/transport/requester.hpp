// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/batch.hpp>
#include <transport/completer.hpp>

namespace rxe {

class Device;

// Begins send requests in order, and turns them into packets, or into slices for a responder on
// the same device. Recovery says which packets; completing is the completer's and the queue's job.
class Requester {
public:
    Requester(Device &device, QpContext &qp, SendQueue &queue, Progress &progress,
              Completer &completer)
        : device_(device), qp_(qp), queue_(queue), progress_(progress),
          recovery_(progress.recovery), completer_(completer)
    {
    }

    struct Turn {
        Batch &batch;
        Budget &budget;
        Clock &clock;
    };

    void run(Turn turn, bool timers_may_expire);

private:
    using Range = Recovery::Range;
    enum class Outcome : u8 { Moved, Stopped, Unreadable };

    void send(Turn &turn, bool timers_may_expire);
    void mind_timers(Turn &turn);
    bool probe(Sequence packet, Turn &turn);
    void ask_for_ack(Turn &turn);
    bool step(Turn &turn);
    bool begin_next();
    rxe_wc_status prepare(const Work &work);

    Header header_for(const Work &work) const;
    void describe(Header &header, const Work &work, Range range) const;
    Batch::Sent send_packets(Work &work, Range range, u32 expected, Turn &turn);

    Outcome send_on_wire(Work &work, Range allowed, Turn &turn);
    Outcome send_on_device(Work &work, Range allowed, Turn &turn);
    // Returns whether it got any further.
    bool send_datagram(Work &work, Turn &turn);
    void mark_sent(Range range, u32 packets, Turn &turn);

    Device &device_;
    QpContext &qp_;
    SendQueue &queue_;
    Progress &progress_;
    Recovery &recovery_;
    Completer &completer_;
};

} // namespace rxe
