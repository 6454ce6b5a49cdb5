// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <path/received_batch.hpp>
#include <path/request.hpp>

namespace rxe {

// Takes a UD QP's packets in place of its receive queue, and its wake-ups in place of its runner.
// The QP still has the number, the keys, the state and the groups. Each function is called inside
// the QP's gate, and on many CPUs at once.
struct Bypass {
    // From the wire. Nothing in them has been checked.
    void (*on_packets)(Bypass &self, const Origin &origin, const PacketRun &run);
    // From a QP of the same device.
    Verdict (*on_request)(Bypass &self, Request &request);
    // Some of what was sent in the QP's name has left the host.
    void (*on_drained)(Bypass &self);
};

} // namespace rxe
