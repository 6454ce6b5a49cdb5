// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/device.hpp>

namespace rxe {
namespace {

// A softirq leaves whole batches to a worker, which is how one connection comes to keep two CPUs
// busy. But where every worker has a queue, packets would grow cold in it and their sender time
// out.
constexpr Share kInterruptShare{.in = 16 << 10, .out = 16 << 10};
constexpr Share kCrowdedInterruptShare{.in = 128 << 10, .out = 16 << 10};
constexpr Share kDoorbellShare{.in = 128 << 10, .out = 128 << 10};
constexpr Share kWorkerShare{.in = 256 << 10, .out = 256 << 10};

// A section in which a QP may run, if there can be one here.
class RunSection : kxx::Pinned {
public:
    RunSection() : entered_(rxe_host_enter()) {}

    ~RunSection()
    {
        if (entered_)
            rxe_host_leave();
    }

    explicit operator bool() const { return entered_; }

private:
    const bool entered_;
};

} // namespace

// Keeps both halves of the QP still, then does the work that came meanwhile. May sleep.
class QueuePair::Exclusive : kxx::Pinned {
public:
    explicit Exclusive(QueuePair &qp) : qp_(qp)
    {
        rxe_host_enter();
        qp_.runner_.lock();
        qp_.responder.lock();
    }

