// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/sender.hpp>

namespace rxe {

// Sends a UD QP's requests, each along the route of its own address handle.
class DatagramSender : public Sender {
public:
    using Sender::Sender;

    Outcome send(Wqe &wqe, Range allowed);
    static void probe() {} // no answer is awaited
};

} // namespace rxe
