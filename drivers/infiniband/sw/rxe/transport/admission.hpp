// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/qp_context.hpp>
#include <wire/header.hpp>

namespace rxe {

// Whether a packet, request or response, is for this QP at all. Counts it if not.
inline bool admit(const QpContext &qp, const Header &header)
{
    auto drop = [&qp](rxe_counter reason) {
        qp.adapter.count(reason);
        return false;
    };

    if (!qp.can_receive())
        return drop(RXE_DROP_BAD_STATE);
    if (header.opcode.service() != qp.service && !header.opcode.is_cnp())
        return drop(RXE_DROP_BAD_OPCODE);
    if (header.opcode.is_cnp() && qp.service == Service::Ud)
        return drop(RXE_DROP_CNP);
    // QP1 serves every partition of its port, and QP0 comes before partitions.
    if (qp.is_gsi ? !qp.adapter.partitions.match(header.pkey)
                  : !qp.is_smi && !qp.pkey().admits(header.pkey))
        return drop(RXE_DROP_BAD_PKEY);
    return qp.service != Service::Ud || header.qkey == qp.qkey() || drop(RXE_DROP_BAD_QKEY);
}

} // namespace rxe
