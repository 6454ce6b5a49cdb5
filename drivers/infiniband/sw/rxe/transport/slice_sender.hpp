// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/sender.hpp>

namespace rxe {

// Sends a connected QP's requests along a local path, where a slice stands for many packets and is
// answered at once, or else not at all.
class SliceSender : public Sender {
public:
    using Sender::Sender;

    Range allowed() const;
    Outcome send(Wqe &wqe, Range allowed);
    void probe();

private:
    bool waits_for_peer();
};

} // namespace rxe
