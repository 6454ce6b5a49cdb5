// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <faults/faults.hpp>
#include <objects/clock.hpp>

namespace rxe {

class QpContext;

// Completions that a rule has made late. The request itself is done, and the peer has its answer.
// Later completions of the same work queue wait behind, since they must come in order.
//
// Past its limits, or without memory, a queue's completions come at once: early, but none is lost.
class LateCompletions : kxx::Pinned {
public:
    explicit LateCompletions(faults::Faults &faults) : faults_(faults) {}

    bool may_hold() const
    {
        return faults_.watches(u32{faults::kSend} | faults::kReceive | faults::kCompletionsAreHeld);
    }
    // Returns whether it has taken the completion.
    bool hold(QpContext &qp, const rxe_completion &completion, bool solicited);

    // Gives one that is due to its CQ. If there is none, it sets the alarm and returns false.
    bool release_one(Clock &clock);
    // For the end or reset of a QP, and before an event that says that no completion is to come.
    void release_all(const QpContext &qp);

private:
    struct Held : kxx::ListNode<Held> {
        rxe_completion completion;
        bool solicited;
        u64 due;
    };

    struct Queue : kxx::ListNode<Queue> {
        QpContext *qp;
        bool receives;
        kxx::List<Held> held;
    };

    struct State {
        kxx::List<Queue> queues;
        u32 queue_count = 0;
        u32 held_count = 0;
    };

    Queue *add_queue(State &state, QpContext &qp, bool receives);
    static void release_front(State &state, Queue &queue);
    void end(State &state, Queue &queue);

    faults::Faults &faults_;
    kxx::Guarded<State> state_{"rxe late completions"};
};

} // namespace rxe
