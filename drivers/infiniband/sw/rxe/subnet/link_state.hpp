// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// One end of a link, as PortInfo shows it and the SM sets it. An adapter's port has one, and so has
// each port of the switch.
//
//   Down --the link comes up--> Init --SM--> Armed --SM--> Active
//
// From any state the link can go down, or the SM can take it down. It then comes up again by
// itself, unless the SM has disabled the port.
//
// Whatever Ethernet lies beneath, a link is 4X EDR with one virtual lane and an MTU of 4096.
#pragma once

#include <subnet/smp.hpp>

namespace rxe::sma {

enum class PhysicalState : u8 { NoChange, Sleep, Polling, Disabled, Training, LinkUp };

class LinkState {
public:
    static constexpr u8 kMtu4096 = 5;

    explicit LinkState(PortState state = PortState::Down) : state_(state) {}

    PortState state() const { return state_; }
    bool is_up() const { return state_ != PortState::Down; }
    bool is_disabled() const { return is_disabled_; }
    PhysicalState physical_state() const;
    u8 mtu_code() const { return mtu_code_; }

    void come_up() { state_ = PortState::Init; }
    void go_down() { state_ = PortState::Down; }

    void describe(PortInfo &info) const;
    bool allows(const PortInfo &wanted) const;
    // For what it allows. The link may then be down.
    void apply(const PortInfo &wanted);

private:
    PortState state_;
    bool is_disabled_ = false;
    u8 mtu_code_ = kMtu4096;
    // These govern credits and symbols, which there are none of. They only read back as set.
    u8 high_limit_ = 0;
    u8 stall_count_and_lifetime_ = 0;
    u8 error_thresholds_ = 0;
};

} // namespace rxe::sma
