// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/local.hpp>

namespace rxe {

Verdict LocalPath::send_slice(QpContext &sender, const Route &route, const Header &header,
                              u32 packets, Memory &memory) const
{
    const Origin origin = route.as_origin(0, kNoQpn, 0);
    Request request{header, origin, Payload(memory), packets};
    request.sender = &sender;
    if (header.opcode.kind() == Kind::Read)
        request.sink = &memory;
    return deliver(header.destination, request);
}

Verdict LocalPath::deliver(Qpn qpn, Request &request) const
{
    if (adapter_.faults.is_cut_off()) {
        adapter_.count(RXE_DROP_INJECTED, request.packets);
        return {Verdict::kDropped};
    }
    const Header &header = request.header;
    const Verdict verdict = receiver_(adapter_, qpn, request);
    if (verdict.outcome == Verdict::kExecuted) {
        adapter_.count(RXE_SAME_DEVICE_BYTES, request.sink ? header.length : header.payload);
        adapter_.count(RXE_SAME_DEVICE_PKTS, request.packets);
    }
    return verdict;
}

} // namespace rxe
