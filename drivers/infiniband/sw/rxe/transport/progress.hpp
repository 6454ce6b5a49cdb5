// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/recovery.hpp>

namespace rxe {

// A READ is asked for in pieces of this many packets, so that the window paces its response too.
inline constexpr u32 kReadPiece = 256;

// The end of the piece that `packet` is in.
inline Sequence end_of_piece(const Wqe &wqe, Sequence packet)
{
    return kxx::min(wqe.end(), packet + kReadPiece - (packet - wqe.first) % kReadPiece);
}

// How far a QP's sending has got. The requester moves one edge, and the completer the other.
struct Progress {
    Recovery recovery;
    Psn first_psn{};    // of Sequence 0
    u32 unanswered = 0; // requests on the wire that have a response of their own

    Psn psn(Sequence packet) const { return first_psn + packet; }

    // Forgets all that is under way. The next packet will have the PSN `next`.
    void start_over(CongestionWindow &window, Psn next)
    {
        window = {};
        *this = {Recovery(window), next};
    }
};

} // namespace rxe
