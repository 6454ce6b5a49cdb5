// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// accel/core.h: an IPoIB interface's queues, in place of those of its UD QP.
//
// Senders vary the UDP source port by flow, and it chooses the receive queue: flows spread, and
// each stays in order. All transmit queues share one allowance of bytes in the host's qdiscs and
// NICs: each stops when it finds that used up, and all wake at half.
#include <accel/receiver.hpp>
#include <accel/sender.hpp>

namespace rxe {

class AccelInterface : public Bypass {
public:
    AccelInterface(QueuePair &qp, rxe_host_accel *host, u64 link, u32 most_queued)
        : Bypass{on_packets, on_request, on_drained}, qp_(qp), host_(host), link_(link),
          most_queued_(most_queued), backlog_(qp.device.backlog)
    {
    }

    Result<> make_queues(u32 count)
    {
        queues_ = KXX_TRY(kxx::Array<Queue *>::make(count, KXX_MAY_SLEEP));
        for (u32 index = 0; index < count; index++) {
            owned_.push_back(KXX_TRY(kxx::make<Queue>(KXX_MAY_SLEEP, *this, index)));
            queues_[index] = owned_.back();
        }
        return {};
    }

    AccelReceiver &receiver(u32 queue) { return queues_[queue]->receiver; }

    rxe_accel_sent send(u32 queue, const Route &route, const rxe_accel_packet &packet)
    {
        const rxe_accel_sent sent = queues_[queue]->sender.send(route, packet);
        if (Pause::is_due(qp_.context, most_queued_)) {
            rxe_host_accel_stop(host_, queue);
            pause_.begin(qp_.context);
            wake_if_drained();
        }
        return sent;
    }

private:
    struct Queue : kxx::ListNode<Queue> {
        Queue(AccelInterface &owner, u32 index)
            : receiver(owner.qp_.context, owner.backlog_, owner.host_, owner.link_, index),
              sender(owner.qp_, owner.host_, index)
        {
        }

        AccelReceiver receiver;
        AccelSender sender;
    };

    static AccelReceiver &receiver_for(Bypass &bypass, const Origin &origin)
    {
        auto &self = static_cast<AccelInterface &>(bypass);
        return self.receiver(origin.flow() % self.queues_.size());
    }

    static void on_packets(Bypass &self, const Origin &origin, const PacketRun &run)
    {
        receiver_for(self, origin).take(origin, run);
    }

    static Verdict on_request(Bypass &self, Request &request)
    {
        return receiver_for(self, request.origin).take(request);
    }

    static void on_drained(Bypass &self) { static_cast<AccelInterface &>(self).wake_if_drained(); }

    void wake_if_drained()
    {
        if (pause_.try_end(qp_.context, most_queued_))
            rxe_host_accel_wake(host_);
    }

    QueuePair &qp_;
    rxe_host_accel *const host_;
    const u64 link_;
    const u32 most_queued_;
    Pause pause_;
    Backlog backlog_;
    kxx::List<Queue> owned_;
    kxx::Array<Queue *> queues_;
};

} // namespace rxe

struct rxe_core_accel : rxe::AccelInterface {
    using AccelInterface::AccelInterface;
};

int rxe_core_accel_create(rxe_core_qp *qp, rxe_host_accel *host, u64 link, u32 queues,
                          u32 most_queued, rxe_core_accel **accel)
{
    auto &pair = *reinterpret_cast<rxe::QueuePair *>(qp);
    auto made = kxx::make<rxe_core_accel>(KXX_MAY_SLEEP, pair, host, link, most_queued);
    if (!made)
        return kxx::to_errno(made);
    kxx::Box<rxe_core_accel> interface = made.take();
    if (const int error = kxx::to_errno(interface->make_queues(queues)))
        return error;

    *accel = interface.release();
    pair.bypass.store(*accel);
    return 0;
}

void rxe_core_accel_destroy(rxe_core_accel *accel)
{
    kxx::destroy(accel);
}

void rxe_core_accel_send(rxe_core_accel *accel, u32 queue, rxe_core_ah *ah,
                         const rxe_accel_packet *packet, rxe_accel_sent *sent)
{
    *sent = accel->send(queue, reinterpret_cast<rxe::AddressHandle *>(ah)->route, *packet);
}

u32 rxe_core_accel_poll(rxe_core_accel *accel, u32 queue, u32 budget)
{
    return accel->receiver(queue).poll(budget);
}

void rxe_core_accel_purge(rxe_core_accel *accel, u32 queue)
{
    accel->receiver(queue).purge();
}
