// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/table.hpp>
#include <types.h>
#include <wire/numbers.hpp>

namespace rxe {

// The port's P_Key table. The default key is always at index 0, and a free slot holds zero.
class Partitions {
public:
    Partitions();

    Pkey at(u32 index) const { return Pkey(index < RXE_MAX_PKEYS ? keys_[index].load() : 0); }
    // The index of a key that admits a packet's.
    Result<u32> match(Pkey pkey) const;

    // Counted. Both return whether the table changed.
    Result<bool> get(Pkey pkey);
    bool put(Pkey pkey);

private:
    struct Users {
        u32 of[RXE_MAX_PKEYS] = {};
    };

    Result<u32> index_of(Pkey pkey) const;

    kxx::Atomic<u16> keys_[RXE_MAX_PKEYS];
    kxx::Guarded<Users> users_{"rxe pkeys"};
};

} // namespace rxe
