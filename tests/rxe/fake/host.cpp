// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// host.h for a World. It aborts when the core breaks one of that header's rules.
#include "world.hpp"

#include <kxx/host.h>
#include <support/kxx_host.hpp>

using namespace fake;

namespace {

bool in_section;
bool in_simd;

World &world()
{
    return World::current();
}

Qp &living(rxe_host_qp *host)
{
    auto &qp = static_cast<Qp &>(*host);
    require(qp.core, "a stopped QP has called its host");
    require(!in_simd, "a call to the host with the vector unit taken");
    return qp;
}

} // namespace

u32 fake::buffer_piece_bytes()
{
    return world().piece_bytes;
}

void fake::run_pager(u64 after_nanoseconds, std::function<void()> task)
{
    world().after(after_nanoseconds, std::move(task));
}

void Qp::cancel_callbacks()
{
    core = nullptr;
}

rxe_sent Node::transmit(Qp &sender, Frame frame)
{
    const u32 bytes = frame.bytes.size();
    if (!has_route)
        return RXE_SENT_NOWHERE;
    if (queued_ + bytes > queue_limit)
        return RXE_SENT_CONGESTED;
    if (nanoseconds_per_byte == 0 && queued_ == 0) {
        world().wire(std::move(frame));
        return RXE_SENT;
    }

    queued_ += bytes;
    sender.queued += bytes + RXE_BATCH_OVERHEAD;
    busy_until_ = std::max(busy_until_, world().now) + bytes * nanoseconds_per_byte;
    world().after(busy_until_ - world().now,
                  [this, &sender, bytes, frame = std::move(frame)]() mutable {
                      queued_ -= bytes;
                      sender.queued -= bytes + RXE_BATCH_OVERHEAD;
                      world().wire(std::move(frame));
                      if (sender.core)
                          support::as_rcu_reader([&] { rxe_core_qp_drained(sender.core); });
                  });
    return RXE_SENT;
}

u64 rxe_host_now()
{
    return world().now;
}

u32 rxe_host_coarse_milliseconds()
{
    constexpr u32 kTick = 4;
    return world().now / kMillisecond / kTick * kTick;
}

u32 rxe_host_random()
{
    return world().random.next();
}

bool rxe_host_enter()
{
    if (in_section || world().interrupts_off)
        return false;
    support::rcu_lock();
    return in_section = true;
}

void rxe_host_leave()
{
    require(in_section && !in_simd && support::locks_held() == 0, "a section ends out of turn");
    in_section = false;
    support::rcu_unlock();
}

rxe_simd rxe_host_simd_begin()
{
    require(!in_simd, "the vector unit is taken twice");
    in_simd = world().simd != RXE_SIMD_NONE;
    return world().simd;
}

void rxe_host_simd_end()
{
    require(in_simd, "the vector unit was not taken");
    in_simd = false;
}

bool rxe_host_has_fast_strings()
{
    return world().has_fast_strings;
}

void rxe_host_persist(u8 *address, u32 bytes)
{
    for (u32 i = 0; i < bytes; i++)
        world().durable[address + i] = address[i];
}

void rxe_host_qp_schedule(rxe_host_qp *host)
{
    Qp &qp = living(host);
    if (qp.scheduled)
        return;
    qp.scheduled = true;
    world().after(world().worker_delay, [&qp] {
        qp.scheduled = false;
        qp.runs++;
        if (qp.core)
            rxe_core_qp_work(qp.core);
    });
}

void rxe_host_qp_watch(rxe_host_qp *host, const u32 *word, u32 value)
{
    Qp &qp = living(host);
    world().after(400 * kMillisecond, [&qp, word, value, watch = ++qp.watches] {
        if (!qp.core || qp.watches != watch)
            return;
        if (*word == value)
            rxe_host_qp_watch(&qp, word, value);
        else
            rxe_host_qp_schedule(&qp);
    });
}

u32 rxe_host_workers()
{
    return world().workers;
}

void rxe_host_qp_set_timer(rxe_host_qp *host, u64 deadline)
{
    Qp &qp = living(host);
    // Even a deadline that has passed takes time to fire.
    qp.timer = deadline = std::max(deadline, world().now + kMicrosecond);
    world().after(deadline - world().now, [&qp, deadline] {
        if (!qp.core || qp.timer != deadline)
            return;
        qp.timer = 0;
        rxe_core_qp_timer(qp.core);
    });
}

void rxe_host_faults_set_timer(rxe_host_device *device, u64 deadline)
{
    auto &node = static_cast<Node &>(*device);
    const u64 wait = std::max(deadline, world().now) - world().now;
    world().after(wait + kMicrosecond, [&node, alarm = ++node.fault_alarms] {
        if (node.fault_alarms == alarm)
            node.do_fault_work();
    });
}

void rxe_host_qp_event(rxe_host_qp *qp, rxe_event event)
{
    living(qp).events.push_back(event);
}

void rxe_host_cq_event(rxe_host_cq *cq, rxe_event event)
{
    static_cast<Cq *>(cq)->events.push_back(event);
}

void rxe_host_srq_event(rxe_host_srq *srq, rxe_event event)
{
    static_cast<Srq *>(srq)->events.push_back(event);
}

void rxe_host_cq_notify(rxe_host_cq *host)
{
    auto &cq = static_cast<Cq &>(*host);
    cq.notifications++;
    if (cq.on_notify)
        cq.on_notify();
}

rxe_host_buffer *rxe_host_buffer_alloc(u32 packets, u32 stride)
{
    const u32 bytes = packets * stride;
    require(bytes > 0 && bytes < 0x10000 && !in_simd, "a buffer that cannot be had");
    if (support::allocation_fails && support::allocation_fails())
        return nullptr;
    return new rxe_host_buffer(bytes);
}

rxe_sent rxe_host_transmit(rxe_host_qp *host, const rxe_batch *batch)
{
    Qp &qp = living(host);
    require(in_section, "a packet is sent outside a section");
    Frame frame = frame_from(*batch);
    require(frame.packets() <= world().batch_limit, "a batch has too many packets");
    if (world().tap)
        world().tap(frame);
    return qp.node.transmit(qp, std::move(frame));
}

rxe_sent rxe_host_transmit_unowned(rxe_host_device *, const rxe_batch *batch)
{
    require(in_section, "a packet is sent outside a section");
    world().wire(frame_from(*batch));
    return RXE_SENT;
}

u32 rxe_host_batch_limit()
{
    return world().batch_limit;
}

u32 rxe_host_qp_queued(rxe_host_qp *qp)
{
    return static_cast<Qp *>(qp)->queued;
}

void rxe_host_count(rxe_host_device *device, rxe_counter counter, u32 amount)
{
    static_cast<Node *>(device)->counters[counter] += amount;
}

bool rxe_host_tracing_packets()
{
    return world().tracing;
}

void rxe_host_trace_packet(rxe_host_device *device, bool, u8, u32, u32, u32)
{
    static_cast<Node *>(device)->traced_packets++;
}

void rxe_host_trace_completion(rxe_host_device *, const rxe_abi_completion *completion)
{
    require(completion->port == 1 && !completion->reserved, "a completion is not filled in");
}

void rxe_host_trace_state(rxe_host_device *, u32, rxe_qp_state from, rxe_qp_state to)
{
    require(from != to, "a change of state changes nothing");
}
