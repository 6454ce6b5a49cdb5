// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/object_faults.hpp>
#include <runner/dealer.hpp>

namespace rxe {

rxe_fault_news Injector::run()
{
    faults::Faults &all = device_.faults;
    Clock clock;
    all.silence_alarm();
    rxe_fault_news latest = news(clock);
    while (const u32 rule = latest ? 0 : all.take_due(clock.now())) {
        fire(rule);
        latest = news(clock);
    }
    if (latest)
        all.set_alarm(0);
    pass_on_held(clock);
    return latest;
}

void Injector::fire(u32 rule)
{
    meet_device_faults(device_, rule);
    device_.for_each_qp([rule](QueuePair &pair) {
        // It has no work queues that could fail.
        if (pair.bypass.load())
            return;
        const auto steady = pair.steady();
        QpContext &qp = pair.context;
        meet_object_faults(qp, qp.send_cq, pair.srq(), faults::kQp | faults::kCq | faults::kSrq,
                           rule);
        meet_object_faults(qp, qp.receive_cq, nullptr, faults::kCq, rule);
    });
}

// QP0 and QP1 are spared, as the kernel would only try to revive them. Their packets go nowhere.
rxe_fault_news Injector::news(Clock &clock)
{
    // Each step of an outage is announced before the next is taken, however short it is.
    if (is_down_)
        device_.faults.mind_port(clock.now());
    if (device_.faults.watches(faults::kDeviceIsDead)) {
        if (kxx::exchange(is_dead_, true))
            return RXE_NO_NEWS;
        device_.for_each_qp([](QueuePair &pair) {
            const auto steady = pair.steady();
            if (!pair.context.is_special() && pair.context.state() != RXE_QPS_RESET)
                pair.context.fail();
        });
        return RXE_NEWS_DEVICE_FATAL;
    }
    const bool is_down = device_.faults.watches(faults::kPortIsDown);
    if (is_down == kxx::exchange(is_down_, is_down))
        return RXE_NO_NEWS;
    return is_down ? RXE_NEWS_PORT_DOWN : RXE_NEWS_PORT_UP;
}

void Injector::pass_on_held(Clock &clock)
{
    for (u32 step = 0; step < kMostSteps; step++) {
        const RunSection section;
        const bool released = device_.late_completions.release_one(clock);
        const Box<HeldPacket> held = device_.packet_faults.take_due(clock);
        if (!held && !released)
            return;
        if (!held)
            continue;
        const LonePacket &packet = held->packet;
        if (device_.faults.is_cut_off())
            device_.count(RXE_DROP_INJECTED);
        else if (packet.leaves_host)
            held->transmit(device_, lane_);
        else
            Dealer(device_, 1).deal(packet.origin, packet.run, packet.bth);
    }
    device_.faults.set_alarm(0);
}

} // namespace rxe
