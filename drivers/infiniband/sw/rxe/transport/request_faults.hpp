// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Injected faults of work requests, and of a peer's requests.
//
// A status is brought about by its cause, so that all else follows as it would. A send request is
// given a key that no peer has, or goes out as the end of a message that has no start, and the
// peer refuses it. Or its packets are withheld, and the retries run out.
#pragma once

#include <objects/object_faults.hpp>
#include <transport/send_queue.hpp>

namespace rxe {

inline bool watches_requests(const QpContext &qp)
{
    return qp.adapter.faults.watches(faults::kRequests | faults::kObjects);
}

// As it is about to begin. This may change the request, or fail the QP.
void meet_send_faults(QpContext &qp, Wqe &wqe);

// These two leave the effect to the responder, which must then look at the QP's state.
// For the first packet of a request:
faults::Effect meet_remote_faults(QpContext &qp, const Header &header, ReceiveQueue *srq);
// For the packet that takes a receive:
faults::Effect meet_receive_faults(QpContext &qp, const Header &header, u64 wr_id);

} // namespace rxe
