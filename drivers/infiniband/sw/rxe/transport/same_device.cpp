// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/device.hpp>
#include <transport/same_device.hpp>

namespace rxe {
namespace {

Verdict read_from(QueuePair &peer, const Header &header, Memory &to)
{
    const Sge range{header.address, header.length, header.key.value()};
    Memory from(peer.context.adapter.keys, peer.context.claim(RXE_ACCESS_REMOTE_READ), {&range, 1},
                0);
    const Fault fault = copy(to, from, header.length);
    from.release();
    to.release();
    if (fault == Fault::Source)
        return {Verdict::Refused, peer.responder.abort_read()};
    return {fault == Fault::None ? Verdict::Executed : Verdict::Unreadable};
}

Verdict deliver(Device &device, Qpn qpn, Request &request, Memory &memory)
{
    const Pass<QueuePair> peer = device.find(qpn);
    if (!peer) {
        device.count(RXE_DROP_NO_QP);
        return {Verdict::Dropped};
    }

    if (Bypass *bypass = peer->bypass.load())
        return bypass->on_request(*bypass, request);

    const Header &header = request.header;
    const bool read = header.opcode.kind() == Kind::Read;
    const kxx::Locked locked(peer->responder);
    Verdict verdict = peer->responder.receive(request);
    if (verdict.outcome == Verdict::Executed && read)
        verdict = read_from(*peer, header, memory);
    if (verdict.outcome == Verdict::Executed) {
        device.count(RXE_SAME_DEVICE_BYTES, read ? header.length : header.payload);
        device.count(RXE_SAME_DEVICE_PKTS,
                     read ? packets_for(header.length, peer->context.attr.mtu) : request.packets);
    }
    return verdict;
}

} // namespace

Verdict deliver_slice(Device &device, const Route &route, const Header &header, u32 packets,
                      Memory &memory)
{
    const Origin origin{route.envelope, route.link, route.vlan};
    Request request{header, origin, Payload(memory), packets};
    return deliver(device, header.destination, request, memory);
}

bool deliver_datagram(Device &device, const Route &route, const Header &header,
                      const SendQueue &queue, Work &work)
{
    Origin origin{route.envelope, route.link, route.vlan};
    origin.envelope.stamp(header.packet_bytes(), 0);
    auto deliver_to = [&](Qpn qpn) {
        Memory memory = queue.memory(work, 0);
        Request request{header, origin, Payload(memory)};
        return deliver(device, qpn, request, memory).outcome != Verdict::Unreadable;
    };

    const Gid destination = route.envelope.destination();
    if (!destination.is_multicast())
        return deliver_to(header.destination);
    if (header.destination != kMulticastQpn)
        return true;
    const Groups::Members members = device.groups.members(destination);
    bool readable = true;
    for (const Qpn member : members.all())
        readable = readable && deliver_to(member);
    return readable;
}

} // namespace rxe
