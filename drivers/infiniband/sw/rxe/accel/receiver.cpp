// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <accel/receiver.hpp>
#include <transport/admission.hpp>

namespace rxe {

bool AccelReceiver::admits(const Origin &origin, u32 packets) const
{
    if (origin.link != link_)
        qp_.adapter.count(RXE_DROP_BAD_ADDRESS, packets);
    return origin.link == link_;
}

void AccelReceiver::take(const Origin &origin, const PacketRun &run)
{
    if (!admits(origin, run.packets()))
        return;
    if (Box<Arrival> arrival = Arrival::make(qp_.adapter, backlog_, origin, run))
        enqueue(kxx::move(arrival), run.bytes);
}

Verdict AccelReceiver::take(Request &request)
{
    if (!admit(qp_, request.header) || !admits(request.origin, 1))
        return {Verdict::kDropped};
    bool unreadable = false;
    Box<Arrival> arrival = Arrival::copy_of(qp_.adapter, backlog_, request, unreadable);
    if (!arrival)
        return {unreadable ? Verdict::kUnreadable : Verdict::kDropped};
    enqueue(kxx::move(arrival), request.header.payload);
    return {Verdict::kExecuted};
}

void AccelReceiver::enqueue(Box<Arrival> arrival, u32 bytes)
{
    inbox_.lock()->arrivals.push_back(kxx::move(arrival));
    if (Scheduler::leaves_datagrams_to_worker(bytes))
        rxe_host_accel_defer(host_, queue_);
    else
        rxe_host_accel_schedule(host_, queue_);
}

u32 AccelReceiver::poll(u32 budget)
{
    u32 done = 0;
    while (done < budget) {
        if (polled_.empty())
            polled_.splice(inbox_.lock()->arrivals);
        if (polled_.empty())
            break;

        Arrival &arrival = *polled_.front();
        const u32 before = arrival.packets_left();
        deliver_front(arrival);
        done += before - arrival.packets_left();
        if (arrival.packets_left() == 0)
            polled_.pop_front();
    }
    // Passing over bad packets can overshoot.
    return kxx::min(done, budget);
}

void AccelReceiver::deliver_front(Arrival &arrival)
{
    Header header;
    if (!arrival.front(header))
        return;

    if (header.payload > RXE_MAX_MTU) {
        qp_.adapter.count(RXE_DROP_BAD_LENGTH);
    } else if (admit(qp_, header)) {
        const Envelope &envelope = arrival.origin().envelope;
        // The stack may decrypt in place, and a group's other members have the same bytes.
        const bool is_ours_alone = !envelope.destination().is_multicast();
        rxe_accel_datagram datagram{
            .buffer = arrival.cursor().buffer(),
            .offset = arrival.cursor().offset(),
            .bytes = header.payload,
            .source_qpn = header.source.value(),
            .source_lid = arrival.origin().source_lid().value(),
            .may_borrow = is_ours_alone && header.payload >= kLeastBorrowed,
        };
        kxx::store(datagram.source, envelope.source());
        kxx::store(datagram.destination, envelope.destination());
        rxe_host_accel_receive(host_, queue_, &datagram);
    }
    arrival.pop();
}

void AccelReceiver::purge()
{
    polled_.splice(inbox_.lock()->arrivals);
    drop_all(polled_, qp_.adapter, RXE_DROP_BAD_STATE);
}

} // namespace rxe
