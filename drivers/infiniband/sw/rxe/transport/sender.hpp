// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/completer.hpp>
#include <transport/transmitter.hpp>

namespace rxe {

// What the requester works on, for one turn.
struct Sending {
    QpContext &qp;
    SendQueue &queue;
    Progress &progress;
    Congestion &congestion;
    Path &path;
    const LocalPath &local;
    Transmitter &out;
    Budget &budget;
    Clock &clock;
};

// What the requester's three senders share. Each has these, of which the requester calls one
// sender's for a whole turn:
//
//   Range allowed()            what may go out now
//   Outcome send(wqe, range)   some of a request's packets from the start of that range
//   void probe()               after a silence; see recovery.hpp
//   void end_turn()            once no more can be sent
class Sender : kxx::Pinned {
public:
    using Range = Recovery::Range;
    enum class Outcome : u8 { Moved, Stopped, Unreadable, Absent };

    explicit Sender(const Sending &turn)
        : qp_(turn.qp), queue_(turn.queue), progress_(turn.progress),
          recovery_(turn.progress.recovery), turn_(turn)
    {
    }

    // Only RC has a window, or anything to send again.
    Range allowed() const
    {
        return qp_.service == Service::Rc ? recovery_.allowed()
                                          : Range{recovery_.sent(), ~Sequence{0}};
    }

    static void end_turn() {}

    // Finishes an atomic that a QP of this device has executed.
    Outcome place_original(Wqe &wqe);

protected:
    // The request's own memory has failed. It is only Absent if a page is on its way.
    Outcome unreachable(const Wqe &wqe, Sequence packet, const Miss &miss);

    // What all the packets of a request have in common.
    Header header_for(const Wqe &wqe) const;
    // Makes the header stand for the packets in `range`: one, a slice, or a READ's response.
    void describe(Header &header, const Wqe &wqe, Range range) const;
    // Makes the header of one short request that of another.
    void describe_short(Header &header, const Wqe &wqe) const;

    Memory memory_from(Wqe &wqe, Sequence packet) const
    {
        return queue_.memory(wqe, u32(packet - wqe.first) * qp_.attr.mtu);
    }

    QpContext &qp_;
    SendQueue &queue_;
    Progress &progress_;
    Recovery &recovery_;
    const Sending &turn_;
};

} // namespace rxe
