// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/clock.hpp>
#include <types.h>

namespace rxe {

class Device;

// Does what injected faults leave for later: a rule whose moment has come, the end of an outage,
// and packets and completions that were held. One thread of the host's calls it when the alarm of
// the device's Faults goes off.
class Injector : kxx::Pinned {
public:
    explicit Injector(Device &device) : device_(device) {}

    // A bounded amount of it, but for a visit to every QP. Returns what the host must announce.
    rxe_fault_news run();

private:
    static constexpr u32 kMostSteps = 256; // packets, and completions

    void fire(u32 rule);
    void pass_on_held(Clock &clock);
    rxe_fault_news news(Clock &clock);

    Device &device_;
    rxe_lane lane_{};
    // As last announced.
    bool is_down_ = false;
    bool is_dead_ = false;
};

} // namespace rxe
