// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include "endpoint.hpp"

namespace sim {

// The model of UC or UD messages from one QP to another. Any may be lost or come twice, but what
// arrives is whole; and the last is sent again and again, until it arrives.
class Flow {
public:
    Flow(Node &from, Node &to, u32 type, const Terms &terms, u32 access);

    bool is_finished() const { return last_arrived_ && completed_ == posted_; }
    void check_memory() const;

private:
    static constexpr u32 kMessages = 12;
    static constexpr u32 kReceives = 4;

    // Message N is the start of the source's Nth slot.
    u32 length(u32 message) const { return (message * 2654435761U + salt_) % longest_; }
    u32 slot_bytes() const { return longest_ + 40; }
    void send();
    void post_receive(u32 slot);
    void on_receive(const Completion &completion);

    World &world_ = World::current();
    const u32 longest_;
    const u32 salt_;
    Qp &sender_;
    Qp &receiver_;
    Mr &source_;
    Mr &target_;
    Mr &inbox_;
    u32 ah_ = 0;
    u32 posted_ = 0;
    u32 completed_ = 0;
    u32 received_ = 0;
    bool last_arrived_ = false;
};

} // namespace sim