    ~Exclusive()
    {
        qp_.responder.unlock();
        qp_.runner_.unlock();
        rxe_host_leave();
        qp_.kick(kDoorbellShare);
    }

private:
    QueuePair &qp_;
};

Result<> QueuePair::plan(rxe_qp_init &init)
{
    if (init.type < RXE_QPT_GSI || init.type > RXE_QPT_UD ||
        (init.type == RXE_QPT_GSI && init.user))
        return Errno::NotSupported;
    KXX_TRY(SendQueue::plan(init));
    if (init.srq) {
        init.receive_requests = init.receive_sges = 0;
        return {};
    }
    init.receives = KXX_TRY(ReceiveQueue::plan(init.receive_requests, init.receive_sges));
    init.receive_requests = init.receives.capacity;
    return {};
}

Result<Box<QueuePair>> QueuePair::make(Device &device, const rxe_qp_init &init, const Parts &parts)
{
    Box<ReceiveQueue> receives;
    if (!parts.srq)
        receives = KXX_TRY(kxx::make<ReceiveQueue>(KXX_MAY_SLEEP, parts.pd, nullptr,
                                                   init.receive_sges, init.receives));
    SendQueue::Storage storage = KXX_TRY(SendQueue::make_storage(init));
    return kxx::make<QueuePair>(KXX_MAY_SLEEP, device, init, parts, kxx::move(receives),
                                kxx::move(storage));
}

QueuePair::QueuePair(Device &owner, const rxe_qp_init &init, const Parts &parts,
                     Box<ReceiveQueue> receives, SendQueue::Storage storage)
    : device(owner), context(init, parts.pd, parts.send_cq, parts.receive_cq),
      own_receives(kxx::move(receives)),
      responder(context, parts.srq ? *parts.srq : *own_receives, parts.srq != nullptr),
      backlog_(owner.backlog), outlet_(context), sends_(context, init, kxx::move(storage)),
      completer_(context, sends_, progress_),
      requester_(owner, context, sends_, progress_, completer_),
      replies_(context, responder, outlet_), sequencer_(context, responder, replies_, backlog_)
{
}

Result<> QueuePair::modify(rxe_qp_state from, const rxe_qp_attr &attr, u32 mask)
{
    Replies::Storage storage;
    if (mask & RXE_QP_MAX_DEST_RD_ATOMIC)
        storage = KXX_TRY(Replies::make_storage(attr.max_dest_rd_atomic));

    const Exclusive exclusive(*this);
    const Route route = KXX_TRY(context.check(attr, mask));
    const u32 to = mask & RXE_QP_STATE ? attr.state : u32(from);
    // The QP may have failed since its state was looked at.
    if (context.state() != from && to != RXE_QPS_RESET && to != RXE_QPS_ERR)
        return Errno::Invalid;
    // What an error has doomed is not sent when the queue comes back, even if not yet flushed.
    if (from == RXE_QPS_SQE && to == RXE_QPS_RTS)
        sends_.doom_all();

    if (to == RXE_QPS_ERR && context.state() != RXE_QPS_ERR)
        replies_.clear();
    context.apply(attr, mask, route);
    replies_.adopt(storage);
    if (mask & RXE_QP_RQ_PSN)
        responder.expect(Psn(attr.rq_psn));
    if (mask & RXE_QP_SQ_PSN)
        progress_.first_psn = Psn(attr.sq_psn) - progress_.recovery.sent();
    if (to == RXE_QPS_RESET)
        reset();
    return {};
}

void QueuePair::collect_mail()
{
    auto inbox = inbox_.lock();
    mail_.requests.splice(inbox->requests);
    mail_.responses.splice(inbox->responses);
}

void QueuePair::reset()
{
    collect_mail();
    drop_all(mail_.requests, device, RXE_DROP_BAD_STATE);
    drop_all(mail_.responses, device, RXE_DROP_BAD_STATE);
    sequencer_.reset();
    replies_.clear();
    responder.reset();
    sends_.discard_all();
    progress_ = {};
    next_flush_ = {};
    flushes_ = 0;
}

void QueuePair::abort()
{
    // Enough for full rings, and a bound for a process that keeps filling them.
    constexpr u32 kMostTurns = 2 * RXE_MAX_WR / (kWorkerShare.in / Budget::kPacketCost);

    static_cast<void>(modify(context.state(), {.state = RXE_QPS_ERR}, RXE_QP_STATE));
    for (u32 turn = 0; turn <= kMostTurns; turn++) {
        const RunSection section;
        const kxx::Locked locked(runner_);
        if (run(kWorkerShare))
            break;
    }
    // For whoever found the runner busy.
    kick(kWorkerShare);
}

rxe_qp_attr QueuePair::query()
{
    const Exclusive exclusive(*this);
    rxe_qp_attr attr = context.attr;
    attr.state = context.state();
    attr.rq_psn = responder.expected().value();
    attr.sq_psn = progress_.psn(progress_.recovery.sent()).value();
    return attr;
}

Result<> QueuePair::post_send(const rxe_abi_request &request, Span<const Sge> sges)
{
    if (context.user || context.state() < RXE_QPS_RTS)
        return Errno::Invalid;
    return sends_.post(request, sges);
}

Result<> QueuePair::post_receive(u64 wr_id, Span<const Sge> sges)
{
    if (context.user || !own_receives || context.state() == RXE_QPS_RESET)
        return Errno::Invalid;
    KXX_TRY(own_receives->post(wr_id, sges));
    if (context.state() == RXE_QPS_ERR)
        kick(kInterruptShare);
    return {};
}

Result<> QueuePair::on_doorbell()
{
    // A process fills its slots before it learns that it may not send. They must never run.
    if (context.user && context.state() < RXE_QPS_RTS) {
        const Exclusive exclusive(*this);
        if (context.state() < RXE_QPS_RTS) {
            sends_.discard_all();
            return Errno::Invalid;
        }
    }
    if (context.user && sends_.is_cramped()) {
        // Short of memory, fewer requests are under way at once.
        SendQueue::Storage storage = sends_.more_storage().take();
        const Exclusive exclusive(*this);
        sends_.adopt(storage);
        sends_.on_doorbell();
        return {};
    }

    const bool streaming = context.can_send() && outlet_.cadence.leave_to_worker(
                                                     [this] { return context.send_cq.reaped(); });
    if (streaming) {
        sends_.on_doorbell();
        defer();
    } else if (context.user && outlet_.cadence.is_short()) {
        // A reply often comes while the runner is still sending the request's ACK. It is worth the
        // wait to send it from here, while that CPU goes on with the ACK.
        const Exclusive exclusive(*this);
        sends_.on_doorbell();
    } else {
        sends_.on_doorbell();
        kick(kDoorbellShare);
    }
    return {};
}

void QueuePair::on_packets(const Origin &origin, const PacketRun &run, bool responses)
{
    const Adapter &adapter = context.adapter;
    if (!context.can_receive())
        return adapter.count(RXE_DROP_BAD_STATE, run.packets());
    if (Bypass *other = bypass.load())
        return other->on_packets(*other, origin, run);
    Box<Arrival> arrival = Arrival::make(adapter, backlog_, origin, run);
    if (!arrival)
        return;
    if (!responses)
        outlet_.cadence.on_peer_request();

    auto inbox = inbox_.lock();
    (responses ? inbox->responses : inbox->requests).push_back(kxx::move(arrival));
}

// A long message that comes packet by packet is bulk work too, though each would fit a softirq.
void QueuePair::on_batch_end(Sequel sequel)
{
    if (bypass.load())
        return;
    if (sequel == Sequel::Gathers)
        defer_until_timer();
    else if (workers_are_crowded())
        kick(kCrowdedInterruptShare);
    else if (sequel == Sequel::Follows)
        defer();
    else
        kick(kInterruptShare);
}

// Any number of timers can fall due at once, so their work is left to the scheduler.
void QueuePair::on_timer()
{
    timer_.store(0);
    defer();
}

void QueuePair::defer()
{
    if (const Pass<QueuePair> pass{this})
        rxe_host_qp_schedule(context.host);
}

// In case the rest of the message never comes. A race with set_timer() leaves one of the two times
// in force, and the turn that it brings sets the timer right.
void QueuePair::defer_until_timer()
{
    constexpr u64 kLongestGathering = 4 * kMillisecond;

    if (!timer_.load())
        arm_timer(Clock().now() + kLongestGathering);
}

// This comes from deep inside a qdisc or a driver, which is no place to send from.
void QueuePair::on_drained()
{
    const Pass<QueuePair> pass{this};
    if (!pass)
        return;
    if (Bypass *other = bypass.load())
        return other->on_drained(*other);
    outlet_.on_departure();
    if (outlet_.take_wakeup())
        rxe_host_qp_schedule(context.host);
}

void QueuePair::on_worker()
{
    kick(kWorkerShare);
}

void QueuePair::kick(Share share)
{
    const RunSection section;
    const Pass<QueuePair> pass{this};
    if (!pass)
        return;

    // A full barrier: either the lock is seen free below, or its holder sees the flag.
    has_work_.exchange(true);
    // A second turn takes what came during the first.
    for (int turn = 0; section && turn < 2; turn++) {
        if (!runner_.try_lock())
            return;
        has_work_.exchange(false);
        const bool finished = run(share);
        runner_.unlock();
        if (!finished)
            break;
        // Whoever failed to take the lock has set the flag, which only a holder clears.
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
        if (!has_work_.load())
            return;
    }
    rxe_host_qp_schedule(context.host);
}

// One turn. Returns whether it did all that can be done for now.
bool QueuePair::run(Share share)
{
    Budget completing(share.in);
    Budget receiving(share.in);
    Budget replying(share.out);
    Budget sending(share.out);
    Clock clock;
    collect_mail();
    {
        Batch batch(context, outlet_, clock);
        outlet_.expire(clock);
        completer_.run(mail_.responses, completing, clock);
        respond(batch, receiving, replying, clock);
        // The timers judge the peer's silence, so they wait for all that it has said.
        requester_.run({batch, sending, clock}, mail_.responses.empty());
    }
    if (context.state() == RXE_QPS_ERR)
        flush_receives(receiving, clock);
    // The turn that finishes the work sets the timer: until then a deadline may lie in the past.
    if (completing.ran_out() || receiving.ran_out() || replying.ran_out() || sending.ran_out())
        return false;
    set_timer(clock);
    return true;
}

void QueuePair::respond(Batch &batch, Budget &receiving, Budget &replying, Clock &clock)
{
    bool blocked = false;
    do
        blocked = sequencer_.run(mail_.requests, receiving, clock);
    while (replies_.send(batch, replying) && blocked);
}

void QueuePair::flush_receives(Budget &budget, Clock &clock)
{
    sequencer_.reset();
    if (context.user && own_receives)
        expect_late_receives(clock);
    const kxx::Locked locked(responder);
    responder.flush(budget);
}

// A process posts receives without a system call. Draining a queue is the usual reason for the
// error state, so at first the QP looks for itself, at growing intervals. Then its host watches.
void QueuePair::expect_late_receives(Clock &clock)
{
    constexpr u64 kIntervals[] = {1, 4, 16, 64, 256}; // milliseconds

    if (next_flush_.is_set() && !next_flush_.expire(clock))
        return;
    if (flushes_ < Span<const u64>(kIntervals).size()) {
        next_flush_ = Deadline(clock, kIntervals[flushes_++] * kMillisecond);
        return;
    }
    const u32 &index = own_receives->producer_index();
    rxe_host_qp_watch(context.host, &index, kxx::load_acquire(index));
}

// Deadlines mostly move later. Setting the timer for every message would be dear, and so would
// letting it wake a worker for nothing: it is moved when it has fallen halfway behind.
void QueuePair::set_timer(Clock &clock)
{
    const Deadline next = kxx::min(kxx::min(progress_.recovery.deadline(), sequencer_.deadline()),
                                   kxx::min(outlet_.deadline(), next_flush_));
    const u64 current = timer_.load();
    if (!next.is_set() || next.at() == current)
        return;
    // A timer that sets itself to the past would never let go of its CPU.
    const u64 at = kxx::max(next.at(), clock.now() + 1);
    if (current > at || current < at - (at - clock.now()) / 2)
        arm_timer(at);
}

void QueuePair::arm_timer(u64 at)
{
    timer_.store(at);
    rxe_host_qp_set_timer(context.host, at);
}

} // namespace rxe
