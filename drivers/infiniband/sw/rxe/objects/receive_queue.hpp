// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/keys.hpp>
#include <objects/ring.hpp>

namespace rxe {

// A private copy of a receive request.
struct Receive {
    u64 wr_id;
    u64 capacity; // bytes
    u32 sge_count;
    bool malformed;
    Sge sges[RXE_MAX_SGE];
};

// A QP's own receive queue, or one that many share.
class ReceiveQueue {
public:
    static Result<rxe_ring> plan(u32 requests, u32 sges);
    static Result<rxe_ring> plan_shared(u32 requests, u32 &sges);

    // Only a shared queue has a `host`.
    ReceiveQueue(const ProtectionDomain &pd, rxe_host_srq *host, u32 max_sges,
                 const rxe_ring &ring);

    const ProtectionDomain &pd() const { return pd_; }

    Result<> post(u64 wr_id, Span<const Sge> sges);
    enum class Taken : u8 { Yes, Empty, TooShort };
    // One that holds fewer than `least` bytes stays in the queue.
    Taken take(Receive &receive, u32 least = 0);
    u32 posted() { return state_.lock()->reader.filled(); }
    void discard_all();
    // What changes with each post. It stays where it is, unless the queue is resized.
    const u32 &producer_index() { return state_.lock()->reader.producer_index(); }

    // Either may be null.
    Result<> modify(const rxe_ring *ring, const u32 *limit);
    u32 limit() { return state_.lock()->limit; }

    // These are for a shared queue. One that has failed gives no request ever again.
    void reach_limit();
    void fail();
    bool has_failed() { return host_ && state_.lock()->failed; }

private:
    struct State {
        RingReader reader;
        RingWriter writer;
        u32 capacity;
        u32 limit = 0; // fewer requests than this raise an event, once
        bool failed = false;
    };

    const ProtectionDomain &pd_;
    rxe_host_srq *const host_;
    const u32 max_sges_;
    kxx::Guarded<State> state_;
};

} // namespace rxe
