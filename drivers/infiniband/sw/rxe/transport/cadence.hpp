// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <kxx/atomic.hpp>

namespace rxe {

// Tells a stream of short messages from a conversation. Run at its doorbell, each message would pay
// for its own trip through the IP stack and its own ACK. That is right for a consumer that waits
// for the result. One that keeps posting, with no look at its completions and no word from the
// peer, is better served by a worker, which sends all that has gathered as one batch.
//
// These are hints, so races between their updates do no harm.
class Cadence {
public:
    // Whether the last message took a single packet on a wire.
    void on_message(bool is_short) { short_.store(is_short); }
    bool is_short() const { return short_.load(); }
    void on_peer_request() { score_.store(0); }

    // `reaped` changes whenever the consumer takes a completion. It is called only if that matters.
    template <typename Reaped>
    bool leave_to_worker(Reaped reaped)
    {
        if (!short_.load())
            return false;
        const u32 now = reaped();
        const u32 score = score_.load();
        const bool waited = now != reaped_.load();
        reaped_.store(now);
        score_.store(waited ? score - kxx::min(score, kPenalty) : kxx::min(score + 1, 2 * kStream));
        return score_.load() >= kStream;
    }

private:
    static constexpr u32 kStream = 4;
    static constexpr u32 kPenalty = 2;

    kxx::Atomic<bool> short_;
    kxx::Atomic<u32> score_;
    kxx::Atomic<u32> reaped_;
};

} // namespace rxe
