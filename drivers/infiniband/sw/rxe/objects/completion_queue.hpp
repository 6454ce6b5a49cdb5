// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <kxx/lock.hpp>
#include <kxx/result.hpp>
#include <objects/ring.hpp>

namespace rxe {

struct Adapter;

class CompletionQueue {
public:
    static kxx::Result<rxe_ring> plan(u32 entries);

    CompletionQueue(Adapter &adapter, rxe_host_cq *host, bool user, const rxe_ring &ring);

    Adapter &adapter() const { return adapter_; }

    // False on overrun: the completion is lost, and the consumer gets an event.
    [[nodiscard]] bool push(const rxe_completion &completion, bool solicited);
    // Returns whether completions are waiting.
    bool arm(bool solicited_only);
    // The consumer's place in the ring.
    u32 reaped() { return state_.lock()->writer.reader_position(); }
    kxx::Result<> resize(const rxe_ring &ring);

    // As an adapter's after an overrun, a process's takes no completion ever again. The kernel's
    // only raises the event: its consumers would wait without end for a completion that is lost,
    // and ib_core hands the same CQ to those that come after them.
    void fail();
    bool has_failed() { return state_.lock()->failed; }

    // For a kernel consumer, whose completions point to their QP.
    bool poll(rxe_completion &completion);
    void forget(const rxe_host_qp *qp);

private:
    enum class Armed : u8 { No, Solicited, Any };

    struct State {
        RingWriter writer;
        RingReader reader;
        Armed armed = Armed::No;
        bool overrun = false;
        bool failed = false;
    };

    Adapter &adapter_;
    rxe_host_cq *const host_;
    const bool user_;
    kxx::Guarded<State> state_;
};

} // namespace rxe
