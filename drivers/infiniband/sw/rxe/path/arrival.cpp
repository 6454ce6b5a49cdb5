// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/vector_section.hpp>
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
    rxe_host_buffer *buffer = rxe_host_buffer_alloc(bytes);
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
        arrival->checked_ = true;
        arrival->intact_ = 1;
        arrival->traced_ = 1;
    }
    return arrival;
}

Arrival::Arrival(const Adapter &adapter, const Origin &origin, const PacketRun &run,
                 Backlog::Charge charge)
    : adapter_(adapter), origin_(origin), run_(run), charge_(kxx::move(charge)),
      cursor_(run.buffer), count_(run.packets()), first_id_(origin.envelope.id())
{
    rxe_host_buffer_hold(run.buffer);
}

bool Arrival::prepare(Budget &budget)
{
    if (!budget.take(run_.bytes - kxx::min(run_.bytes, next_ * run_.stride), packets_left()))
        return false;
    if (!kxx::exchange(checked_, true)) {
        check_icrcs();
        traced_ = rxe_host_tracing_packets() ? 0 : count_;
    }
    return true;
}

bool Arrival::read_headers(u32 packet, u8 (&headers)[kMaxHeaderBytes])
{
    cursor_.seek(run_.start_of(packet));
    return cursor_.read(headers, kxx::min(packet_bytes(packet), kMaxHeaderBytes));
}

// Whether the ICRC is right for the IP ID `id`. Leaves the packet's BTH in `bth`.
[[gnu::always_inline]] inline bool Arrival::matches(u32 packet, u16 id, Icrc &icrc,
                                                    CrcEngine engine, Bth &bth)
{
    const u32 bytes = packet_bytes(packet);
    u8 spare[kBthBytes];
    cursor_.seek(run_.start_of(packet));
    const u8 *start = cursor_.view(kBthBytes, spare);
    if (!start)
        return false;
    bth = Bth(start);

    u32 crc = icrc.begin(bytes, id, bth);
    for (u32 left = bytes - kBthBytes - kIcrcBytes; left > 0;) {
        const Bytes run = cursor_.next(left);
        if (run.empty())
            return false;
        crc = crc32(engine, crc, run.data(), run.size());
        left -= u32(run.size());
    }
    const u8 *stored = cursor_.view(kIcrcBytes, spare);
    return stored && kxx::load<u32>(stored) == Icrc::finish(crc);
}

// A batch keeps only its first packet's IP ID. The others counted upward if a sender made the
// batch; if GRO did, they may also have been all the same.
void Arrival::check_icrcs()
{
    const VectorSection section(run_.bytes);
    Icrc icrc(origin_.envelope);
    Bth previous;
    for (u32 packet = 0; packet < count_; packet++) {
        const u32 index = run_.index + packet;
        const bool may_differ = origin_.envelope.is_ipv4() && index > 0;
        Bth bth;
        bool intact = false;
        for (u32 tries = 0; !intact && tries <= may_differ; tries++)
            intact =
                matches(packet, u16(first_id_ + (tries ? 0 : index)), icrc, section.engine(), bth);
        if (!intact)
            continue;

        intact_ |= 1ULL << packet;
        const bool follows_intact = packet > 0 && is_intact(packet - 1);
        if (follows_intact && bth == previous.next() && packet_bytes(packet) == packet_bytes(0))
            alike_ |= 1ULL << packet;
        previous = bth;
    }
}

// Returns the reason to drop the packet, or RXE_RCVD_PKTS.
rxe_counter Arrival::decode_front(Header &header)
{
    u8 headers[kMaxHeaderBytes];
    if (!is_intact(next_) || !read_headers(next_, headers))
        return RXE_DROP_BAD_ICRC;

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
        origin_.envelope.stamp(packet_bytes(next_), u16(first_id_ + run_.index + next_));
        return true;
    }
    return false;
}

u32 Arrival::widen(Header &header, u32 most) const
{
    if (header.opcode.has(kFirst | kLast) || traced_ < count_)
        return 1;
    const u64 followers = alike_ >> next_ >> 1;
    const u32 alike_in_a_row = __builtin_ctzll(~followers);
    const u32 packets = kxx::min(most, 1 + alike_in_a_row);
    header.payload *= packets;
    return packets;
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
