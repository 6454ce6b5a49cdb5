// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A network of hosts in virtual time. All that happens in it follows from one seed.
#pragma once

#include "gro.hpp"

#include <core.h>

#include <functional>
#include <map>
#include <memory>

namespace fake {

inline constexpr u64 kMicrosecond = 1000;
inline constexpr u64 kMillisecond = 1000 * kMicrosecond;
inline constexpr u64 kSecond = 1000 * kMillisecond;

// SplitMix64. The standard distributions differ between libraries, and a seed must not.
class Random {
public:
    explicit Random(u64 seed) : state_(seed) {}

    u64 next();
    u32 below(u64 bound) { return next() % bound; }
    u32 between(u32 low, u32 high) { return low + below(u64{high} - low + 1); }
    bool percent(u32 chance) { return chance && below(100) < chance; }
    Data data(size_t bytes);

    template <typename T, size_t N>
    T pick(const T (&choices)[N])
    {
        return choices[below(N)];
    }

private:
    u64 state_;
};

class Node;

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
    bool has_fast_strings = false;    // ASan does not see their accesses
    std::map<const u8 *, u8> durable; // what a loss of power would leave
    u64 worker_delay = 5 * kMicrosecond;
    u32 waiting_per_worker = 0;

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

// Aborts: the core has broken a rule of host.h, and may be holding locks.
void require(bool condition, const char *complaint);

// Buffers that the core has been given and has not put.
size_t live_buffers();

} // namespace fake
