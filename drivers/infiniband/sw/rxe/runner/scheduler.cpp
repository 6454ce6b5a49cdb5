// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <runner/scheduler.hpp>

namespace rxe {
namespace {

// Of all devices, since they share the workers. Negative while a worker overtakes its caller.
constinit kxx::Atomic<int> waiting_qps;

// Never zero.
u32 microseconds()
{
    return kxx::max(u32(Clock().now() / kMicrosecond), 1U);
}

} // namespace

bool Scheduler::workers_are_crowded()
{
    return waiting_qps.load() >= kCrowd * int(rxe_host_workers());
}

bool Scheduler::softirq_takes_batches()
{
    return rxe_host_workers() == 1 || workers_are_crowded();
}

bool Scheduler::worker_was_late() const
{
    const u32 late_at = late_at_.load();
    return late_at && rxe_host_coarse_milliseconds() - late_at < kLateMemory;
}

Scheduler::Plan Scheduler::plan_doorbell()
{
    if (!short_.load())
        return qp_.user ? Plan{Where::Here, kWorkerShare, kProcessTurns}
                        : Plan{Where::Here, kDoorbellShare};
    if (qp_.can_send() && is_streaming()) {
        if (!worker_was_late())
            return {Where::Worker};
        if (rings_.load() + 1U < kGathered)
            return {.where = Where::Timer, .delay = kLongestStreaming};
    }
    return {qp_.user ? Where::HereOnceFree : Where::Here, kDoorbellShare};
}

void Scheduler::ring()
{
    rings_.store(u8(kxx::min(rings_.load() + 1U, kGathered)));
}

bool Scheduler::is_streaming()
{
    const u32 reaped = qp_.send_cq.reaped();
    u32 streak = streak_.load();
    if (reaped == reaped_.load())
        streak = kxx::min(streak + 1, 2 * kStream);
    else
        streak -= kxx::min(streak, kReapPenalty);
    reaped_.store(reaped);
    streak_.store(u8(streak));
    return streak >= kStream;
}

Scheduler::Plan Scheduler::plan_batch(const Bth &last, u32 packets) const
{
    const bool more_follows =
        last.opcode().has(kPayload) && !last.opcode().has(kFirst | kLast) && !last.ack_request();
    const bool has_gathered = last.psn().value() % kGathered < packets;
    if (more_follows && !has_gathered && !last.opcode().is_response())
        return {.where = Where::Timer, .delay = kLongestGathering};
    if (worker_was_late())
        return {Where::Here, kLoneInterruptShare};
    if (softirq_takes_batches())
        return {Where::Here, kCrowdedInterruptShare};
    return {more_follows ? Where::Worker : Where::Here, kInterruptShare};
}

bool Scheduler::leaves_datagrams_to_worker(u32 bytes)
{
    return bytes > kInterruptShare.in && !softirq_takes_batches();
}

void Scheduler::call_worker()
{
    u32 since = waiting_since_.load();
    if (!since && waiting_since_.compare_exchange(since, microseconds()))
        waiting_qps.fetch_add(1);
    rxe_host_qp_schedule(qp_.host);
}

// Returns since when it has waited, if it has.
u32 Scheduler::stop_waiting()
{
    const u32 since = waiting_since_.exchange(0);
    if (since)
        waiting_qps.fetch_sub(1);
    return since;
}

void Scheduler::on_worker()
{
    const bool crowded = workers_are_crowded();
    const u32 since = stop_waiting();
    if (!since || crowded)
        return;
    const u32 wait = kxx::min((microseconds() - since) / kWaitUnit, 3 * kLate);
    usual_wait_.store(u8((3U * usual_wait_.load() + wait) / 4));
    if (usual_wait_.load() > kLate)
        on_late_worker();
}

void Scheduler::on_late_worker()
{
    late_at_.store(kxx::max(rxe_host_coarse_milliseconds(), 1U));
}

// In case the rest of the message never comes. A race with set_timer() leaves one of the two times
// in force, and the turn that it brings sets the timer right.
void Scheduler::call_timer(u32 delay)
{
    const u64 current = timer_.load();
    const u64 at = Clock().now() + delay;
    if (!current || current > at)
        arm_timer(at);
}

Scheduler::Plan Scheduler::on_timer()
{
    timer_.store(0);
    if (rings_.load() && worker_was_late())
        return {Where::Here, kInterruptShare};
    return {Where::Worker};
}

// Deadlines mostly move later. Setting the timer for every message would be dear, and so would
// letting it wake a worker for nothing: it is moved when it has fallen halfway behind.
void Scheduler::set_timer(Deadline next, Clock &clock)
{
    const u64 current = timer_.load();
    if (!next.is_set() || next.at() == current)
        return;
    // A timer that sets itself to the past would never let go of its CPU.
    const u64 at = kxx::max(next.at(), clock.now() + 1);
    const u64 halfway = at - (at - clock.now()) / 2;
    if (current <= at && current >= halfway)
        return;
    arm_timer(at);
    // A stream's doorbell may be counting on the time that this has replaced.
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (rings_.load() && worker_was_late())
        call_timer(kLongestStreaming);
}

void Scheduler::arm_timer(u64 at)
{
    timer_.store(at);
    rxe_host_qp_set_timer(qp_.host, at);
}

} // namespace rxe
