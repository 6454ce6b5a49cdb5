// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/transmitter.hpp>

namespace rxe {

bool Transmitter::open(const Route &route, const Header &first, u32 packets, u32 most_bytes)
{
    if (most_bytes < first.packet_bytes())
        return false;
    if (batch_.open(route, first, kxx::min(packets, most_bytes / first.packet_bytes())))
        return true;
    congestion_.on_no_memory(clock_);
    return false;
}

void Transmitter::send_acknowledgement(Header header)
{
    const Route &route = path_.route();
    if (!batch_.fits(route, header) || batch_.stride() != header.packet_bytes()) {
        flush();
        // A NAK may follow an ACK.
        if (!open(route, header, 2, RXE_MAX_BATCH_BYTES))
            return;
    }
    Sent sent;
    Memory nothing;
    batch_.fill(sent, 1, header, as_it_is, nothing);
}

void Transmitter::on_marked(u32 packets)
{
    if (!congestion_.on_marked(packets, clock_))
        return;
    Header header;
    header.opcode = Opcode(kCnpOpcode);
    header.pkey = qp_.pkey();
    header.destination = Qpn(qp_.attr.dest_qpn);
    send_acknowledgement(header);
    flush();
}

void Transmitter::flush()
{
    if (batch_.is_open())
        congestion_.on_batch(batch_.send(), kxx::exchange(had_room_, false), clock_);
}

} // namespace rxe
