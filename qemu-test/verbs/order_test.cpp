// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// On a link that loses nothing, every message arrives, and in order, whichever CPU posts it.
#include "fixture.hpp"

#include <sched.h>

#include <atomic>
#include <thread>

namespace {

constexpr size_t longest = 256 * KiB;

void move_to_cpu(unsigned number)
{
    cpu_set_t one{};
    CPU_SET(number % std::thread::hardware_concurrency(), &one);
    check(sched_setaffinity(0, sizeof(one), &one) ? errno : 0, "sched_setaffinity");
}

struct Traffic : Row {
    ibv_qp_type type;
    uint32_t messages;
    std::vector<size_t> lengths;
};

struct Order : VerbsTable<Traffic> {};

// Two threads on two CPUs take turns, so that a post follows the one before it closely.
TEST_P(Order, HoldsWhileTheSenderChangesCpu)
{
    const Traffic &traffic = GetParam();
    const Region source = near.region(near.map(longest)), target = far.region(far.map(longest));
    const QpOptions options{.type = traffic.type, .depth = traffic.messages};
    QpOptions receiving = options;
    receiving.cq = far.new_cq(int(traffic.messages));
    Pair qps = join(near.new_qp(options), far.new_qp(receiving));
    const Work model = traffic.type == IBV_QPT_UD ? datagram(qps.receiver, 0) : Work{};
    for (uint32_t number = 0; number < traffic.messages; number++)
        receive(qps.receiver, {target.sge(0, longest)});

    std::atomic<uint32_t> turn = 0;
    auto take_turns = [&](uint32_t cpu) {
        move_to_cpu(cpu);
        for (uint32_t number = cpu; number < traffic.messages; number += 2) {
            Work send = model;
            send.opcode = IBV_WR_SEND_WITH_IMM;
            send.sges = {source.sge(0, traffic.lengths[number % traffic.lengths.size()])};
            send.flags = 0;
            send.immediate = number;
            while (turn != number)
                std::this_thread::yield();
            post(qps.sender, send);
            turn++;
        }
    };
    {
        const std::jthread even(take_turns, 0), odd(take_turns, 1);
    }

    for (uint32_t number = 0; number < traffic.messages; number++)
        ASSERT_EQ(completion(receiving.cq).imm_data, number);
}

const Traffic traffics[] = {
    {"rc", IBV_QPT_RC, 200, {4 * KiB, 8, 20000}},
    {"uc", IBV_QPT_UC, 200, {4 * KiB, 8, 20000}},
    {"uc_long", IBV_QPT_UC, 20, {longest}},
    {"ud", IBV_QPT_UD, 2000, {1024, 1024, 1024, 8, 500}},
};

INSTANTIATE_TEST_SUITE_P(, Order, testing::ValuesIn(traffics), by_name);

} // namespace
