// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A queue pair: its parts, its verbs, and the turn in which its parts work. The verbs are in
// queue_pair.cpp, and the turn and what leads to one in turn.cpp.
//
// Locks, outermost first: a QP's runner lock; any one QP's responder lock; then, one at a time,
// those of queues, keys, page maps and groups. A lease on memory comes last of all.
#pragma once

#include <runner/bypass.hpp>
#include <runner/late_receives.hpp>
#include <runner/runner.hpp>
#include <runner/scheduler.hpp>
#include <transport/progress.hpp>
#include <transport/sequencer.hpp>

namespace rxe {

class Device;

class QueuePair : public kxx::RcuFreed {
public:
    // What a QP is made from.
    struct Parts {
        const ProtectionDomain &pd;
        CompletionQueue &send_cq;
        CompletionQueue &receive_cq;
        ReceiveQueue *srq;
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

    ReceiveQueue *srq() const { return responder_.srq(); }
    // Keeps verbs from changing the state. For one who is inside the gate, in a section.
    [[nodiscard]] kxx::Locked<Responder> steady() { return kxx::Locked(responder_); }

    // What gives the runner work.
    Result<> on_doorbell();
    void on_packets(const Origin &origin, const PacketRun &run, bool responses);
    void on_batch_end(const Bth &last, u32 packets);
    void on_timer();
    void on_drained();
    void on_worker();
    void on_overdue();

    // From a QP of the same device, whose runner does the work.
    Verdict on_local_request(Request &request);

    Gate gate;
    Device &device;
    QpContext context;
    kxx::Atomic<Bypass *> bypass; // set at most once, in RESET; it outlives the gate

private:
    class Exclusive;

    struct Mail {
        Arrivals requests;
        Arrivals responses;
    };

    void follow(Scheduler::Plan plan);
    void kick(Share share) { follow({Scheduler::Where::Here, share}); }
    bool run(Share share);
    Deadline deadline() const;
    Verdict queue_copy(Request &request);
    void respond(Transmitter &out, Budget &receiving, Budget &replying, Clock &clock);
    void flush_receives(Budget &budget, Clock &clock);
    u32 collect_mail();
    void reset();

    Runner runner_;
    Scheduler scheduler_;
    Path path_;
    const Box<ReceiveQueue> own_receives_; // unless it has an SRQ
    Responder responder_;
    Backlog backlog_;
    kxx::Guarded<Mail> inbox_{"rxe inbox"};

    // The runner's own.
    Mail mail_;
    Congestion congestion_;
    SendQueue sends_;
    Progress progress_;
    Replies replies_;
    Sequencer sequencer_;
    LateReceives late_receives_;
};

#ifndef KXX_LARGE_LOCKS
static_assert(sizeof(QueuePair) <= 2048, "the next size that kmalloc has is twice that");
#endif

} // namespace rxe
