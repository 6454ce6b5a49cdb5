// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/table.hpp>
#include <types.h>
#include <wire/numbers.hpp>

namespace rxe {

// The port's P_Key table, in which a free slot holds zero. It begins with the default key at index
// 0. On RoCE that stays, and interfaces get() and put() others. On InfiniBand the SM set()s all.
class Partitions {
public:
    Partitions();

    Pkey at(u32 index) const { return Pkey(index < RXE_MAX_PKEYS ? keys_[index].load() : 0); }
    // The index of a key that admits a packet's: a full member's, if there is one.
    Result<u32> match(Pkey pkey) const;

    // Counted. Both return whether the table changed.
    Result<bool> get(Pkey pkey);
    bool put(Pkey pkey);
    bool set(u32 index, Pkey pkey) { return keys_[index].exchange(pkey.value()) != pkey.value(); }

private:
    struct Users {
        u32 of[RXE_MAX_PKEYS] = {};
    };

    Result<u32> index_of(Pkey pkey) const;

    kxx::Atomic<u16> keys_[RXE_MAX_PKEYS];
    kxx::Guarded<Users> users_{"rxe pkeys"};
};

} // namespace rxe
