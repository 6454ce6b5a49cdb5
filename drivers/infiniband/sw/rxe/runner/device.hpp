// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <path/packet_faults.hpp>
#include <path/tunnel_batch.hpp>
#include <runner/injector.hpp>
#include <runner/queue_pair.hpp>

namespace rxe {

// An adapter with its QPs.
class Device : public Adapter {
public:
    // QPNs start at random, so that they differ from the last boot's and from other devices'.
    explicit Device(rxe_host_device *device)
        : Adapter(device, packet_faults_), local(*this, receive_locally)
    {
        qps_.start_at(rxe_host_random());
    }

    // Numbers the QP, and lets packets and runners in.
    Result<> add(QueuePair &qp);
    // Returns when nobody is inside the QP.
    void remove(QueuePair &qp);

    // Calls visit(qp) inside each one's gate. May sleep.
    template <typename Visit>
    void for_each_qp(Visit visit) const;

    // The rest is for RCU readers.
    Pass<QueuePair> find(Qpn qpn) const
    {
        const u32 number = qpn.value();
        return Pass<QueuePair>(number <= kGsiQpn.value() ? special_[number].load()
                                                         : qps_.find(number));
    }

    u32 score(const rxe_batch &batch, bool on_arrival_link, bool visible) const;

    // Deals a batch out to its QPs.
    void receive(ReceivedBatch &batch);
    void receive(TunnelBatch &batch);

    const LocalPath local;
    Injector injector{*this};
    kxx::Atomic<u32> backlog; // what the QPs' backlogs share

private:
    static constexpr u32 kFirstQpn = 16;

    template <typename Received>
    void deal(Received &batch);
    static Verdict receive_locally(Adapter &adapter, Qpn qpn, Request &request);

    Table<QueuePair, kFirstQpn, RXE_MAX_QP> qps_;
    kxx::Atomic<QueuePair *> special_[2]; // QP0 and QP1
    PacketFaults packet_faults_{*this};
};

template <typename Visit>
void Device::for_each_qp(Visit visit) const
{
    for (u32 number = 0; number < kFirstQpn + RXE_MAX_QP;
         number = number == 0 ? 1 : qps_.skip_unused(number + 1)) {
        const RunSection section;
        if (const Pass<QueuePair> qp = find(Qpn(number)))
            visit(*qp);
    }
}

} // namespace rxe
