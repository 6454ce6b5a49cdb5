// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <wire/icrc.hpp>
#include <wire/mad.hpp>

namespace rxe {

// A MAD as a whole InfiniBand packet, for a sender that has no QP: a trap's, and the switch.
class MadPacket {
public:
    // From `source`, which is QP0 or QP1.
    MadPacket(Lrh lrh, Qpn source, Qpn destination, Pkey pkey, const void *mad)
    {
        Header header;
        header.opcode = Opcode(Service::Ud, Kind::Send, kOnly);
        header.pkey = pkey;
        header.destination = destination;
        header.source = source;
        header.qkey = source == kSmiQpn ? 0 : kGsiQkey;
        header.payload = mad::kBytes;
        if (source == kSmiQpn)
            lrh.use_management_lane();
        lrh.words = u16(sizeof(*this) / sizeof(u32));

        kxx::store(bytes_, lrh);
        encode(header, &bytes_[sizeof(lrh)]);
        __builtin_memcpy(&bytes_[kMadAt], mad, mad::kBytes);
        kxx::store(&bytes_[kIcrcAt], icrc_of(Envelope(lrh, {}), Bytes(bytes_).after(sizeof(lrh))));
    }

    ConstBytes bytes() const { return bytes_; }

    // What the last four bytes of a packet should be. `packet` starts at the BTH.
    static u32 icrc_of(const Envelope &envelope, ConstBytes packet)
    {
        const u32 state = Icrc(envelope).begin(u32(packet.size()), 0, Bth(packet.data()));
        return Icrc::finish(crc32(CrcEngine::Portable, state, &packet[kBthBytes],
                                  packet.size() - kBthBytes - kIcrcBytes));
    }

private:
    static constexpr u32 kMadAt = sizeof(Lrh) + opcodes::header_bytes(kDeth);
    static constexpr u32 kIcrcAt = kMadAt + mad::kBytes;

    u8 bytes_[kIcrcAt + kIcrcBytes] = {};
};

} // namespace rxe
