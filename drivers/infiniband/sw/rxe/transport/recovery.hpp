// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What an RC requester has sent, what of it is acknowledged, and what to send again.
//
// A sequence NAK names the first packet of a gap. A peer may have kept what came after the gap or
// dropped it, so the requester resends a short run and lets the answer decide:
//
//   an ACK beyond the run       the peer kept the rest, and the gap is closed
//   a NAK for the run's end     the gap is longer: resend a run four times as long
//   an ACK for the run alone    the peer has nothing more: go back N, unless such a NAK follows
//                               within a millisecond
//
// A NAK from within the run may be older than the run, and is ignored. But if it comes to a probe,
// part of the run was lost again, and the probe counts as a new run of one.
//
// A peer that twice had nothing more, and has never been seen to keep anything, gets go-back-N at
// once. So does a missing READ or atomic response, since responses are not kept.
//
// Each slice asks for an ACK, which costs both hosts a trip through their stacks. But on a path
// that has lost nothing and answers within a millisecond, a stream asks once in 256 packets, and at
// its end. So does the last slice for which the window has room. On such a path READs and atomics
// too save trips: they wait while more than half the window is under way, and then go together.
//
// There are three timers:
//
//   probe     After a few round trips of silence, the oldest and the newest packet are sent again,
//             which draws an ACK or a NAK if either can be had. It costs no retry. On a congested
//             path, whose queue comes and goes, it waits for two of the longest round trips.
//             A READ is never sent as one; on a lossy path, its silence means back N.
//   timeout   The local ACK timeout, from the last progress. It costs a retry and goes back N. It
//             doubles twice, as far as the specification lets it: a software peer can stall.
//   RNR       Nothing is sent until it ends; then back N, but one packet only. As ACKs show that
//             the peer is ready, the window grows back fourfold for each round trip.
//
// The probe and the timeout measure the peer's silence. While requests wait in this host's own
// queues, both start over; a queue that stands for half a minute excuses the peer no longer.
#pragma once

#include <objects/clock.hpp>
#include <transport/window.hpp>

namespace rxe {

inline constexpr u8 kInfiniteRnrRetries = 7;

class Recovery {
public:
    struct Range {
        Sequence from = 0;
        Sequence to = 0;

        bool empty() const { return from >= to; }
    };

    enum class Expired : u8 { Nothing, Probe, Timeout, Retries };

    explicit Recovery(CongestionWindow &window) : window_(&window) {}

    Sequence acked() const { return acked_; }
    Sequence sent() const { return sent_; }
    CongestionWindow::Flight flight() const { return {acked_, sent_}; }
    bool idle() const { return acked_ == sent_; }

    // What may go out now, if there is that much: old packets first, then new ones.
    Range allowed() const;
    u32 window() const { return kxx::min(window_->packets(), trial_); }
    // The last packet that is worth a probe.
    Sequence newest() const { return kxx::min(sent_, acked_ + trial_) - 1; }

    // Whether packets that more will follow can do without an ACK of their own.
    bool spares_ack(Range range) const;
    // Whether so much is under way that new READs and atomics lose nothing by waiting for more
    // room.
    bool can_gather() const;
    enum class Ack : bool { Spared, Asked };
    void on_sent(const rxe_qp_attr &attr, Range range, Clock &clock, Ack ack = Ack::Asked);
    // Whether the newest packets await an ACK for which nothing has asked.
    bool is_unasked() const { return is_unasked_ && !idle(); }
    void on_asked() { is_unasked_ = false; }
    // For the services that expect no answer.
    void skip_to(Sequence end) { acked_ = sent_ = end; }

    void on_acked(const rxe_qp_attr &attr, Sequence end, Clock &clock);
    // The rest concern the packet at acked().
    void on_sequence_nak();
    // A later response has come in place of its own.
    void on_missing_response(Sequence seen);
    // It is a READ's, and the probe timer has expired.
    void on_silent_read();
    // Its response has come, but the page for it has gone. The path has lost nothing.
    void on_no_room() { go_back(); }
    // What is to be sent again cannot be, so the peer's silence means nothing until the next turn.
    void suspend();
    void resume(const rxe_qp_attr &attr, Clock &clock);
    bool is_suspended() const { return is_suspended_; }
    // False if the RNR retries are used up.
    bool on_rnr_nak(const rxe_qp_attr &attr, Syndrome nak, Clock &clock);
    // After all the responses at hand.
    void conclude(Clock &clock);

    // Once deadline() has come. `queued` is whether requests may still be in this host.
    Expired expire(const rxe_qp_attr &attr, bool queued, Clock &clock);
    Deadline deadline() const { return kxx::min(rnr_, kxx::min(probe_, timeout_)); }

private:
    enum class Repair : u8 { None, Run, BackN };

    static constexpr u32 kNoTrial = ~0U;

    // All that is under way once it has gone back N.
    CongestionWindow::Flight oldest() const { return {acked_, acked_ + 1}; }
    bool is_quick_and_clean() const;
    bool has_run_alone() const;
    bool excuse_silence(const rxe_qp_attr &attr, bool queued, Clock &clock);
    void end_timing(Sequence end, Clock &clock);
    void ask_again();
    void go_back();
    void start_timeout(const rxe_qp_attr &attr, Clock &clock);
    void start_probe(Clock &clock);

    Sequence acked_ = 0;
    Sequence sent_ = 0;
    Range resend_;
    CongestionWindow *window_;
    u32 trial_ = kNoTrial; // the window since an RNR NAK, while it is the smaller

    Repair repair_ = Repair::None;
    bool awaits_nak_ = false; // after an ACK for the run alone, until the probe's timer
    bool is_suspended_ = false;
    bool is_unasked_ = false;
    Range repaired_;         // what the last repair resent
    Sequence horizon_ = 0;   // sent_ when it began
    Sequence last_seen_ = 0; // the last response that came out of order
    Sequence lossy_until_ = 0;
    bool after_nak_ = false; // the repair answers a sequence NAK
    bool peer_keeps_ = false;
    u8 peer_drops_ = 0;
    bool timed_a_probe_ = false; // the packets being timed may have needed one

    u8 timeouts_ = 0;
    u8 rnr_naks_ = 0;
    u8 probes_ = 0;
    u8 requests_ = 0; // for a missing response
    Deadline timeout_;
    Deadline probe_;
    Deadline rnr_;
    u64 queued_since_ = 0; // when a timer first found requests in this host

    u32 round_trip_ = 0;         // smoothed nanoseconds
    u32 longest_round_trip_ = 0; // lately
    Sequence timed_ = 0;         // the end of the packets being timed, which were sent only once
    u64 timed_since_ = 0;
    Sequence timed_acked_ = 0; // acked_ at that time
};

} // namespace rxe
