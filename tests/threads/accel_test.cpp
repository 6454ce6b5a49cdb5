// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// IPoIB's fast path, with a thread for each queue.
#include "fixture.hpp"

#include <accel/host.h>
#include <rxe/fake/buffer.hpp>
#include <support/kxx_host.hpp>

using namespace threads;

struct rxe_host_accel {
    static constexpr u32 kQueues = 2;
    static constexpr u32 kMostQueued = 4000;

    explicit rxe_host_accel(Node &node) : qp(node.qp({.type = RXE_QPT_UD, .user = false}))
    {
        check(rxe_core_accel_create(qp.core, this, Node::kLink, kQueues, kMostQueued, &core));
        qp.bring_up();
    }

    // All that was sent to it must have been received.
    ~rxe_host_accel()
    {
        for (Cpu &cpu : polls)
            cpu.stop();
        qp.destroy();
        rxe_core_accel_destroy(core);
    }

    void send(u32 queue, const Ah &ah, const Qp &to, u32 flow)
    {
        wait_until([&] { return !stopped[queue]; }, "a queue is never woken");
        rxe_host_buffer buffer(1000);
        const rxe_accel_packet packet{&buffer, buffer.bytes, flow, to.qpn, kQkey};
        rxe_accel_sent sent;
        support::as_rcu_reader([&] { rxe_core_accel_send(core, queue, ah.core, &packet, &sent); });
    }

    Qp &qp;
    rxe_core_accel *core = nullptr;
    Cpu polls[kQueues];
    std::atomic<bool> stopped[kQueues] = {};
    std::atomic<u32> received = 0;
};

void rxe_host_accel_schedule(rxe_host_accel *host, u32 queue)
{
    host->polls[queue].soon([=] {
        constexpr u32 kBudget = 2;
        while (rxe_core_accel_poll(host->core, queue, kBudget) == kBudget)
            continue;
    });
}

void rxe_host_accel_defer(rxe_host_accel *host, u32 queue)
{
    rxe_host_accel_schedule(host, queue);
}

void rxe_host_accel_receive(rxe_host_accel *host, u32, const rxe_accel_datagram *)
{
    host->received.fetch_add(1, std::memory_order_relaxed);
}

void rxe_host_accel_stop(rxe_host_accel *host, u32 queue)
{
    jostle();
    host->stopped[queue] = true;
    jostle();
}

void rxe_host_accel_wake(rxe_host_accel *host)
{
    for (auto &stopped : host->stopped)
        stopped = false;
}

bool rxe_host_accel_tracing()
{
    return false;
}

void rxe_host_accel_trace(rxe_host_accel *, const rxe_accel_header *) {}

namespace {

ON_BOTH_PATHS(FastPath);

TEST_P(FastPath, WakesEachQueueThatItStops)
{
    constexpr u32 kEach = 1000;
    machine.nic_delay = 200 * kMicrosecond;
    rxe_host_accel sender(near);
    rxe_host_accel receiver(far);
    const Ah &ah = near.make<Ah>(*near.pd, near.address_of(far.number));

    auto send_on = [&](u32 queue) {
        for (u32 flow = 0; flow < kEach; flow++)
            sender.send(queue, ah, receiver.qp, flow);
    };
    in_parallel({[&] { send_on(0); }, [&] { send_on(1); }});
    wait_until([&] { return receiver.received == 2 * kEach; }, "a datagram never arrives");
    EXPECT_EQ(count(near, RXE_SEND_PAUSES) > 0, GetParam());
}

} // namespace
