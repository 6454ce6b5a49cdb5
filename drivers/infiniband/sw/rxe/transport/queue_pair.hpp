// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A queue pair, and the runner that does all its work.
//
// A doorbell or a batch of packets marks the QP as having work. Whoever then finds it idle
// runs it, there and then, up to a budget; anyone else leaves the work to that runner and returns,
// but for a process whose last message was one packet, which waits.
// What exceeds the budget, comes from a timer, or turns up where a QP may not run, goes to the
// host's workqueue. So a small message costs no context switch, and bulk work neither holds a
// softirq nor starves others.
//
// Locks, outermost first: a QP's runner lock; any one QP's responder lock; then, one at a time,
// those of queues, keys and groups. A lease on memory comes last of all.
#pragma once

#include <transport/bypass.hpp>
#include <transport/requester.hpp>
#include <transport/sequencer.hpp>

namespace rxe {

class QueuePair : public kxx::RcuFreed {
public:
    // What a QP is made from.
    struct Parts {
        const ProtectionDomain &pd;
        CompletionQueue &send_cq;
        CompletionQueue &receive_cq;
        ReceiveQueue *srq;
    };

    enum class Sequel : u8 {
        Unknown,
        Follows, // the batch ended in the middle of a message, at a packet that wants no answer
        Gathers, // and was that packet alone, which is not worth waking a worker for
    };

    static Result<> plan(rxe_qp_init &init);
    static Result<Box<QueuePair>> make(Device &device, const rxe_qp_init &init, const Parts &parts);

    QueuePair(Device &owner, const rxe_qp_init &init, const Parts &parts,
              Box<ReceiveQueue> receives, SendQueue::Storage storage);

    // These three may sleep.
    Result<> modify(rxe_qp_state from, const rxe_qp_attr &attr, u32 mask);
    rxe_qp_attr query();
    // Enters the error state, and returns when all that was posted has been flushed.
    void abort();

    Result<> post_send(const rxe_abi_request &request, Span<const Sge> sges);
    Result<> post_receive(u64 wr_id, Span<const Sge> sges);

    // What gives the runner work.
    Result<> on_doorbell();
    void on_packets(const Origin &origin, const PacketRun &run, bool responses);
    void on_batch_end(Sequel sequel);
    void on_timer();
    void on_drained();
    void on_worker();

    Gate gate;
    Device &device;
    QpContext context;
    const Box<ReceiveQueue> own_receives; // unless it has an SRQ
    Responder responder;
    kxx::Atomic<Bypass *> bypass; // set at most once, in RESET; it outlives the gate

private:
    class Exclusive;

    struct Mail {
        Arrivals requests;
        Arrivals responses;
    };

    void kick(Share share);
    void defer();
    void defer_until_timer();
    bool run(Share share);
    void respond(Batch &batch, Budget &receiving, Budget &replying, Clock &clock);
    void flush_receives(Budget &budget, Clock &clock);
    void expect_late_receives(Clock &clock);
    void set_timer(Clock &clock);
    void arm_timer(u64 at);
    void collect_mail();
    void reset();

    kxx::SpinLock<QueuePair> runner_{"rxe runner"};
    kxx::Atomic<bool> has_work_;
    kxx::Atomic<u64> timer_; // what the host's timer is set to, or zero

    Backlog backlog_;
    kxx::Guarded<Mail> inbox_{"rxe inbox"};

    // The runner's own.
    Mail mail_;
    Outlet outlet_;
    SendQueue sends_;
    Progress progress_;
    Completer completer_;
    Requester requester_;
    Replies replies_;
    Sequencer sequencer_;
    Deadline next_flush_;
    u8 flushes_ = 0;
};

#ifndef KXX_LARGE_LOCKS
static_assert(sizeof(QueuePair) <= 2048, "the next size that kmalloc has is twice that");
#endif

} // namespace rxe
