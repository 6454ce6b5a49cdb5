// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <wire/icrc.hpp>
#include <wire/mad.hpp>

namespace rxe {

// A MAD as a whole InfiniBand packet, for a sender that has no QP: a trap's, and the switch.
class MadPacket {
public:
    // From QP1.
    MadPacket(const Lrh &lrh, Qpn destination, Pkey pkey, const void *mad)
        : MadPacket(lrh,
                    {.pkey = pkey, .destination = destination, .qkey = kGsiQkey, .source = kGsiQpn},
                    mad)
    {
    }

    // Between QP0s.
    MadPacket(const Lrh &lrh, u32 qkey, const void *smp)
        : MadPacket(lrh,
                    {.pkey = Pkey(0xffff), .destination = kSmiQpn, .qkey = qkey, .source = kSmiQpn},
                    smp)
    {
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
    MadPacket(Lrh lrh, Header header, const void *mad)
    {
        header.opcode = Opcode(Service::Ud, Kind::Send, kOnly);
        header.payload = mad::kBytes;
        if (header.source == kSmiQpn)
            lrh.use_management_lane();
        lrh.words = u16(sizeof(*this) / sizeof(u32));

        kxx::store(bytes_, lrh);
        encode(header, &bytes_[sizeof(lrh)]);
        __builtin_memcpy(&bytes_[kMadAt], mad, mad::kBytes);
        kxx::store(&bytes_[kIcrcAt], icrc_of(Envelope(lrh, {}), Bytes(bytes_).after(sizeof(lrh))));
    }

    static constexpr u32 kMadAt = sizeof(Lrh) + opcodes::header_bytes(kDeth);
    static constexpr u32 kIcrcAt = kMadAt + mad::kBytes;

    u8 bytes_[kIcrcAt + kIcrcBytes] = {};
};

} // namespace rxe
