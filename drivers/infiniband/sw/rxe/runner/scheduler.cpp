// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <runner/scheduler.hpp>

namespace rxe {
namespace {

// Of all devices, since they share the workers. Negative while a worker overtakes its caller.
constinit kxx::Atomic<int> waiting_qps;

} // namespace

bool Scheduler::workers_are_crowded()
{
    return waiting_qps.load() >= kCrowd * int(rxe_host_workers());
}

Scheduler::Plan Scheduler::plan_doorbell()
{
    if (!short_.load())
        return {Where::Here, kDoorbellShare};
    if (qp_.can_send() && is_streaming())
        return {Where::Worker};
    return {qp_.user ? Where::HereOnceFree : Where::Here, kDoorbellShare};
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
    streak_.store(streak);
    return streak >= kStream;
}

Scheduler::Plan Scheduler::plan_batch(const Bth &last, u32 packets)
{
    const bool more_follows = last.opcode.has(kPayload) && !last.opcode.has(kFirst | kLast) &&
                              !(last.ack_request & Bth::kAckRequestBit);
    if (more_follows && packets == 1 && !last.opcode.is_response() && last.psn.get() % kGathered)
        return {Where::Timer};
    if (workers_are_crowded())
        return {Where::Here, kCrowdedInterruptShare};
    return {more_follows ? Where::Worker : Where::Here, kInterruptShare};
}

bool Scheduler::leaves_datagrams_to_worker(u32 bytes)
{
    return bytes > kInterruptShare.in && !workers_are_crowded();
}

void Scheduler::call_worker()
{
    if (!waiting_.exchange(true))
        waiting_qps.fetch_add(1);
    rxe_host_qp_schedule(qp_.host);
}

void Scheduler::stop_waiting()
{
    if (waiting_.exchange(false))
        waiting_qps.fetch_sub(1);
}

// In case the rest of the message never comes. A race with set_timer() leaves one of the two times
// in force, and the turn that it brings sets the timer right.
void Scheduler::call_timer()
{
    if (!timer_.load())
        arm_timer(Clock().now() + kLongestGathering);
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
    if (current > at || current < halfway)
        arm_timer(at);
}

void Scheduler::arm_timer(u64 at)
{
    timer_.store(at);
    rxe_host_qp_set_timer(qp_.host, at);
}

} // namespace rxe
