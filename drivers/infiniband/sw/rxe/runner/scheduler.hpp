// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Scheduler: who runs a QP, where, and for how long.
//
// A small message should cost no context switch, and bulk work should neither hold a softirq nor
// starve others. So whoever gives a QP work runs it on the spot, for a turn of limited size, and
// what is left goes to a worker, which takes the QPs in order.
//
// A doorbell runs the QP at once. A process's may take several turns: its CPU would otherwise only
// poll, and the time is charged to whoever caused it. There are two exceptions.
//
//   A conversation   A process whose last message was one packet waits for a busy runner, and then
//                    sends. Its reply and the ACK of the request then use two CPUs.
//   A stream         A consumer that keeps posting such messages, with no look at its completions
//                    and no word from the peer, has them left to a worker, which sends all that has
//                    gathered as one batch.
//
// New requests wait for their doorbell, so that they leave from its CPU and not at the end of
// another's turn.
//
// A softirq's turn is too small for a whole batch, which is how one connection comes to keep two
// CPUs busy. The middle of a long message is bulk work too, even if it comes packet by packet, up
// to the packet that asks for an answer. Then only every 16th packet wakes a worker, or else a
// timer. But a softirq takes whole batches where there is no second CPU, and where QPs queue for
// the workers, since packets would grow cold and their sender time out. IPoIB's receive queues go
// by the same sizes.
//
// Timers, which can fall due in any number at once, and a NIC that has drained, which is told from
// deep inside a driver, leave the work to a worker, but for the case below. So does a context that
// cannot send.
//
// Programs spin on their CQs, and a worker that wakes on such a CPU waits for the end of a time
// slice. So a QP whose workers come late, with no queue to explain it, does without them for a
// while. A softirq then both takes and sends whole batches, and a stream is sent by every 16th
// doorbell, or else by a timer. If workers cannot run at all, the host gives the QP their turns.
#pragma once

#include <objects/clock.hpp>
#include <objects/qp_context.hpp>
#include <wire/header.hpp>

namespace rxe {

// A turn's budgets in bytes: for each of receiving and completing, and for each of sending and
// replying.
struct Share {
    u32 in;
    u32 out;
};

// One QP's. Its functions work in any context, and but for set_timer() on many CPUs at once. What
// it remembers of the consumer is hints, so races between their updates do no harm.
class Scheduler : kxx::Pinned {
public:
    static constexpr Share kInterruptShare{.in = 16 << 10, .out = 16 << 10};
    static constexpr Share kCrowdedInterruptShare{.in = 128 << 10, .out = 16 << 10};
    static constexpr Share kLoneInterruptShare{.in = 128 << 10, .out = 128 << 10};
    static constexpr Share kDoorbellShare{.in = 128 << 10, .out = 128 << 10};
    static constexpr Share kWorkerShare{.in = 256 << 10, .out = 256 << 10};

    enum class Where : u8 { Here, HereOnceFree, Worker, Timer };

    struct Plan {
        Where where;
        Share share{}; // if it is here
        u32 turns = 1; // and the most of those, before a worker takes over
        u32 delay = 0; // nanoseconds, if it is a timer
    };

    explicit Scheduler(const QpContext &qp) : qp_(qp) {}
    ~Scheduler() { stop_waiting(); }

    Plan plan_doorbell();
    // `last` is the QP's last packet in the batch; the batch had `packets` for all QPs.
    Plan plan_batch(const Bth &last, u32 packets) const;
    static bool leaves_datagrams_to_worker(u32 bytes);

    void ring();
    bool take_ring() { return rings_.load() && rings_.exchange(0); }

    void on_message(bool is_one_packet) { short_.store(is_one_packet); }
    void on_peer_request() { streak_.store(0); }

    // These three ask the host for a call, so their caller must be inside the QP's gate.
    void call_worker();
    void call_timer(u32 delay);
    void set_timer(Deadline next, Clock &clock);

    void on_worker();
    void on_late_worker();
    Plan on_timer();

private:
    static constexpr u32 kStream = 4;      // doorbells in a row that make a stream
    static constexpr u32 kReapPenalty = 2; // and how many a completion that is taken cancels
    static constexpr u32 kGathered = 16;   // packets
    static constexpr u32 kLongestGathering = 4 * kMillisecond;
    static constexpr u32 kLongestStreaming = kMillisecond / 2;
    static constexpr int kCrowd = 2; // QPs that wait for each worker

    static constexpr u32 kProcessTurns = 8;
    static constexpr u32 kWaitUnit = 32; // microseconds
    static constexpr u32 kLate = 1000 / kWaitUnit;
    static constexpr u32 kLateMemory = 250; // milliseconds

    static bool workers_are_crowded();
    static bool softirq_takes_batches();
    bool worker_was_late() const;
    bool is_streaming();
    u32 stop_waiting();
    void arm_timer(u64 at);

    const QpContext &qp_;
    kxx::Atomic<u64> timer_;  // what the host's timer is set to, or zero
    kxx::Atomic<u32> reaped_; // the consumer's place in its CQ at the last doorbell
    // Both of these wrap, and are zero for never.
    kxx::Atomic<u32> waiting_since_; // for a worker, in microseconds
    kxx::Atomic<u32> late_at_;       // in coarse milliseconds
    kxx::Atomic<u8> streak_;
    kxx::Atomic<bool> short_;
    kxx::Atomic<u8> rings_;      // doorbells that no turn has answered
    kxx::Atomic<u8> usual_wait_; // for a worker, in kWaitUnit
};

} // namespace rxe
