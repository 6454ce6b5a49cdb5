// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/arrival.hpp>

namespace rxe {

Box<Arrival> Arrival::make(const Adapter &adapter, Backlog &backlog, const Origin &origin,
                           const PacketRun &run)
{
    Backlog::Charge charge = backlog.charge(run.footprint + sizeof(Arrival));
    if (!charge) {
        adapter.count(RXE_DROP_BACKLOG, run.packets());
        return {};
    }
    Result<Box<Arrival>> arrival =
        kxx::make<Arrival>(KXX_ATOMIC, adapter, origin, run, kxx::move(charge));
    if (!arrival)
        adapter.count(RXE_DROP_NO_MEMORY, run.packets());
    return arrival.take();
}

Box<Arrival> Arrival::copy_of(const Adapter &adapter, Backlog &backlog, Request &request,
                              bool &unreadable)
{
    const Header &header = request.header;
    const u32 bytes = header.packet_bytes();
    rxe_host_buffer *buffer = rxe_host_buffer_alloc(1, bytes);
    if (!buffer) {
        adapter.count(RXE_DROP_NO_MEMORY);
        return {};
    }

    BufferCursor cursor(buffer);
    cursor.write<kMaxHeaderBytes>(header.opcode.header_bytes(),
                                  [&](u8 *at) { encode(header, at); });
    unreadable = copy(cursor, request.payload, header.payload) != Fault::None;
    request.payload.release();

    Box<Arrival> arrival;
    if (!unreadable) {
        u8 trailer[kMaxTrailerBytes] = {};
        cursor.write({trailer, header.padding() + kIcrcBytes});
        arrival = make(adapter, backlog, request.origin,
                       {buffer, bytes + kBufferOverhead, 0, bytes, bytes, 0, false});
    }
    rxe_host_buffer_put(buffer);
    if (arrival) {
        arrival->checked_ = 1;
        arrival->intact_ = 1;
        arrival->traced_ = 1;
    }
    return arrival;
}

Arrival::Arrival(const Adapter &adapter, const Origin &origin, const PacketRun &run,
                 Backlog::Charge charge)
    : adapter_(adapter), origin_(origin), run_(run), charge_(kxx::move(charge)),
      cursor_(run.buffer), count_(run.packets()), ids_{origin.envelope.id()},
      traced_(rxe_host_tracing_packets() ? 0 : count_)
{
    rxe_host_buffer_hold(run.buffer);
}

bool Arrival::fits(Budget &budget) const
{
    return budget.take(run_.bytes - kxx::min(run_.bytes, next_ * run_.stride), packets_left());
}

bool Arrival::read_headers(u32 packet, u8 (&headers)[kMaxHeaderBytes])
{
    cursor_.seek(run_.start_of(packet));
    return cursor_.read(headers, kxx::min(packet_bytes(packet), kMaxHeaderBytes));
}

// Short packets are checked together, which takes the vector unit once. Those behind a middle
// packet are left to place_row().
void Arrival::check_up_to_a_row()
{
    IcrcCheck check(origin_.envelope, run_, cursor_, ids_, next_);
    bool begins_row = false;
    for (checked_ = next_; checked_ < count_ && !begins_row; checked_++) {
        if (Bth bth; check.is_intact(checked_, bth)) {
            intact_ |= 1ULL << checked_;
            begins_row = !bth.opcode().has(kFirst | kLast);
        }
    }
}

// Returns the reason to drop the packet, or RXE_RCVD_PKTS.
rxe_counter Arrival::decode_front(Header &header)
{
    if (checked_ <= next_)
        check_up_to_a_row();
    u8 headers[kMaxHeaderBytes];
    if (!is_intact(next_) || !read_headers(next_, headers))
        return RXE_DROP_BAD_ICRC;

    front_ = Bth(headers);
    switch (decode(headers, packet_bytes(next_), header)) {
    case Flaw::None:
        return RXE_RCVD_PKTS;
    case Flaw::Length:
        return RXE_DROP_BAD_LENGTH;
    case Flaw::Opcode:
        return RXE_DROP_BAD_OPCODE;
    default:
        return RXE_DROP_BAD_HEADER;
    }
}

bool Arrival::front(Header &header)
{
    for (; next_ < count_; pop()) {
        const rxe_counter outcome = decode_front(header);
        if (outcome != RXE_RCVD_PKTS) {
            adapter_.count(outcome);
            continue;
        }
        if (traced_ <= next_) {
            traced_ = next_ + 1;
            rxe_host_trace_packet(adapter_.host, false, header.opcode.value(),
                                  header.destination.value(), header.psn.value(), header.payload);
        }
        cursor_.seek(run_.start_of(next_) + header.opcode.header_bytes());
        origin_.envelope.stamp(packet_bytes(next_), u16(ids_.first + run_.index + next_));
        return true;
    }
    return false;
}

u32 Arrival::place_row(const Header &front, u32 most, Memory &to)
{
    if (front.opcode.has(kFirst | kLast) || most < 2 || packets_left() < 2 || traced_ < count_)
        return 0;
    BufferCursor cursor = cursor_;
    const u32 placed =
        IcrcCheck(origin_.envelope, run_, cursor, ids_, next_).place_row(next_, front_, most, to);
    to.release();
    return placed;
}

u32 Arrival::receives_needed()
{
    u32 receives = 0;
    u8 headers[kMaxHeaderBytes];
    for (u32 packet = next_; packet < count_ && read_headers(packet, headers); packet++) {
        const Opcode opcode(headers[0]);
        receives += opcode.has(kImmDt) || (opcode.kind() == Kind::Send && opcode.has(kLast));
    }
    return receives;
}

void drop_all(Arrivals &arrivals, const Adapter &adapter, rxe_counter reason)
{
    while (const Box<Arrival> arrival = arrivals.pop_front())
        adapter.count(reason, arrival->packets_left());
}

} // namespace rxe
