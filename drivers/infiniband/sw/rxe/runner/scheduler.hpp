// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Scheduler: who runs a QP, where, and for how long.
//
// A small message should cost no context switch, and bulk work should neither hold a softirq nor
// starve others. So whoever gives a QP work runs it on the spot, for a turn of limited size, and
// what is left goes to a worker, which takes the QPs in order.
//
// A doorbell runs the QP at once, with two exceptions.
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
// timer. But where QPs queue for the workers, packets would grow cold and their sender time out, so
// a softirq then takes whole batches. IPoIB's receive queues go by the same sizes.
//
// Timers, which can fall due in any number at once, and a NIC that has drained, which is told from
// deep inside a driver, always leave the work to a worker. So does a context that cannot send.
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
    static constexpr Share kDoorbellShare{.in = 128 << 10, .out = 128 << 10};
    static constexpr Share kWorkerShare{.in = 256 << 10, .out = 256 << 10};

    enum class Where : u8 { Here, HereOnceFree, Worker, Timer };

    struct Plan {
        Where where;
        Share share{}; // if it is here
    };

    explicit Scheduler(const QpContext &qp) : qp_(qp) {}
    ~Scheduler() { stop_waiting(); }

    Plan plan_doorbell();
    // `last` is the QP's last packet in the batch; the batch had `packets` for all QPs.
    static Plan plan_batch(const Bth &last, u32 packets);
    static bool leaves_datagrams_to_worker(u32 bytes);

    void ring() { rung_.store(true); }
    bool take_ring() { return rung_.load() && rung_.exchange(false); }

    void on_message(bool is_one_packet) { short_.store(is_one_packet); }
    void on_peer_request() { streak_.store(0); }

    // These three ask the host for a call, so their caller must be inside the QP's gate.
    void call_worker();
    void call_timer();
    void set_timer(Deadline next, Clock &clock);

    void on_worker() { stop_waiting(); }
    void on_timer() { timer_.store(0); }

private:
    static constexpr u32 kStream = 4;      // doorbells in a row that make a stream
    static constexpr u32 kReapPenalty = 2; // and how many a completion that is taken cancels
    static constexpr u32 kGathered = 16;   // packets
    static constexpr u64 kLongestGathering = 4 * kMillisecond;
    static constexpr int kCrowd = 2; // QPs that wait for each worker

    static bool workers_are_crowded();
    bool is_streaming();
    void stop_waiting();
    void arm_timer(u64 at);

    const QpContext &qp_;
    kxx::Atomic<u64> timer_; // what the host's timer is set to, or zero
    kxx::Atomic<u32> streak_;
    kxx::Atomic<u32> reaped_; // the consumer's place in its CQ at the last doorbell
    kxx::Atomic<bool> short_;
    kxx::Atomic<bool> rung_;
    kxx::Atomic<bool> waiting_; // for a worker
};

} // namespace rxe
