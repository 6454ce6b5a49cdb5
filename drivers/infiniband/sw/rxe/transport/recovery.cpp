// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/recovery.hpp>

namespace rxe {
namespace {

constexpr u8 kDropsToBelieve = 2;
constexpr u8 kMostProbes = 6;
constexpr u8 kMostRequests = 3;
constexpr u32 kPacketsForAnAck = 256;
constexpr u32 kLossMemory = 1024; // packets
// About 17 ms. A peer that is scheduled, not wired, cannot promise less.
constexpr u8 kShortestTimeout = 12;
constexpr u64 kUnknownRoundTrip = 4 * kMillisecond;
constexpr u64 kLongestRoundTrip = 4000 * kMillisecond;
constexpr u64 kLongestQueueing = 30'000 * kMillisecond;
constexpr u32 kTrialGrowth = 3; // packets, for each that is acknowledged

} // namespace

Recovery::Range Recovery::allowed() const
{
    if (rnr_.is_set())
        return {};
    const Sequence limit = acked_ + window();
    if (!resend_.empty())
        return {resend_.from, kxx::min(resend_.to, limit)};
    // New packets would only be dropped as well.
    if (repair_ == Repair::Run && !peer_keeps_)
        return {};
    return {sent_, limit};
}

bool Recovery::is_quick_and_clean() const
{
    return round_trip_ && round_trip_ < kMillisecond && !window_->has_shrunk();
}

bool Recovery::can_gather() const
{
    return is_quick_and_clean() && sent_ - acked_ > kxx::max(window() / 2, kPacketsForAnAck);
}

bool Recovery::spares_ack(Range range) const
{
    return is_quick_and_clean() && range.from == sent_ &&
           range.to + kSlicePackets <= acked_ + window() &&
           range.from / kPacketsForAnAck == range.to / kPacketsForAnAck;
}

void Recovery::on_sent(const rxe_qp_attr &attr, Range range, Clock &clock, Ack ack)
{
    if (range.from < sent_) {
        resend_.from = range.to;
        // A READ request stands for all of its response.
        repaired_.to = kxx::max(repaired_.to, range.to);
        timed_ = 0;
    } else if (!timed_ && ack == Ack::Asked) {
        timed_ = range.to;
        timed_since_ = clock.now();
        timed_acked_ = acked_;
        timed_a_probe_ = false;
    }
    if (idle())
        start_timeout(attr, clock);
    if (!awaits_nak_)
        start_probe(clock);
    if (range.to >= sent_)
        is_unasked_ = ack == Ack::Spared;
    sent_ = kxx::max(sent_, range.to);
}

void Recovery::on_acked(const rxe_qp_attr &attr, Sequence end, Clock &clock)
{
    if (end <= acked_)
        return;
    if (timed_ && end >= timed_)
        end_timing(end, clock);
    // Only a peer that keeps packets can get further than what has been resent since its NAK.
    if (repair_ != Repair::None && after_nak_ && end > resend_.from && resend_.from < horizon_)
        peer_keeps_ = true;

    window_->on_acked(u32(end - acked_));
    if (trial_ != kNoTrial) {
        trial_ += kTrialGrowth * u32(end - acked_);
        trial_ = trial_ < window_->packets() ? trial_ : kNoTrial;
    }
    acked_ = end;
    awaits_nak_ = false;
    queued_since_ = 0;
    resend_.from = kxx::max(resend_.from, end);
    timeouts_ = rnr_naks_ = probes_ = requests_ = 0;
    rnr_ = timeout_ = probe_ = {};
    if (!idle()) {
        start_timeout(attr, clock);
        start_probe(clock);
    }
}

void Recovery::end_timing(Sequence end, Clock &clock)
{
    const auto sample = u32(kxx::min(clock.now() - timed_since_, kLongestRoundTrip));
    round_trip_ = round_trip_ ? u32((7 * u64{round_trip_} + sample) / 8) : sample;
    // Or each probe would make the next one wait longer.
    if (!timed_a_probe_) {
        // A host that stalls once says nothing of the path's queue, so this grows by steps.
        const u64 most = longest_round_trip_ ? longest_round_trip_ * u64{5} / 4 : sample;
        longest_round_trip_ = kxx::max(longest_round_trip_ - longest_round_trip_ / 64,
                                       u32(kxx::min<u64>(sample, most)));
        window_->on_round_trip(sample, longest_round_trip_, end - timed_acked_);
    }
    timed_ = 0;
}

void Recovery::on_sequence_nak()
{
    // Packets behind one that drew an RNR NAK draw this, and a peer may repeat itself.
    if (rnr_.is_set() || (repair_ != Repair::None && acked_ == repaired_.from) ||
        (repair_ == Repair::Run && acked_ < repaired_.to))
        return;

    // What an unfinished go-back-N has yet to resend is still owed.
    if (!resend_.empty() || (!peer_keeps_ && peer_drops_ == kDropsToBelieve)) {
        window_->on_loss(oldest(), peer_keeps_);
        go_back();
        after_nak_ = true;
        return;
    }

    const bool longer = repair_ == Repair::Run && acked_ == repaired_.to;
    const u64 run = longer ? 4 * (repaired_.to - repaired_.from) : 1;
    repair_ = Repair::Run;
    repaired_ = resend_ = {acked_, kxx::min(acked_ + run, sent_)};
    horizon_ = sent_;
    after_nak_ = true;
    awaits_nak_ = false;
    if (longer)
        window_->on_longer_gap(flight(), u32(run));
    else
        window_->on_loss(flight(), peer_keeps_);
}

// Later responses keep coming until the peer has seen the new request. When their PSNs start over,
// it has, and the missing response was lost again. Duplicates look the same, and each request draws
// more of them, so after a few it is left to the timeout.
void Recovery::on_missing_response(Sequence seen)
{
    const bool asked = repair_ == Repair::BackN && acked_ == repaired_.from;
    const bool starts_over = seen <= kxx::exchange(last_seen_, seen);
    if (rnr_.is_set() || (asked && !starts_over))
        return;
    lossy_until_ = sent_ + kLossMemory;
    ask_again();
}

// A peer that is merely slow would replay whole responses for nothing, so silence counts only
// where responses have lately been lost.
void Recovery::on_silent_read()
{
    if (acked_ < lossy_until_)
        ask_again();
}

void Recovery::ask_again()
{
    if (requests_ == kMostRequests)
        return;
    requests_++;
    window_->on_loss(oldest(), false);
    go_back();
}

bool Recovery::on_rnr_nak(const rxe_qp_attr &attr, Syndrome nak, Clock &clock)
{
    if (rnr_.is_set())
        return true;
    if (attr.rnr_retry != kInfiniteRnrRetries && rnr_naks_ >= attr.rnr_retry)
        return false;
    // The NAK gives only the least wait, and a peer that is never ready must not cost a CPU.
    const u64 least = rnr_naks_ == kInfiniteRnrRetries ? kMillisecond : 0;
    rnr_naks_ = kxx::min<u8>(rnr_naks_ + 1, kInfiniteRnrRetries);
    timeouts_ = probes_ = 0;
    timeout_ = probe_ = {};
    queued_since_ = 0;
    rnr_ = Deadline(clock, kxx::max(nak.rnr_nanoseconds(), least));
    trial_ = 1;
    go_back();
    return true;
}

void Recovery::suspend()
{
    is_suspended_ = true;
    timeout_ = probe_ = {};
}

void Recovery::resume(const rxe_qp_attr &attr, Clock &clock)
{
    is_suspended_ = false;
    if (idle() || rnr_.is_set())
        return;
    start_timeout(attr, clock);
    start_probe(clock);
}

bool Recovery::has_run_alone() const
{
    return repair_ == Repair::Run && acked_ == repaired_.to && acked_ < horizon_;
}

// A responder sends the ACK and then the NAK, and a link may deliver them one at a time.
void Recovery::conclude(Clock &clock)
{
    if (repair_ == Repair::None || acked_ < repaired_.to)
        return;
    if (!has_run_alone())
        repair_ = Repair::None;
    else if (!kxx::exchange(awaits_nak_, true))
        probe_ = Deadline(clock, kMillisecond);
}

Recovery::Expired Recovery::expire(const rxe_qp_attr &attr, bool queued, Clock &clock)
{
    if (rnr_.expire(clock)) {
        start_timeout(attr, clock);
        return Expired::Nothing;
    }
    if (awaits_nak_ && probe_.expire(clock)) {
        peer_drops_ = kxx::min<u8>(peer_drops_ + 1, kDropsToBelieve);
        go_back();
        return Expired::Nothing;
    }
    if (excuse_silence(attr, queued, clock))
        return Expired::Nothing;

    if (timeout_.expire(clock)) {
        if (timeouts_++ >= attr.retry_count)
            return Expired::Retries;
        window_->on_timeout(oldest());
        go_back();
        start_timeout(attr, clock);
        probe_ = {};
        return Expired::Timeout;
    }

    if (probe_.expire(clock)) {
        probes_++;
        timed_a_probe_ = true;
        if (repair_ == Repair::Run && resend_.empty() && acked_ < repaired_.to)
            repaired_ = {acked_, acked_ + 1};
        window_->on_probe(flight());
        start_probe(clock);
        return Expired::Probe;
    }
    return Expired::Nothing;
}

// The probe's timer looks at the queue, less often the longer it has waited. The look that finds
// the requests gone is where the silence begins.
bool Recovery::excuse_silence(const rxe_qp_attr &attr, bool queued, Clock &clock)
{
    if (!queued_since_ && !queued)
        return false;
    if (!queued_since_)
        queued_since_ = clock.now();
    const u64 waited = clock.now() - queued_since_;
    if (waited > kLongestQueueing)
        return false;

    timed_ = 0;
    start_timeout(attr, clock);
    if (queued) {
        probe_ = Deadline(clock, kUnknownRoundTrip + waited / 4);
    } else {
        queued_since_ = 0;
        start_probe(clock);
    }
    return true;
}

void Recovery::go_back()
{
    repair_ = Repair::BackN;
    repaired_ = resend_ = {acked_, sent_};
    horizon_ = sent_;
    after_nak_ = awaits_nak_ = false;
}

void Recovery::start_timeout(const rxe_qp_attr &attr, Clock &clock)
{
    constexpr u64 kUnit = 4096; // nanoseconds
    if (attr.timeout == 0)
        return;
    const u32 exponent = kxx::max(attr.timeout, kShortestTimeout) + kxx::min<u32>(timeouts_, 2);
    timeout_ = Deadline(clock, kUnit << exponent);
}

void Recovery::start_probe(Clock &clock)
{
    // A nearer deadline means more work for the timer, which only a lossy path repays.
    u64 least = window_->has_shrunk() ? kMillisecond : 4 * kMillisecond;
    if (window_->is_congested())
        least = kxx::max<u64>(least, 2 * u64{longest_round_trip_});
    const u64 wait = kxx::max(2 * (round_trip_ ? round_trip_ : kUnknownRoundTrip), least);
    probe_ = probes_ < kMostProbes ? Deadline(clock, wait << probes_) : Deadline();
}

} // namespace rxe
