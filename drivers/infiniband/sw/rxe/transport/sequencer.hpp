// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/replies.hpp>

namespace rxe {

// Brings requests from the wire to the responder in PSN order, and decides what to answer.
//
// Packets that come after a gap are kept, so that the requester need only resend the gap. Each gap
// draws one NAK. When it is filled, an ACK for all that could then be executed tells the requester
// that nothing more is missing; or it comes with a NAK for the next gap.
//
// A requester that goes back N regardless gains nothing by this, and Linux's rxe can hang if an
// ACK overtakes its replay and the next ACK is lost. So after a replay the last ACK is repeated,
// and a peer that keeps replaying has its early packets dropped, as the specification has it.
//
// An ACK that is older than a READ makes Linux's rxe forget that the response has begun, and the
// rest of it is then fatal. Such an ACK waits for a pause, and a replay of the READ replaces it.
//
// On UC nothing is resent, but a gap may be a packet that was overtaken. What follows it is kept
// for a moment, and only then is the gap taken for a loss. The program sees no completions in that
// time and so posts no receives, so the wait also ends before the kept messages would use them up.
class Sequencer {
public:
    Sequencer(QpContext &qp, Responder &responder, Replies &replies, const Backlog &backlog)
        : qp_(qp), responder_(responder), replies_(replies), backlog_(backlog)
    {
    }

    // Returns whether it stopped at a request that waits for the replies to be sent.
    bool run(Arrivals &arrivals, Budget &budget, Clock &clock);
    Deadline deadline() const
    {
        return state_.lacks_page ? state_.repeat : kxx::min(state_.repeat, kept_until());
    }
    void reset();

private:
    struct State {
        bool early = false;      // packets have come that cannot be executed yet
        bool refused = false;    // and the requester has been told
        bool not_ready = false;  // by an RNR NAK, so it will resend them all
        bool lacks_page = false; // the first packet in the queue waits for one
        bool can_ack = false;
        bool ack_wanted = false;
        Psn acked; // the last packet of a SEND or WRITE that was executed
        u32 acked_msn = 0;
        bool read_since = false; // a READ of several packets has been executed after it

        // Since the last gap opened:
        u32 saved = 0;      // kept packets that were executed
        u32 receives = 0;   // on UC, those that the kept packets need
        u32 duplicates = 0; // and packets that came again
        u8 replays = 0;     // gaps in a row after which the peer resent all that was kept
        u8 repeats = 0;
        Deadline repeat;
    };

    enum class Fed : u8 { All, Early, Blocked, Absent };
    enum class Kept : u8 { Now, Already, NoRoom };

    Fed feed(Arrival &arrival);
    void on_executed(const Header &header, const Verdict &verdict);
    void on_refused();
    void on_absent(Arrivals &arrivals);
    void on_duplicate(const Header &header);
    void on_early(Box<Arrival> arrival, Arrivals &arrivals, Clock &clock);
    bool spares_receives(Arrival &arrival);
    Kept keep(Box<Arrival> &arrival);
    Deadline kept_until() const { return kept_.empty() ? Deadline() : kept_.front()->until; }
    bool give_up_gap(Arrivals &arrivals, Clock &clock);
    void drop_kept();
    void judge_peer();
    void conclude();
    void repeat_ack(bool idle, Clock &clock);

    QpContext &qp_;
    Responder &responder_;
    Replies &replies_;
    const Backlog &backlog_;
    Arrivals kept_; // by PSN
    State state_;
};

} // namespace rxe
