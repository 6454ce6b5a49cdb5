// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "world.hpp"

#include <algorithm>

namespace fake {
namespace {

World *the_world;

constexpr auto kLater = [](const auto &one, const auto &other) {
    return one.at != other.at ? one.at > other.at : one.serial > other.serial;
};

} // namespace

World::World(u64 seed) : random(seed), simd(best_simd())
{
    require(!the_world, "two worlds at once");
    the_world = this;
    wire = [this](Frame frame) {
        after(latency, [this, frame = std::move(frame)] { deliver(frame); });
    };
}

World::~World()
{
    nodes_.clear();
    require(live_buffers() == 0, "a buffer has leaked");
    the_world = nullptr;
}

World &World::current()
{
    return *the_world;
}

Node &World::add_node()
{
    return *nodes_.emplace_back(std::make_unique<Node>(nodes_.size() + 1));
}

void World::after(u64 nanoseconds, std::function<void()> event)
{
    events_.push_back({now + nanoseconds, serial_++, std::move(event)});
    std::push_heap(events_.begin(), events_.end(), kLater);
}

bool World::step(u64 limit)
{
    if (events_.empty() || events_.front().at > limit)
        return false;
    std::pop_heap(events_.begin(), events_.end(), kLater);
    const Event event = std::move(events_.back());
    events_.pop_back();
    now = event.at;
    event.action();
    return true;
}

void World::stall(u64 nanoseconds)
{
    for (Event &event : events_)
        event.at += nanoseconds;
    now += nanoseconds;
}

void World::run(u64 nanoseconds)
{
    const u64 end = now + nanoseconds;
    for (u32 events = 0; step(end); events++)
        require(events < 10'000'000, "the work never ends");
    now = end;
}

void World::deliver(const Frame &frame)
{
    const auto stranger = strangers.find(frame.to());
    const bool strange = !frame.is_multicast() && stranger != strangers.end();
    if (frame.packets() > 1 && (splits_batches || has_gro || strange)) {
        for (u32 i = 0; i < frame.packets(); i++)
            deliver(frame.part(i));
    } else if (strange) {
        stranger->second(frame);
    } else if (has_gro) {
        constexpr u64 kPoll = 2 * kMicrosecond;
        if (!gro_.is_holding())
            after(kPoll, [this] { gro_.end_poll(); });
        gro_.receive(frame);
    } else {
        receive(frame);
    }
}

void World::receive(const Frame &frame)
{
    for (const auto &node : nodes_)
        if (frame.is_multicast() ? node->number != frame.from() : node->number == frame.to())
            node->receive(frame);
}

} // namespace fake
