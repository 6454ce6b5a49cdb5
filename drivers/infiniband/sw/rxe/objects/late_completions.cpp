// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/object_faults.hpp>

namespace rxe {
namespace {

constexpr faults::Operation operation_completed(u32 opcode)
{
    switch (opcode) {
    case RXE_WC_RDMA_WRITE:
    case RXE_WC_RECV_RDMA_WITH_IMM:
        return faults::kOpWrite;
    case RXE_WC_RDMA_READ:
        return faults::kOpRead;
    case RXE_WC_COMP_SWAP:
    case RXE_WC_FETCH_ADD:
        return faults::kOpAtomic;
    case RXE_WC_FLUSH:
        return faults::kOpFlush;
    case RXE_WC_ATOMIC_WRITE:
        return faults::kOpAtomicWrite;
    case RXE_WC_BIND_MW:
        return faults::kOpBind;
    case RXE_WC_LOCAL_INV:
        return faults::kOpInvalidate;
    case RXE_WC_REG_MR:
        return faults::kOpRegister;
    default:
        return faults::kOpSend;
    }
}

} // namespace

bool LateCompletions::hold(QpContext &qp, const rxe_completion &completion, bool solicited)
{
    const bool receives = completion.entry.opcode & RXE_WC_RECV;
    auto state = state_.lock();
    Queue *queue = state->queues.front();
    while (queue && (queue->qp != &qp || queue->receives != receives))
        queue = kxx::List<Queue>::next(*queue);

    const bool has_room = state->held_count < RXE_MAX_LATE_COMPLETIONS &&
                          (queue || state->queue_count < RXE_MAX_LATE_QUEUES);
    faults::Occasion occasion =
        occasion_of(qp, receives ? faults::kReceive : faults::kSend, faults::kLate);
    occasion.operation = operation_completed(completion.entry.opcode);
    occasion.wr_id = completion.entry.wr_id;
    const faults::Effect effect = has_room ? faults_.meet(occasion) : faults::Effect();
    if (!queue && effect)
        queue = add_queue(*state, qp, receives);
    if (!queue)
        return false;

    Box<Held> held = has_room ? kxx::make<Held>(KXX_ATOMIC).take() : Box<Held>();
    if (!held) {
        end(*state, *queue);
        return false;
    }
    held->completion = completion;
    held->solicited = solicited;
    held->due = Clock().now() + effect.duration;
    queue->held.push_back(kxx::move(held));
    state->held_count++;
    faults_.set_alarm(queue->held.front()->due);
    return true;
}

LateCompletions::Queue *LateCompletions::add_queue(State &state, QpContext &qp, bool receives)
{
    Box<Queue> queue = kxx::make<Queue>(KXX_ATOMIC).take();
    if (!queue)
        return nullptr;
    queue->qp = &qp;
    queue->receives = receives;
    state.queues.push_back(kxx::move(queue));
    state.queue_count++;
    faults_.enter(faults::kCompletionsAreHeld);
    return state.queues.back();
}

bool LateCompletions::release_one(Clock &clock)
{
    auto state = state_.lock();
    Queue *first = state->queues.front();
    if (!first)
        return false;
    for (Queue &queue : state->queues)
        if (queue.held.front()->due < first->held.front()->due)
            first = &queue;
    if (first->held.front()->due > clock.now()) {
        faults_.set_alarm(first->held.front()->due);
        return false;
    }
    release_front(*state, *first);
    if (first->held.empty())
        end(*state, *first);
    return true;
}

void LateCompletions::release_all(const QpContext &qp)
{
    auto state = state_.lock();
    for (Queue *next = state->queues.front(); next;) {
        Queue &queue = *kxx::exchange(next, kxx::List<Queue>::next(*next));
        if (queue.qp == &qp)
            end(*state, queue);
    }
}

void LateCompletions::release_front(State &state, Queue &queue)
{
    const Box<Held> held = queue.held.pop_front();
    state.held_count--;
    QpContext &qp = *queue.qp;
    qp.push(queue.receives ? qp.receive_cq : qp.send_cq, held->completion, held->solicited);
}

// The condition ends last, so that no later completion can overtake.
void LateCompletions::end(State &state, Queue &queue)
{
    while (!queue.held.empty())
        release_front(state, queue);
    state.queues.remove(queue);
    if (--state.queue_count == 0)
        faults_.leave(faults::kCompletionsAreHeld);
}

} // namespace rxe
