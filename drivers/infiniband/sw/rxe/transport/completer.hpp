// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/arrival.hpp>
#include <transport/payload.hpp>
#include <transport/recovery.hpp>

namespace rxe {

// A READ is asked for in pieces of this many packets, so that the window paces its response too.
inline constexpr u32 kReadPiece = 256;

// The end of the piece that `packet` is in.
inline Sequence end_of_piece(const Work &work, Sequence packet)
{
    return kxx::min(work.end(), packet + kReadPiece - (packet - work.first) % kReadPiece);
}

// How far a QP's sending has got. The requester moves one edge, and the completer the other.
struct Progress {
    Recovery recovery{};
    Psn first_psn;      // of Sequence 0
    u32 unanswered = 0; // requests on the wire that have a response of their own

    Psn psn(Sequence packet) const { return first_psn + packet; }
};

// Takes an RC QP's responses, from the wire or from a responder on the same device.
class Completer {
public:
    Completer(QpContext &qp, SendQueue &queue, Progress &progress)
        : qp_(qp), queue_(queue), progress_(progress), recovery_(progress.recovery)
    {
    }

    void run(Arrivals &arrivals, Budget &budget, Clock &clock);
    void on_nak(Sequence packet, Syndrome nak, Clock &clock);

private:
    void on_response(Header &header, Arrival &arrival, Clock &clock);
    bool acknowledge_before(Sequence end, Clock &clock);
    rxe_wc_status place(Work &work, Sequence packet, u32 packets, const Header &header,
                        Payload &payload);

    QpContext &qp_;
    SendQueue &queue_;
    Progress &progress_;
    Recovery &recovery_;
};

// Writes what an atomic found into the request's memory.
rxe_wc_status place_original(const SendQueue &queue, Work &work, u64 original);

} // namespace rxe
