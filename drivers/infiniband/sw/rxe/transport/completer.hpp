// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <path/arrival.hpp>
#include <transport/congestion.hpp>
#include <transport/progress.hpp>

namespace rxe {

// Takes an RC QP's responses, and a connected QP's CNPs.
class Completer {
public:
    Completer(QpContext &qp, SendQueue &queue, Progress &progress, Congestion &congestion)
        : qp_(qp), queue_(queue), progress_(progress), recovery_(progress.recovery),
          congestion_(congestion)
    {
    }

    void run(Arrivals &arrivals, Budget &budget, Clock &clock);
    void on_nak(Sequence packet, Syndrome nak, Clock &clock);

private:
    void on_response(const Header &header, Arrival &arrival, Clock &clock);
    void on_answer(Sequence packet, const Header &header, Arrival &arrival, Clock &clock);
    Sequence packet_of(const Header &header) const;
    bool acknowledge_before(Sequence end, Clock &clock);
    u32 place_row(Wqe &wqe, Sequence packet, const Header &header, Arrival &arrival);
    rxe_wc_status place(Wqe &wqe, Sequence packet, const Header &header, Payload payload,
                        Miss &miss);

    QpContext &qp_;
    SendQueue &queue_;
    Progress &progress_;
    Recovery &recovery_;
    Congestion &congestion_;
};

// Writes what an atomic found into the request's memory. `miss` may say why that has failed.
rxe_wc_status place_original(const SendQueue &queue, Wqe &wqe, u64 original, Miss &miss);

} // namespace rxe
