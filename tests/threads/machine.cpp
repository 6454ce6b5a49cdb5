// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "machine.hpp"

#include <rxe/fake/buffer.hpp>

using namespace fake;

namespace threads {
namespace {

Machine *the_machine;

} // namespace

Machine::Machine()
{
    the_machine = this;
}

Machine::~Machine()
{
    for (Cpu &cpu : workers_)
        cpu.stop();
    for (Cpu &cpu : softirqs_)
        cpu.stop();
    for (Cpu &cpu : pagers_)
        cpu.stop();
    timers.stop();
    nic.stop();
    injectors.stop();
}

Machine &Machine::current()
{
    return *the_machine;
}

void Machine::deliver(Frame frame)
{
    if (random().percent(percent_lost))
        return;
    Node &node = frame.from() == near.number ? far : near;
    Cpu &softirq = softirqs_[frame.source_port() % std::size(softirqs_)];
    softirq.soon([&node, frame = std::move(frame)] { node.receive(frame); });
}

u64 count(Node &node, rxe_counter counter)
{
    return __atomic_load_n(&node.counters[counter], __ATOMIC_RELAXED);
}

Completion next_completion(Cq &cq)
{
    std::optional<Completion> completion;
    if (cq.user)
        wait_until([&] { return (completion = cq.poll()).has_value(); }, "no completion comes");
    while (!completion && !(completion = cq.poll())) {
        const u32 before = cq.notifications;
        if (!rxe_core_cq_arm(cq.core, false))
            wait_until([&] { return cq.notifications != before; }, "no notification comes");
    }
    return *completion;
}

} // namespace threads
