// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What Linux's GRO does to the UDP packets that a NIC receives.
//
// A packet with a UDP checksum is held until the poll ends, and those of its flow join it while
// they are no longer than it and their IP IDs count upward. One that does not fit sends up what is
// held, and is held itself. A packet without a checksum goes up at once, past all that is held.
#pragma once

#include "packet.hpp"

#include <functional>
#include <map>
#include <tuple>

namespace fake {

class Gro {
public:
    explicit Gro(std::function<void(const Frame &)> up) : up_(std::move(up)) {}

    void receive(const Frame &packet);
    void end_poll();
    bool is_holding() const { return !held_.empty(); }

private:
    using Flow = std::tuple<u8, u8, bool, u16>; // hosts, family and source port

    std::function<void(const Frame &)> up_;
    std::map<Flow, Frame> held_;
};

} // namespace fake
