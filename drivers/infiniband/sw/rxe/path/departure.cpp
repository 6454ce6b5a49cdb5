// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/departure.hpp>

namespace rxe {

rxe_sent Departing::send(const Adapter &adapter, rxe_batch batch) const
{
    auto transmit = [&](const Envelope &outer) {
        batch.envelope = outer.bytes().data();
        batch.envelope_bytes = outer.outer_bytes();
        return qp ? rxe_host_transmit(qp, &batch) : rxe_host_transmit_unowned(adapter.host, &batch);
    };
    if (!envelope.is_infiniband())
        return transmit(envelope);

    const Fabric &fabric = *adapter.fabric;
    Envelope outer;
    if (!fabric.tunnel(envelope.lrh(), flow, ecn_capable, outer)) {
        rxe_host_buffer_put(batch.buffer);
        return RXE_SENT_NOWHERE;
    }
    outer.stamp(batch.bytes, 0);
    const u32 mtu = fabric.mtu.load();
    batch.link = fabric.link.load();
    batch.fragment_to =
        u16(batch.stride == batch.bytes && kTunnelBytes + batch.bytes > mtu ? mtu : 0);
    // The switch is an ordinary program, which gets no datagram without one.
    batch.checksummed = true;
    return transmit(outer);
}

} // namespace rxe
