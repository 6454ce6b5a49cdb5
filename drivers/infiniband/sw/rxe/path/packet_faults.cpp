// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/packet_faults.hpp>

namespace rxe {
namespace {

// How long a packet waits for another to overtake it.
constexpr u64 kLongestReordering = 10 * kMillisecond;

faults::Operation operation_of_packet(const LonePacket &packet)
{
    const Kind kind = packet.bth.opcode().kind();
    u8 syndrome[1];
    BufferCursor cursor(packet.run.buffer);
    cursor.seek(packet.run.start_of(0) + kBthBytes);
    if (kind == Kind::Acknowledge && cursor.read(syndrome) &&
        Syndrome(syndrome[0]).type() != Syndrome::kAck)
        return faults::kOpNak;
    return faults::operation_of(kind);
}

// Whether it goes to QP0 or QP1, or comes from there.
bool read_mad_header(const LonePacket &packet, mad::Header &header)
{
    constexpr u32 kSourceAt = kBthBytes + 5;
    const Opcode opcode = packet.bth.opcode();
    const u32 start = opcode.header_bytes();
    u8 bytes[kMaxHeaderBytes + sizeof(header)];
    BufferCursor cursor(packet.run.buffer);
    cursor.seek(packet.run.start_of(0));
    if (!opcode.has(kDeth) || packet.run.bytes_of(0) < start + sizeof(header) ||
        !cursor.read(bytes, start + sizeof(header)))
        return false;
    header = kxx::load<mad::Header>(&bytes[start]);
    return packet.bth.destination().value() <= kGsiQpn.value() ||
           kxx::load<kxx::Be24>(&bytes[kSourceAt]).get() <= kGsiQpn.value();
}

// A rule names an InfiniBand peer by the address of its host.
Gid peer_at(const Adapter &adapter, Lid lid)
{
    return address_of(adapter.fabric->host_of(lid));
}

bool have_one_destination(const Envelope &one, const Envelope &other)
{
    return one.destination() == other.destination() &&
           (!one.is_infiniband() || one.lrh().destination() == other.lrh().destination());
}

} // namespace

HeldPacket::~HeldPacket()
{
    if (packet.run.buffer)
        rxe_host_buffer_put(packet.run.buffer);
}

void HeldPacket::transmit(const Adapter &adapter, rxe_lane &lane)
{
    const rxe_batch batch{
        .buffer = kxx::exchange(packet.run.buffer, nullptr),
        .bytes = packet.run.bytes,
        .stride = packet.run.bytes,
        .link = packet.origin.link,
        .lane = &lane,
        .routing = RXE_ROUTE_ONCE,
        .checksummed = rxe_host_batch_limit() > 1,
    };
    const Departing departing{packet.origin.envelope, nullptr, packet.origin.flow()};
    if (departing.send(adapter, batch) != RXE_SENT)
        adapter.count(RXE_SEND_ERR);
}

rxe_sent PacketFaults::send(const QpContext &qp, const Route &route, const Departing &departing,
                            const rxe_batch &batch)
{
    const Envelope &envelope = departing.envelope;
    u8 bth[kBthBytes];
    BufferCursor cursor(batch.buffer);
    cursor.seek(envelope.lead());
    cursor.read(bth);
    LonePacket packet{route.as_origin(departing.flow, qp.qpn, 0),
                      {batch.buffer, 0, 0, batch.bytes, batch.bytes, 0, false, u8(envelope.lead())},
                      Bth(bth),
                      false};
    packet.origin.envelope = envelope;
    const faults::End from{true, qp.qpn,
                           envelope.is_infiniband()
                               ? peer_at(adapter_, envelope.lrh().destination())
                               : route.destination()};

    Fate fate = Fate::Taken;
    if (route.is_local()) {
        fate = loop_back(packet, from);
    } else {
        if (route.is_multicast() && packet.bth.destination() == kMulticastQpn &&
            adapter_.groups.members(route.destination()).count > 0)
            loop_back(packet, {});
        packet.leaves_host = true;
        fate = judge(packet, from, {});
    }

    if (fate != Fate::GoesOn) {
        rxe_host_buffer_put(batch.buffer);
        return fate == Fate::NoRoom ? RXE_SENT_CONGESTED : RXE_SENT;
    }
    const rxe_sent result = departing.send(adapter_, batch);
    let_follow(packet);
    return result;
}

faults::End PacketFaults::receiver_of(const LonePacket &packet) const
{
    const Envelope &envelope = packet.origin.envelope;
    return {true, packet.bth.destination(),
            envelope.is_infiniband() ? peer_at(adapter_, envelope.lrh().source())
                                     : envelope.source()};
}

bool PacketFaults::admits(const LonePacket &packet)
{
    return judge(packet, {}, receiver_of(packet)) == Fate::GoesOn;
}

PacketFaults::Fate PacketFaults::loop_back(const LonePacket &packet, faults::End from)
{
    adapter_.count(RXE_RCVD_PKTS);
    adapter_.count(RXE_RCVD_BYTES, packet.run.bytes + packet.origin.envelope.outer_bytes());
    Fate fate = judge(packet, from, receiver_of(packet));
    if (fate == Fate::GoesOn) {
        fate = hold(packet, {});
        let_follow(packet);
    }
    return fate;
}

PacketFaults::Fate PacketFaults::judge(const LonePacket &packet, faults::End from, faults::End to)
{
    using namespace faults;

    // One that is to overtake another cannot wait as well.
    const u16 reorder = overtaken_by(*line_.lock(), packet) ? kNothing : kReorder;
    mad::Header header{};
    Effect effect{kDrop};
    if (!adapter_.faults.is_cut_off())
        effect = adapter_.faults.meet({
            .subjects = kPacket,
            .actions = u16(kDrop | kDelay | kDuplicate | kCorrupt | reorder),
            .operation = operation_of_packet(packet),
            .from = from,
            .to = to,
            .code = packet.bth.opcode().value(),
            .mad = read_mad_header(packet, header) ? &header : nullptr,
        });

    if (effect.action == kDrop) {
        adapter_.count(RXE_DROP_INJECTED);
        return Fate::Taken;
    }
    if (effect.action == faults::kDuplicate)
        hold(packet, effect);
    return !effect || effect.action == faults::kDuplicate ? Fate::GoesOn : hold(packet, effect);
}

PacketFaults::Fate PacketFaults::hold(const LonePacket &packet, faults::Effect effect)
{
    Box<HeldPacket> held = copy_of(packet, effect.action == faults::kCorrupt);
    auto line = line_.lock();
    if (!held || line->count == RXE_MAX_HELD_PACKETS) {
        adapter_.count(held ? RXE_DROP_BACKLOG : RXE_DROP_NO_MEMORY);
        return Fate::NoRoom;
    }

    line->count++;
    const u64 wait = effect.action == faults::kReorder ? kLongestReordering : effect.duration;
    held->due = wait ? Clock().now() + wait : 0;
    adapter_.faults.set_alarm(held->due);
    if (effect.action == faults::kDelay) {
        HeldPacket *before = line->delayed.back();
        while (before && before->due > held->due)
            before = kxx::List<HeldPacket>::previous(*before);
        line->delayed.insert_after(before, kxx::move(held));
    } else {
        (wait ? line->overtaken : line->ready).push_back(kxx::move(held));
    }
    return Fate::Taken;
}

// The buffer of a received packet may be a whole batch's, and others may be reading it.
Box<HeldPacket> PacketFaults::copy_of(const LonePacket &packet, bool corrupt) const
{
    const u32 bytes = packet.run.bytes;
    LonePacket lone = packet;
    lone.run.buffer = nullptr;
    lone.run.footprint = bytes + kBufferOverhead;
    lone.run.offset = 0;
    Box<HeldPacket> held = kxx::make<HeldPacket>(KXX_ATOMIC, lone).take();
    if (held && bytes <= RXE_MAX_BATCH_BYTES)
        held->packet.run.buffer = rxe_host_buffer_alloc(1, bytes);
    if (!held || !held->packet.run.buffer)
        return {};

    BufferCursor from(packet.run.buffer);
    BufferCursor to(held->packet.run.buffer);
    from.seek(packet.run.offset);
    while (to.offset() < bytes) {
        const Bytes run = from.next(bytes - to.offset());
        if (run.empty())
            return {};
        to.write(run);
    }
    if (corrupt) {
        to.seek(bytes - kIcrcBytes - 1);
        to.next(1)[0] ^= 1;
    }
    return held;
}

HeldPacket *PacketFaults::overtaken_by(Line &line, const LonePacket &packet)
{
    for (HeldPacket &held : line.overtaken) {
        const LonePacket &other = held.packet;
        if (other.leaves_host == packet.leaves_host &&
            other.bth.destination() == packet.bth.destination() &&
            other.bth.opcode().is_response() == packet.bth.opcode().is_response() &&
            have_one_destination(other.origin.envelope, packet.origin.envelope))
            return &held;
    }
    return nullptr;
}

// Reads no more than the packet's headers, as they were parsed: its buffer may be gone.
void PacketFaults::let_follow(const LonePacket &packet)
{
    auto line = line_.lock();
    if (HeldPacket *held = overtaken_by(*line, packet)) {
        line->ready.push_back(line->overtaken.remove(*held));
        adapter_.faults.set_alarm(0);
    }
}

Box<HeldPacket> PacketFaults::take_due(Clock &clock)
{
    auto line = line_.lock();
    kxx::List<HeldPacket> *const lists[] = {&line->delayed, &line->overtaken, &line->ready};
    for (kxx::List<HeldPacket> *list : lists) {
        if (list->empty())
            continue;
        if (list == &line->ready || list->front()->due <= clock.now()) {
            line->count--;
            return list->pop_front();
        }
        adapter_.faults.set_alarm(list->front()->due);
    }
    return {};
}

} // namespace rxe
