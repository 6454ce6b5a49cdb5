// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/adapter.hpp>
#include <path/request.hpp>

namespace rxe {

// The one way from a sender to a QP of the same device. The receiver runs in the sender's context,
// and makes the one copy.
class LocalPath : kxx::Pinned {
public:
    // Gives a request to the QP of that number, if there is one.
    using Receiver = Verdict(Adapter &adapter, Qpn qpn, Request &request);

    LocalPath(Adapter &adapter, Receiver &receiver) : adapter_(adapter), receiver_(receiver) {}

    // `memory` is the slice's source, or a READ's destination.
    Verdict send_slice(QpContext &sender, const Route &route, const Header &header, u32 packets,
                       Memory &memory) const;

    struct Delivery {
        bool was_readable = true;
        Miss miss{}; // if that is why it was not
    };

    // To whichever QPs of this device the route leads to: none, one, or a group's members. open()
    // returns the payload from its start, as a Memory or a Payload.
    template <typename Open>
    Delivery send_datagram(const Route &route, u32 flow, const Header &header, Open open) const;

private:
    Verdict deliver(Qpn qpn, Request &request) const;

    Adapter &adapter_;
    Receiver &receiver_;
};

// A datagram's sender does not wait for its receiver's pages, so such a receiver queues a copy.
template <typename Open>
LocalPath::Delivery LocalPath::send_datagram(const Route &route, u32 flow, const Header &header,
                                             Open open) const
{
    auto deliver_to = [&](Qpn qpn) {
        const Origin origin = route.as_origin(flow, header.source, header.packet_bytes());
        for (bool must_queue = false;; must_queue = true) {
            auto source = open();
            Request request{header, origin, Payload(source)};
            request.must_queue = must_queue;
            const Verdict::Outcome outcome = deliver(qpn, request).outcome;
            if (outcome == Verdict::kUnreadable)
                return Delivery{false, request.payload.miss()};
            if (outcome != Verdict::kAbsent)
                return Delivery();
        }
    };

    if (route.is_local())
        return deliver_to(header.destination);
    if (!route.is_multicast() || header.destination != kMulticastQpn)
        return {};
    const Groups::Members members = adapter_.groups.members(route.destination());
    for (const Qpn member : members.all())
        if (const Delivery delivery = deliver_to(member); !delivery.was_readable)
            return delivery;
    return {};
}

} // namespace rxe
