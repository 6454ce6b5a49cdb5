// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <runner/device.hpp>

namespace rxe {

// Deals the runs of one batch to their QPs. A QP runs when the batch has no more for it. For RCU
// readers.
class Dealer : kxx::Pinned {
public:
    Dealer(Device &device, u32 batch_packets) : device_(device), packets_(batch_packets) {}
    ~Dealer() { finish(); }

    // `last` is the BTH at the run's end.
    void deal(const Origin &origin, const PacketRun &run, const Bth &last)
    {
        const Qpn qpn = last.destination();
        const Gid destination = origin.envelope.destination();
        if (destination.is_multicast() != (qpn == kMulticastQpn)) {
            device_.count(RXE_DROP_BAD_ADDRESS, run.packets());
        } else if (qpn != kMulticastQpn) {
            give(qpn, origin, run, last);
        } else {
            const Groups::Members members = device_.groups.members(destination);
            if (members.count == 0)
                device_.count(RXE_DROP_NO_GROUP, run.packets());
            for (const Qpn member : members.all())
                give(member, origin, run, last);
        }
    }

private:
    void give(Qpn qpn, const Origin &origin, const PacketRun &run, const Bth &last)
    {
        if (!current_ || current_->context.qpn != qpn) {
            finish();
            current_ = device_.find(qpn);
        }
        last_ = last;
        if (current_)
            current_->on_packets(origin, run, last.opcode().is_response());
        else
            device_.count(RXE_DROP_NO_QP, run.packets());
    }

    void finish()
    {
        if (current_)
            current_->on_batch_end(last_, packets_);
    }

    Device &device_;
    const u32 packets_;
    Pass<QueuePair> current_;
    Bth last_{}; // of those that it has been given
};

} // namespace rxe
