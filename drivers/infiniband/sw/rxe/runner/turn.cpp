// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <runner/device.hpp>
#include <transport/requester.hpp>

namespace rxe {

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
        scheduler_.on_peer_request();

    auto inbox = inbox_.lock();
    (responses ? inbox->responses : inbox->requests).push_back(kxx::move(arrival));
}

void QueuePair::on_batch_end(const Bth &last, u32 packets)
{
    if (!bypass.load())
        follow(scheduler_.plan_batch(last, packets));
}

void QueuePair::on_timer()
{
    follow(scheduler_.on_timer());
}

void QueuePair::on_drained()
{
    const Pass<QueuePair> pass{this};
    if (!pass)
        return;
    if (Bypass *other = bypass.load())
        return other->on_drained(*other);
    congestion_.back_pressure.on_departure();
    if (congestion_.back_pressure.take_wakeup())
        scheduler_.call_worker();
}

void QueuePair::on_worker()
{
    scheduler_.on_worker();
    kick(Scheduler::kWorkerShare);
}

void QueuePair::on_overdue()
{
    if (const Pass<QueuePair> pass{this})
        scheduler_.on_late_worker();
    kick(Scheduler::kWorkerShare);
}

Verdict QueuePair::on_local_request(Request &request)
{
    if (Bypass *other = bypass.load())
        return other->on_request(*other, request);

    const kxx::Locked locked(responder_);
    if (!path_.admits(request.origin)) {
        context.adapter.count(RXE_DROP_BAD_ADDRESS);
        return {Verdict::kDropped};
    }
    // Nor may a datagram overtake one that waits for a page.
    if (request.must_queue || responder_.datagrams_wait)
        responder_.datagrams_wait = request.must_queue || !backlog_.is_empty();
    if (responder_.datagrams_wait)
        return queue_copy(request);
    return responder_.receive(request);
}

Verdict QueuePair::queue_copy(Request &request)
{
    bool unreadable = false;
    Box<Arrival> arrival = Arrival::copy_of(device, backlog_, request, unreadable);
    if (!arrival)
        return {unreadable ? Verdict::kUnreadable : Verdict::kDropped};
    inbox_.lock()->requests.push_back(kxx::move(arrival));
    scheduler_.call_worker();
    return {Verdict::kExecuted};
}

// Softirqs run between its turns.
void QueuePair::follow(Scheduler::Plan plan)
{
    for (u32 turn = 1;; turn++) {
        const RunSection section;
        const Pass<QueuePair> pass{this};
        if (!pass)
            return;

        if (plan.where == Scheduler::Where::Timer)
            return scheduler_.call_timer(plan.delay);
        if (plan.where == Scheduler::Where::Worker || !section)
            return scheduler_.call_worker();
        if (runner_.offer([&] { return run(plan.share); }))
            return;
        if (turn == plan.turns)
            return scheduler_.call_worker();
    }
}

// One turn. Returns whether it did all that can be done for now.
bool QueuePair::run(Share share)
{
    Budget completing(share.in);
    Budget receiving(share.in);
    Budget replying(share.out);
    Budget sending(share.out);
    Clock clock;
    const u32 marked = collect_mail();
    congestion_.expire(clock);
    context.page_waits.begin_turn();
    Completer(context, sends_, progress_, congestion_).run(mail_.responses, completing, clock);
    {
        Transmitter out(context, path_, congestion_, clock);
        if (marked)
            out.on_marked(marked);
        respond(out, receiving, replying, clock);
        if (scheduler_.take_ring())
            sends_.on_doorbell();
        const Sending turn{context,      sends_, progress_, congestion_, path_,
                           device.local, out,    sending,   clock};
        // The timers judge the peer's silence, so they wait for all that it has said.
        Requester(turn).run(mail_.responses.empty());
        if (out.last_length() != Transmitter::Length::NoMessage)
            scheduler_.on_message(out.last_length() == Transmitter::Length::OnePacket);
    }
    if (context.state() == RXE_QPS_ERR)
        flush_receives(receiving, clock);

    // The turn that finishes the work sets the timer: until then a deadline may lie in the past.
    if (completing.ran_out() || receiving.ran_out() || replying.ran_out() || sending.ran_out())
        return false;
    scheduler_.set_timer(deadline(), clock);
    return true;
}

Deadline QueuePair::deadline() const
{
    const Deadline of_transport = kxx::min(
        kxx::min(progress_.recovery.deadline(), sequencer_.deadline()), congestion_.deadline());
    return kxx::min(of_transport,
                    kxx::min(late_receives_.deadline(), context.page_waits.deadline()));
}

// Returns how many of the packets the network has marked.
u32 QueuePair::collect_mail()
{
    Mail fresh;
    {
        auto inbox = inbox_.lock();
        fresh.requests.splice(inbox->requests);
        fresh.responses.splice(inbox->responses);
    }
    return path_.admit_requests(fresh.requests, mail_.requests) +
           path_.admit_responses(fresh.responses, mail_.responses);
}

void QueuePair::respond(Transmitter &out, Budget &receiving, Budget &replying, Clock &clock)
{
    bool blocked = false;
    do
        blocked = sequencer_.run(mail_.requests, receiving, clock);
    while (replies_.send(out, replying) && blocked);
}

void QueuePair::flush_receives(Budget &budget, Clock &clock)
{
    sequencer_.reset();
    context.page_waits.give_up(PageWaits::kReceiving);
    if (context.user && own_receives_)
        late_receives_.expect(context, *own_receives_, clock);
    const kxx::Locked locked(responder_);
    responder_.flush(budget);
}

} // namespace rxe
