// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// host.h for a Machine. As in kxx_host.cpp, it orders no more than the kernel does.
#include "machine.hpp"

#include <rxe/fake/buffer.hpp>
#include <support/kxx_host.hpp>

using namespace fake;
using threads::Machine;

namespace {

thread_local bool in_section;

Qp &qp_of(rxe_host_qp *host)
{
    return static_cast<Qp &>(*host);
}

// A work item or a timer, which the end of its QP waits for.
void call_back(Qp &qp, void (*function)(rxe_core_qp *))
{
    const std::shared_lock running(qp.callbacks);
    if (qp.core)
        function(qp.core);
}

template <typename Object, typename Host>
void record(Host *host, rxe_event event)
{
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    static_cast<Object *>(host)->events.push_back(event);
}

void depart(Qp &sender, Frame frame)
{
    sender.queued -= frame.bytes.size() + RXE_BATCH_OVERHEAD;
    Machine::current().deliver(std::move(frame));
    support::as_rcu_reader([&] {
        rxe_core_qp *core = __atomic_load_n(&sender.core, __ATOMIC_SEQ_CST);
        threads::jostle();
        if (core)
            rxe_core_qp_drained(core);
    });
}

} // namespace

u32 fake::buffer_piece_bytes()
{
    return 32 << 10;
}

void fake::run_pager(u64 after_nanoseconds, std::function<void()> task)
{
    Machine::current().any_pager().at(threads::now() + after_nanoseconds, std::move(task));
}

void Qp::cancel_callbacks()
{
    const std::lock_guard none_running(callbacks);
    __atomic_store_n(&core, nullptr, __ATOMIC_SEQ_CST);
}

u64 rxe_host_now()
{
    return threads::now();
}

u32 rxe_host_coarse_milliseconds()
{
    return threads::now() / kMillisecond;
}

u32 rxe_host_random()
{
    return threads::random().next();
}

bool rxe_host_enter()
{
    if (in_section)
        return false;
    support::rcu_lock();
    return in_section = true;
}

void rxe_host_leave()
{
    in_section = false;
    support::rcu_unlock();
}

rxe_simd rxe_host_simd_begin()
{
    return best_simd();
}

void rxe_host_simd_end() {}

// ThreadSanitizer would not see their accesses.
bool rxe_host_has_fast_strings()
{
    return false;
}

void rxe_host_persist(u8 *, u32)
{
    require(false, "no memory here is persistent");
}

void rxe_host_qp_schedule(rxe_host_qp *host)
{
    Qp &qp = qp_of(host);
    threads::jostle();
    if (qp.scheduled.exchange(true))
        return;
    if (threads::random().percent(2))
        Machine::current().timers.soon([&qp] { call_back(qp, rxe_core_qp_overdue); });
    Machine::current().any_worker().soon([&qp] {
        qp.scheduled.exchange(false);
        call_back(qp, rxe_core_qp_work);
    });
}

u32 rxe_host_workers()
{
    return 2;
}

void rxe_host_qp_set_timer(rxe_host_qp *host, u64 deadline)
{
    Qp &qp = qp_of(host);
    threads::jostle();
    qp.timer = deadline;
    Machine::current().timers.at(deadline, [&qp, deadline]() mutable {
        if (qp.timer.compare_exchange_strong(deadline, 0))
            call_back(qp, rxe_core_qp_timer);
    });
}

void rxe_host_qp_watch(rxe_host_qp *host, const u32 *word, u32 value)
{
    Qp &qp = qp_of(host);
    Machine::current().timers.at(threads::now() + kMillisecond, [=, &qp, watch = ++qp.watches] {
        if (qp.watches != watch)
            return;
        if (__atomic_load_n(word, __ATOMIC_RELAXED) == value)
            rxe_host_qp_watch(host, word, value);
        else
            rxe_host_qp_schedule(host);
    });
}

void rxe_host_faults_set_timer(rxe_host_device *device, u64 deadline)
{
    auto &node = static_cast<Node &>(*device);
    Machine::current().injectors.at(deadline, [&node, alarm = ++node.fault_alarms] {
        if (node.fault_alarms == alarm)
            node.do_fault_work();
    });
}

void rxe_host_qp_event(rxe_host_qp *qp, rxe_event event)
{
    record<Qp>(qp, event);
}

void rxe_host_cq_event(rxe_host_cq *cq, rxe_event event)
{
    record<Cq>(cq, event);
}

void rxe_host_srq_event(rxe_host_srq *srq, rxe_event event)
{
    record<Srq>(srq, event);
}

void rxe_host_cq_notify(rxe_host_cq *cq)
{
    static_cast<Cq *>(cq)->notifications++;
}

rxe_host_buffer *rxe_host_buffer_alloc(u32 packets, u32 stride)
{
    return new rxe_host_buffer(packets * stride);
}

rxe_sent rxe_host_transmit(rxe_host_qp *host, const rxe_batch *batch)
{
    Machine &machine = Machine::current();
    Qp &qp = qp_of(host);
    Frame frame = frame_from(*batch);
    if (machine.nic_delay == 0) {
        machine.deliver(std::move(frame));
    } else {
        qp.queued += batch->bytes + RXE_BATCH_OVERHEAD;
        machine.nic.at(threads::now() + machine.nic_delay,
                       [&qp, frame = std::move(frame)]() mutable { depart(qp, std::move(frame)); });
    }
    return RXE_SENT;
}

rxe_sent rxe_host_transmit_unowned(rxe_host_device *, const rxe_batch *batch)
{
    Machine::current().deliver(frame_from(*batch));
    return RXE_SENT;
}

u32 rxe_host_batch_limit()
{
    return 64;
}

u32 rxe_host_qp_queued(rxe_host_qp *qp)
{
    const u32 queued = qp_of(qp).queued;
    threads::jostle();
    return queued;
}

void rxe_host_count(rxe_host_device *device, rxe_counter counter, u32 amount)
{
    __atomic_fetch_add(&static_cast<Node *>(device)->counters[counter], amount, __ATOMIC_RELAXED);
}

bool rxe_host_tracing_packets()
{
    return false;
}

void rxe_host_trace_packet(rxe_host_device *, bool, u8, u32, u32, u32) {}

void rxe_host_trace_completion(rxe_host_device *, const rxe_abi_completion *) {}

void rxe_host_trace_state(rxe_host_device *, u32, rxe_qp_state, rxe_qp_state) {}
