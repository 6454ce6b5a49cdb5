// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A network of hosts in virtual time. All that happens in it follows from one seed.
#pragma once

#include "buffer.hpp"
#include "gro.hpp"
#include "verbs.hpp"

namespace fake {

// There is one at a time: host.h's functions act on it.
class World {
public:
    explicit World(u64 seed = 1);
    World(const World &) = delete;
    ~World();

    static World &current();

    // Hosts are numbered from 1.
    Node &add_node();

    void after(u64 nanoseconds, std::function<void()> event);
    // Runs the next event, unless that is later than `limit`.
    bool step(u64 limit);
    void run(u64 nanoseconds);
    // All the hosts and links stand still for a while, as in a virtual machine that is not run.
    void stall(u64 nanoseconds);

    // Hands a frame to its destination, now.
    void deliver(const Frame &frame);

    u64 now = kSecond;
    Random random;

    // Sees each frame that the core sends, before a full queue can drop it.
    std::function<void(const Frame &)> tap;
    // Takes each frame that leaves a host. At first it delivers them all, after `latency`.
    std::function<void(Frame)> wire;
    u64 latency = 10 * kMicrosecond;
    // Hosts that do not run the core, by number. They get packets one by one.
    std::map<u8, std::function<void(const Frame &)>> strangers;

    // What kind of hosts these are.
    u32 piece_bytes = 1000; // a buffer lies in pieces of this size
    u32 batch_limit = 64;
    bool splits_batches = false;
    bool has_gro = false;        // batches are split, and then packets merged
    bool interrupts_off = false; // so no QP may run
    bool tracing = false;
    rxe_simd simd;
    bool has_fast_strings = false; // ASan does not see their accesses
    Durable durable;
    u64 worker_delay = 5 * kMicrosecond;
    u32 workers = 100; // none makes them always seem crowded

private:
    struct Event {
        u64 at;
        u64 serial;
        std::function<void()> action;
    };

    void receive(const Frame &frame);

    Gro gro_{[this](const Frame &frame) { receive(frame); }};
    std::vector<Event> events_; // a heap
    u64 serial_ = 0;
    std::vector<std::unique_ptr<Node>> nodes_;
};

} // namespace fake
