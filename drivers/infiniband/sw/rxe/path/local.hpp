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
    Verdict send_slice(const Route &route, const Header &header, u32 packets, Memory &memory) const;

    // To whichever QPs of this device the route leads to: none, one, or a group's members. open()
    // returns the payload from its start, as a Memory or a Payload. False if that was unreadable.
    template <typename Open>
    bool send_datagram(const Route &route, u32 flow, const Header &header, Open open) const;

private:
    Verdict deliver(Qpn qpn, Request &request) const;

    Adapter &adapter_;
    Receiver &receiver_;
};

template <typename Open>
bool LocalPath::send_datagram(const Route &route, u32 flow, const Header &header, Open open) const
{
    auto deliver_to = [&](Qpn qpn) {
        const Origin origin = route.as_origin(flow, header.source, header.packet_bytes());
        auto source = open();
        Request request{header, origin, Payload(source)};
        return deliver(qpn, request).outcome != Verdict::kUnreadable;
    };

    if (route.is_local())
        return deliver_to(header.destination);
    if (!route.is_multicast() || header.destination != kMulticastQpn)
        return true;
    const Groups::Members members = adapter_.groups.members(route.destination());
    bool readable = true;
    for (const Qpn member : members.all())
        readable = readable && deliver_to(member);
    return readable;
}

} // namespace rxe
