// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "bottleneck.hpp"

namespace sim {

Bottleneck::Bottleneck(u8 receiver, const Shape &shape) : receiver_(receiver), shape_(shape)
{
    world_.wire = [this](const Frame &frame) { carry(frame); };
}

void Bottleneck::carry(const Frame &frame)
{
    for (u32 i = 0; i < frame.packets(); i++) {
        auto packet = std::make_shared<Frame>(frame.part(i));
        if (frame.to() != receiver_) {
            world_.after(shape_.round_trip / 2, [this, packet] { world_.deliver(*packet); });
            continue;
        }
        const u32 bytes = packet->envelope.size() + packet->bytes.size();
        carry(frame.from(), bytes, frame.ecn(), [this, packet](bool marked) {
            if (marked)
                packet->mark();
            world_.deliver(*packet);
        });
    }
}

// Without the jitter, senders fall into step,
// and the same ones always find the queue full.
void Bottleneck::carry(u8 host, u32 bytes, bool ecn_capable, std::function<void(bool)> arrive)
{
    u64 &busy_until = link_busy_until_[host];
    const u64 start = std::max(busy_until, world_.now + world_.random.below(20 * kMicrosecond));
    busy_until = start + bytes * shape_.links_nanoseconds_per_byte;
    world_.after(busy_until - world_.now,
                 [=, this, arrive = std::move(arrive)] { enqueue(bytes, ecn_capable, arrive); });
}

void Bottleneck::enqueue(u32 bytes, bool ecn_capable, const std::function<void(bool)> &arrive)
{
    while (!departures_.empty() && departures_.front() <= world_.now)
        departures_.pop_front();
    const bool congested = departures_.size() >= shape_.marks_from;
    offered++;
    if (departures_.size() >= shape_.queue || (congested && !ecn_capable)) {
        dropped++;
        return;
    }
    const u64 start = departures_.empty() ? world_.now : departures_.back();
    departures_.push_back(start + bytes * shape_.nanoseconds_per_byte);
    world_.after(departures_.back() - world_.now + shape_.round_trip / 2,
                 [=] { arrive(congested); });
}

Reno::Reno(Bottleneck &bottleneck, u64 return_delay)
    : bottleneck_(bottleneck), return_delay_(return_delay)
{
    send();
}

void Reno::send()
{
    constexpr u8 kHost = 255;
    constexpr u64 kTimeout = 200 * kMillisecond;

    while (sent_ - answered_ < u64(window_))
        bottleneck_.carry(kHost, 1500, true, [this, segment = sent_++](bool marked) {
            bytes += kMss;
            world_.after(return_delay_, [=, this] { on_ack(segment, marked); });
        });
    world_.after(kTimeout, [this, before = answered_] {
        if (answered_ == before)
            on_ack(sent_ - 1, true);
    });
}

void Reno::on_ack(u64 segment, bool marked)
{
    if ((marked || segment > answered_) && answered_ >= recovery_end_) {
        window_ = std::max(window_ / 2, 2.0);
        recovery_end_ = sent_;
    } else {
        window_ += recovery_end_ ? 1 / window_ : 1;
    }
    answered_ = segment + 1;
    send();
}

} // namespace sim
