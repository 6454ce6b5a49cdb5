// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/qp_context.hpp>
#include <transport/arrival.hpp>

namespace rxe {

// Whether a packet, request or response, is for this QP at all. Counts it if not.
inline bool admit(const QpContext &qp, const Header &header, const Origin &origin)
{
    auto drop = [&qp](rxe_counter reason) {
        qp.adapter.count(reason);
        return false;
    };

    if (!qp.can_receive())
        return drop(RXE_DROP_BAD_STATE);
    if (header.opcode.service() != qp.service)
        return drop(RXE_DROP_BAD_OPCODE);
    // QP1 serves every partition of its port.
    if (qp.is_gsi ? !qp.adapter.partitions.match(header.pkey) : !qp.pkey().admits(header.pkey))
        return drop(RXE_DROP_BAD_PKEY);

    if (qp.service == Service::Ud)
        return header.qkey == qp.qkey() || drop(RXE_DROP_BAD_QKEY);
    return (origin.link == qp.route.link && origin.envelope.answers(qp.route.envelope)) ||
           drop(RXE_DROP_BAD_ADDRESS);
}

} // namespace rxe
