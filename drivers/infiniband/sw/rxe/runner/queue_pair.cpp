// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/object_faults.hpp>
#include <runner/device.hpp>

namespace rxe {

// Keeps both halves of the QP still, then does the work that came meanwhile. May sleep.
class QueuePair::Exclusive : kxx::Pinned {
public:
    explicit Exclusive(QueuePair &qp) : qp_(qp)
    {
        rxe_host_enter();
        qp_.runner_.lock();
        qp_.responder_.lock();
    }

    ~Exclusive()
    {
        qp_.responder_.unlock();
        qp_.runner_.unlock();
        rxe_host_leave();
        qp_.kick(Scheduler::kDoorbellShare);
    }

private:
    QueuePair &qp_;
};

Result<> QueuePair::plan(rxe_qp_init &init)
{
    if (init.type > RXE_QPT_UD || (init.type <= RXE_QPT_GSI && init.user))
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
    : device(owner), context(init, parts.pd, parts.send_cq, parts.receive_cq), scheduler_(context),
      path_(context), own_receives_(kxx::move(receives)),
      responder_(context, parts.srq ? *parts.srq : *own_receives_, parts.srq != nullptr),
      backlog_(owner.backlog), congestion_(context),
      sends_(context, init, kxx::move(storage)), progress_{Recovery(congestion_.window)},
      replies_(context, responder_, congestion_),
      sequencer_(context, responder_, replies_, backlog_)
{
}

Result<> QueuePair::modify(rxe_qp_state from, const rxe_qp_attr &attr, u32 mask)
{
    const u32 to = mask & RXE_QP_STATE ? attr.state : u32(from);
    KXX_TRY(meet_verb_faults(context, RXE_VERB_MODIFY_QP, to));
    Replies::Storage storage;
    if (mask & RXE_QP_MAX_DEST_RD_ATOMIC)
        storage = KXX_TRY(Replies::make_storage(attr.max_dest_rd_atomic));

    const Exclusive exclusive(*this);
    KXX_TRY(context.check(attr, mask));
    Route route = path_.route();
    if (mask & RXE_QP_AV)
        route = KXX_TRY(path_.check(attr.address));
    // The QP may have failed since its state was looked at.
    if (context.state() != from && to != RXE_QPS_RESET && to != RXE_QPS_ERR)
        return Errno::Invalid;
    // What an error has doomed is not sent when the queue comes back, even if not yet flushed.
    if (from == RXE_QPS_SQE && to == RXE_QPS_RTS)
        sends_.doom_all();

    if (to == RXE_QPS_ERR && context.state() != RXE_QPS_ERR)
        replies_.clear();
    path_.connect(route);
    context.apply(attr, mask);
    replies_.adopt(storage);
    if (mask & RXE_QP_RQ_PSN)
        responder_.expect(Psn(attr.rq_psn));
    if (mask & RXE_QP_SQ_PSN)
        progress_.first_psn = Psn(attr.sq_psn) - progress_.recovery.sent();
    if (to == RXE_QPS_RESET)
        reset();
    return {};
}

void QueuePair::reset()
{
    collect_mail();
    drop_all(mail_.requests, device, RXE_DROP_BAD_STATE);
    drop_all(mail_.responses, device, RXE_DROP_BAD_STATE);
    device.late_completions.release_all(context);
    context.page_waits.clear();
    path_.reset();
    sequencer_.reset();
    replies_.clear();
    responder_.reset();
    sends_.discard_all();
    progress_.start_over(congestion_.window, Psn());
    late_receives_ = {};
}

void QueuePair::abort()
{
    // Enough for full rings, and a bound for a process that keeps filling them.
    constexpr u32 kMostTurns = 2 * RXE_MAX_WR / (Scheduler::kWorkerShare.in / Budget::kPacketCost);

    static_cast<void>(modify(context.state(), {.state = RXE_QPS_ERR}, RXE_QP_STATE));
    for (u32 turn = 0; turn <= kMostTurns; turn++) {
        const RunSection section;
        const kxx::Locked locked(runner_);
        if (run(Scheduler::kWorkerShare))
            break;
    }
    // For whoever found the runner busy.
    kick(Scheduler::kWorkerShare);
}

rxe_qp_attr QueuePair::query()
{
    const Exclusive exclusive(*this);
    rxe_qp_attr attr = context.attr;
    attr.state = context.state();
    attr.mtu = context.path_mtu;
    attr.rq_psn = responder_.expected().value();
    attr.sq_psn = progress_.psn(progress_.recovery.sent()).value();
    return attr;
}

Result<> QueuePair::post_send(const rxe_abi_request &request, Span<const Sge> sges)
{
    if (context.user || context.state() < RXE_QPS_RTS)
        return Errno::Invalid;
    KXX_TRY(meet_verb_faults(context, RXE_VERB_POST_SEND, context.state()));
    return sends_.post(request, sges);
}

Result<> QueuePair::post_receive(u64 wr_id, Span<const Sge> sges)
{
    if (context.user || !own_receives_ || context.state() == RXE_QPS_RESET)
        return Errno::Invalid;
    KXX_TRY(meet_verb_faults(context, RXE_VERB_POST_RECV, context.state()));
    KXX_TRY(own_receives_->post(wr_id, sges));
    if (context.state() == RXE_QPS_ERR)
        kick(Scheduler::kInterruptShare);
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

    const Scheduler::Plan plan = scheduler_.plan_doorbell();
    if (plan.where == Scheduler::Where::HereOnceFree) {
        const Exclusive exclusive(*this);
        sends_.on_doorbell();
    } else {
        scheduler_.ring();
        follow(plan);
    }
    return {};
}

} // namespace rxe
