// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/memory.hpp>
#include <path/received_batch.hpp>
#include <wire/icrc.hpp>

namespace rxe {

// Checks the ICRCs of a run's packets. It has the vector unit for as long as it lasts.
//
// A batch keeps only its first packet's IP ID. The others counted upward if a sender made the
// batch; if GRO did, they may also have been all the same.
class IcrcCheck : kxx::Pinned {
public:
    struct Ids {
        u16 first;            // of the batch
        bool count_up = true; // as far as is known
    };

    // It is for packets from `first` on.
    IcrcCheck(const Envelope &envelope, const PacketRun &run, BufferCursor &cursor, Ids &ids,
              u32 first)
        : run_(run), cursor_(cursor), ids_(ids), has_ids_(envelope.is_ipv4()), icrc_(envelope),
          section_(run.bytes - first * run.stride)
    {
    }

    // Leaves the packet's BTH in `bth`.
    bool is_intact(u32 packet, Bth &bth);

    // Copies the payload of `first`, which is an intact middle packet with that BTH, and those of
    // up to `most` - 1 behind it that are intact and differ only in their PSNs. Each is checked
    // while the one before it is copied. Returns how many were copied whole.
    u32 place_row(u32 first, Bth bth, u32 most, Memory &to);

private:
    u16 id_of(u32 packet) const
    {
        return u16(ids_.first + (ids_.count_up ? run_.index + packet : 0));
    }

    bool matches(u32 packet, Bth &bth);
    const u8 *in_one_piece(u32 packet);
    bool place_alone(u32 packet, Memory &to);
    bool extend_row(const u8 *&intact, u32 &packet, u32 end, Memory &to);

    const PacketRun &run_;
    BufferCursor &cursor_;
    Ids &ids_;
    const bool has_ids_;
    Icrc icrc_;
    const VectorSection section_;
};

} // namespace rxe
