// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/datagram_sender.hpp>

namespace rxe {

Sender::Outcome DatagramSender::send(Wqe &wqe, Range)
{
    const AddressHandle *ah = qp_.adapter.address_handles.find(wqe.request.ud.ah_number);
    if (!ah || ah->pd != &qp_.pd) {
        queue_.fail(wqe, RXE_WC_LOC_QP_OP_ERR);
        return Outcome::Stopped;
    }
    // The specification has this complete without error, and without a packet.
    if (wqe.length > qp_.adapter.mtu.load()) {
        qp_.adapter.count(RXE_DROP_OVERSIZE_SEND);
        recovery_.skip_to(wqe.end());
        return Outcome::Moved;
    }
    if (!turn_.budget.take(wqe.length))
        return Outcome::Stopped;

    Header header = header_for(wqe);
    describe(header, wqe, {wqe.first, wqe.end()});
    auto open = [&] { return queue_.memory(wqe, 0); };
    if (!ah->route.is_local() || turn_.out.is_watched()) {
        Memory payload = open();
        const Transmitter::Sent sent = turn_.out.send(ah->route, header, Transmitter::as_it_is,
                                                      payload, 1, 1 + queue_.waiting());
        if (sent.packets == 0)
            return sent.fault ? unreachable(wqe, wqe.first, payload.miss()) : Outcome::Stopped;
    }
    if (!turn_.out.is_watched()) {
        const LocalPath::Delivery delivery =
            turn_.local.send_datagram(ah->route, turn_.path.flow(), header, open);
        // Others of a group have it already, and a datagram may be lost but not repeated.
        if (delivery.miss && !ah->route.is_local())
            qp_.adapter.count(RXE_DROP_NO_PAGE);
        else if (!delivery.was_readable)
            return unreachable(wqe, wqe.first, delivery.miss);
    }
    recovery_.skip_to(wqe.end());
    return Outcome::Moved;
}

} // namespace rxe
