// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/sender.hpp>

namespace rxe {

// One turn of beginning send requests in order, and of minding their timers. Recovery says which
// packets are due, and a Sender sends them; completing is the completer's and the queue's job.
class Requester : kxx::Pinned {
public:
    explicit Requester(const Sending &turn)
        : qp_(turn.qp), queue_(turn.queue), recovery_(turn.progress.recovery), turn_(turn)
    {
    }

    void run(bool timers_may_expire);

private:
    void send(bool timers_may_expire);
    template <typename Way>
    void send(Way sender, bool timers_may_expire);
    template <typename Way>
    bool step(Way &sender);
    bool withhold(Wqe &wqe, Recovery::Range allowed);
    Recovery::Expired mind_timers();
    bool begin_next();
    // If so, a packet's payload is read whole before the peer learns of it.
    bool is_on_wire() const { return qp_.service != Service::Ud && !turn_.path.route().is_local(); }
    void begin_train(Recovery::Range allowed);
    rxe_wc_status prepare(const Wqe &wqe);

    QpContext &qp_;
    SendQueue &queue_;
    Recovery &recovery_;
    const Sending &turn_;
};

} // namespace rxe
