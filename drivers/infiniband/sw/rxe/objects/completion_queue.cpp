// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/adapter.hpp>
#include <objects/completion_queue.hpp>

namespace rxe {

Result<rxe_ring> CompletionQueue::plan(u32 entries)
{
    if (entries == 0 || entries > RXE_MAX_CQE)
        return Errno::Invalid;
    return plan_ring(entries, sizeof(rxe_completion), RXE_MAX_CQE);
}

CompletionQueue::CompletionQueue(Adapter &adapter, rxe_host_cq *host, bool user,
                                 const rxe_ring &ring)
    : adapter_(adapter), host_(host), user_(user),
      state_("rxe cq", RingWriter(ring), RingReader(ring))
{
}

bool CompletionQueue::push(const rxe_completion &completion, bool solicited)
{
    rxe_host_trace_completion(adapter_.host, &completion.entry);

    auto state = state_.lock();
    u8 *slot = state->writer.claim();
    if (!slot || state->failed) {
        if (!kxx::exchange(state->overrun, true))
            rxe_host_cq_event(host_, RXE_EVENT_CQ_ERR);
        return false;
    }
    state->overrun = false;
    if (user_)
        kxx::store(slot, completion.entry);
    else
        kxx::store(slot, completion);
    state->writer.publish();

    const bool urgent = solicited || completion.entry.status != RXE_WC_SUCCESS;
    if (state->armed == Armed::Any || (state->armed == Armed::Solicited && urgent)) {
        state->armed = Armed::No;
        rxe_host_cq_notify(host_);
    }
    return true;
}

void CompletionQueue::fail()
{
    auto state = state_.lock();
    state->failed = user_;
    if (!kxx::exchange(state->overrun, true))
        rxe_host_cq_event(host_, RXE_EVENT_CQ_ERR);
}

bool CompletionQueue::arm(bool solicited_only)
{
    auto state = state_.lock();
    state->armed = kxx::max(state->armed, solicited_only ? Armed::Solicited : Armed::Any);
    return state->writer.filled() > 0;
}

Result<> CompletionQueue::resize(const rxe_ring &ring)
{
    auto state = state_.lock();
    const u32 waiting = state->writer.filled();
    if (waiting > ring.capacity)
        return Errno::Invalid;
    if (!can_move(waiting, ring))
        return Errno::Busy;

    RingWriter writer(ring);
    for (u32 i = 0; i < waiting; i++)
        writer.take_over(state->writer.unread(i));
    state->writer = writer;
    state->reader = RingReader(ring);
    return {};
}

bool CompletionQueue::poll(rxe_completion &completion)
{
    auto state = state_.lock();
    while (!user_ && state->reader.filled()) {
        completion = kxx::load<rxe_completion>(state->reader.peek());
        state->reader.consume();
        if (completion.qp)
            return true;
    }
    return false;
}

void CompletionQueue::forget(const rxe_host_qp *qp)
{
    if (user_)
        return;
    auto state = state_.lock();
    for (u32 i = state->writer.filled(); i-- > 0;) {
        auto *completion = reinterpret_cast<rxe_completion *>(state->writer.unread(i));
        if (completion->qp == qp)
            completion->qp = nullptr;
    }
}

} // namespace rxe
