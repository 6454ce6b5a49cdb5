// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/sender.hpp>

namespace rxe {

// Sends a connected QP's requests as packets, whose answers come later.
class PacketSender : public Sender {
public:
    using Sender::Sender;

    Outcome send(Wqe &wqe, Range allowed);
    void probe();
    void end_turn();

private:
    using Ack = Recovery::Ack;

    Outcome ask(Wqe &wqe, Sequence from);
    Miss room_missing(Wqe &wqe, Range piece) const;
    bool send_train(Range allowed);
    Outcome send_payload(Wqe &wqe, Range allowed);
    bool is_ready(Sequence packet);
    bool probe(Sequence packet);
    void ask_for_ack();
    Transmitter::Sent send_packets(Wqe &wqe, Range range, u32 expected);
    Transmitter::Sent send_packets(Wqe &wqe, Range range, Memory &payload, u32 expected, Ack ack);
    void mark_sent(Range range, u32 packets, Ack ack = Ack::Asked);

    bool has_asked_ = false; // in this turn
};

} // namespace rxe
