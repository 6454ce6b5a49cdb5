// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Two hosts on a wire, in real time. Workers, timers, softirqs and the NIC are threads, so calls
// into the core overlap as they do in a kernel.
#pragma once

#include "cpu.hpp"

#include <rxe/fake/verbs.hpp>

namespace threads {

// There is one at a time: host.h's functions act on it.
class Machine {
    // They go last: a fetch that has not ended may outlive its region.
    Cpu pagers_[2];

public:
    Machine();
    ~Machine();

    static Machine &current();

    // Hands a frame to a softirq of its destination. Frames of one flow stay in order.
    void deliver(fake::Frame frame);
    Cpu &any_worker() { return workers_[random().below(std::size(workers_))]; }
    Cpu &any_pager() { return pagers_[random().below(std::size(pagers_))]; }

    // Set these before any traffic.
    u32 percent_lost = 0;
    u64 nic_delay = 0; // for which a batch counts as queued in its host

    fake::Node near{1};
    fake::Node far{2};
    Cpu timers;
    Cpu nic;
    Cpu injectors;

private:
    Cpu workers_[2];
    Cpu softirqs_[3];
};

u64 count(fake::Node &node, rxe_counter counter);

// A process spins on its CQ. A kernel consumer arms it and waits to be told.
fake::Completion next_completion(fake::Cq &cq);

} // namespace threads
