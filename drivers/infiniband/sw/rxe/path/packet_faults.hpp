// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Injected faults of packets. While a rule watches them, batches hold one packet on the way out,
// and are taken apart on the way in.
//
// Two QPs of this device then exchange real packets too, which never reach the host: they wait
// here, with those that a rule has copied or delayed, until the Injector passes them on. Each meets
// the rules once.
#pragma once

#include <objects/clock.hpp>
#include <objects/qp_context.hpp>
#include <path/departure.hpp>
#include <path/received_batch.hpp>

namespace rxe {

// A run of one.
struct LonePacket {
    Origin origin; // of one that leaves the host: its envelope and link
    PacketRun run;
    Bth bth;
    bool leaves_host;
};

// Owns the packet's buffer.
struct HeldPacket : kxx::ListNode<HeldPacket> {
    explicit HeldPacket(const LonePacket &lone) : packet(lone) {}
    ~HeldPacket();

    // For one that leaves the host. Call in a section, one at a time for each lane.
    void transmit(const Adapter &adapter, rxe_lane &lane);

    LonePacket packet;
    u64 due = 0;
};

// Any context.
class PacketFaults : kxx::Pinned {
public:
    explicit PacketFaults(Adapter &adapter) : adapter_(adapter) {}

    // In place of Departing::send(), for a batch of one packet.
    rxe_sent send(const QpContext &qp, const Route &route, const Departing &departing,
                  const rxe_batch &batch);
    // Whether one from the wire goes on now. Once it has, so may one that waited to be overtaken.
    bool admits(const LonePacket &packet);
    void let_follow(const LonePacket &packet);

    // One that is due. If there is none, it sets the alarm.
    Box<HeldPacket> take_due(Clock &clock);

private:
    enum class Fate : u8 { GoesOn, Taken, NoRoom };

    struct Line {
        kxx::List<HeldPacket> ready;
        kxx::List<HeldPacket> delayed;   // by their times
        kxx::List<HeldPacket> overtaken; // the same; each waits for its QP's next packet
        u32 count = 0;
    };

    faults::End receiver_of(const LonePacket &packet) const;
    Fate judge(const LonePacket &packet, faults::End from, faults::End to);
    Fate loop_back(const LonePacket &packet, faults::End from);
    Fate hold(const LonePacket &packet, faults::Effect effect);
    Box<HeldPacket> copy_of(const LonePacket &packet, bool corrupt) const;
    static HeldPacket *overtaken_by(Line &line, const LonePacket &packet);

    Adapter &adapter_;
    kxx::Guarded<Line> line_{"rxe held packets"};
};

} // namespace rxe
