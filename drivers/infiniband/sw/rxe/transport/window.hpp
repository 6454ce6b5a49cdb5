// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/send_queue.hpp>

namespace rxe {

// How many of an RC requester's packets may be unacknowledged. congestion.hpp has the policy.
class CongestionWindow {
public:
    u32 packets() const { return scaled_ / kScale; }
    // The most to send in one go.
    u32 burst() const;
    bool has_shrunk() const { return round_end_; }
    // Whether the path has lately behaved like a queue that is full.
    bool is_congested() const { return evidence_ > kEnoughEvidence && (marks_ || !is_clear_); }

    void on_acked(u32 packets);
    // A packet that was sent once took so long to be acknowledged, and `delivered` were meanwhile.
    // `longest` is that of late.
    void on_round_trip(u32 nanoseconds, u32 longest, u64 delivered);

    // The packets from `acked` up to `sent` are under way, and will not be sent again as a whole.
    struct Flight {
        Sequence acked;
        Sequence sent;
    };

    // The packet at `acked` is lost. `peer_keeps` is whether it holds on to those behind it.
    void on_loss(Flight flight, bool peer_keeps);
    // So are those behind one that was lost, of which `packets` are now resent.
    void on_longer_gap(Flight flight, u32 packets);
    // The peer has been silent for a few round trips.
    void on_probe(Flight flight);
    void on_timeout(Flight flight);
    void on_cnp(Flight flight);

private:
    static constexpr u32 kScale = 1024; // parts of a packet
    static constexpr u32 kLeast = 2 * kScale;
    static constexpr u32 kFirst = 128 * kScale;
    static constexpr u32 kLowestCeiling = 512 * kScale;
    static constexpr u32 kKeepsUpWithTcp = 16;         // packets
    static constexpr u32 kTcpSegment = 3 * kScale / 2; // where a packet holds 1 KiB

    // Evidence is counted in packets: each that is acknowledged takes one away.
    static constexpr u32 kLoneLoss = 1024; // against
    static constexpr u32 kLossInARow = 8 * kLoneLoss;
    static constexpr u32 kEnoughEvidence = 2 * kLossInARow;
    static constexpr u32 kMostEvidence = 16 * kLossInARow;

    bool begins_round(Flight flight);
    void lose(u32 part, u32 least = kLeast);
    void add_evidence(u32 amount) { evidence_ = kxx::min<u32>(evidence_ + amount, kMostEvidence); }
    void drop_evidence(u32 amount) { evidence_ -= kxx::min<u32>(evidence_, amount); }

    u32 scaled_ = kFirst;
    u32 path_holds_ = 0;            // scaled too
    u32 least_round_trip_ = ~0U;    // nanoseconds
    u32 evidence_ : 24 = 0;         // of congestion
    bool marks_ : 1 = false;        // the last cut was for a CNP
    bool has_varied_ : 1 = false;   // so the least round trip is not that of a standing queue
    bool is_clear_ : 1 = false;     // the last round trip met next to no queue
    bool had_long_gap_ : 1 = false; // since then
    Sequence round_end_ = 0;        // packets before this were sent with the larger window
};

} // namespace rxe
