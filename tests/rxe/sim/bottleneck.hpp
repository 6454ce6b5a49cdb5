// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include "endpoint.hpp"

#include <deque>

namespace sim {

// A world's wire: each host has a link to a switch, whose port to one host is the bottleneck.
class Bottleneck {
public:
    struct Shape {
        u64 round_trip;
        u32 queue;            // packets
        u32 marks_from = ~0U; // packets in the queue
        u64 nanoseconds_per_byte = 8;
        u64 links_nanoseconds_per_byte = 1;
    };

    Bottleneck(u8 receiver, const Shape &shape);

    // A packet from `host` to the receiver. arrive(marked) is called unless it is dropped.
    void carry(u8 host, u32 bytes, bool ecn_capable, std::function<void(bool)> arrive);

    u64 bytes_in(u64 nanoseconds) const { return nanoseconds / shape_.nanoseconds_per_byte; }

    u64 offered = 0; // packets
    u64 dropped = 0;

private:
    void carry(const Frame &frame);
    void enqueue(u32 bytes, bool ecn_capable, const std::function<void(bool)> &arrive);

    World &world_ = World::current();
    const u8 receiver_;
    const Shape shape_;
    std::map<u8, u64> link_busy_until_;
    std::deque<u64> departures_;
};

// One stream of TCP Reno with SACK, through a bottleneck: it knows of each loss at the next ACK.
class Reno {
public:
    Reno(Bottleneck &bottleneck, u64 return_delay);

    u64 bytes = 0; // that have arrived

private:
    static constexpr u32 kMss = 1448;

    void send();
    void on_ack(u64 segment, bool marked);

    World &world_ = World::current();
    Bottleneck &bottleneck_;
    const u64 return_delay_;
    double window_ = 10;
    u64 sent_ = 0;
    u64 answered_ = 0;
    u64 recovery_end_ = 0;
};

} // namespace sim
