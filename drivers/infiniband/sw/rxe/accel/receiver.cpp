// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <accel/receiver.hpp>
#include <transport/admission.hpp>
#include <transport/packet_writer.hpp>

namespace rxe {

void AccelReceiver::take(const Origin &origin, const PacketRun &run)
{
    if (origin.link != link_)
        return qp_.adapter.count(RXE_DROP_BAD_ADDRESS, run.packets());

    Box<Arrival> arrival = Arrival::make(qp_.adapter, backlog_, origin, run);
    if (!arrival)
        return;
    inbox_.lock()->arrivals.push_back(kxx::move(arrival));
    if (run.bytes > kMostInline && !workers_are_crowded())
        rxe_host_accel_defer(host_, queue_);
    else
        rxe_host_accel_schedule(host_, queue_);
}

// The sender's memory cannot wait for the poll, so the request becomes a packet.
Verdict AccelReceiver::take(Request &request)
{
    const Header &header = request.header;
    if (!admit(qp_, header, request.origin))
        return {Verdict::Dropped};

    const u32 bytes = header.packet_bytes();
    rxe_host_buffer *buffer = rxe_host_buffer_alloc(bytes);
    if (!buffer) {
        qp_.adapter.count(RXE_DROP_NO_MEMORY);
        return {Verdict::Dropped};
    }

    BufferCursor cursor(buffer);
    Icrc icrc(request.origin.envelope);
    const bool readable = write_packet(cursor, icrc, request.origin.envelope.id(), header,
                                       request.payload, CrcSection(header.payload).engine());
    request.payload.release();
    if (readable)
        take(request.origin, {buffer, footprint(bytes), 0, bytes, bytes, 0});
    rxe_host_buffer_put(buffer);
    return {readable ? Verdict::Executed : Verdict::Unreadable};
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
        Budget unlimited(~0U);
        arrival.prepare(unlimited);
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
    } else if (admit(qp_, header, arrival.origin())) {
        const Envelope &envelope = arrival.origin().envelope;
        // The stack may decrypt in place, and a group's other members have the same bytes.
        const bool is_ours_alone = !envelope.destination().is_multicast();
        rxe_accel_datagram datagram{
            .buffer = arrival.payload().buffer(),
            .offset = arrival.payload().offset(),
            .bytes = header.payload,
            .source_qpn = header.source.value(),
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
