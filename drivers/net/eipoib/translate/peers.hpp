// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The MACs of IPoIB interfaces: 02, the QPN, and a slid, which is 16 bits that stand for the GID.
//
// A slid is a hash of the GID unless another port has taken that value. So hosts mostly agree on
// a peer's MAC, and a station that moves between them can keep its neighbour table. Stations may
// hold a MAC for long, so a port is forgotten only to make room, and only after an hour unused.
#pragma once

#include "address.hpp"

#include <kxx/lock.hpp>
#include <kxx/result.hpp>

namespace eipoib {

class Peers {
public:
    static constexpr u32 kBuckets = 512;
    static constexpr u32 kWays = 8;
    static constexpr u32 kProtectedSeconds = 3600;

    static Mac mac_of(u32 qpn, u16 slid);
    static bool could_be_a_peer(const Mac &mac);

    kxx::Result<u16> slid_of(const Gid &gid, u32 now);
    // Also notes the address's flags, for which a MAC has no room.
    kxx::Result<Mac> learn(const Address &address, u32 now);
    bool knows(const Gid &gid);
    [[nodiscard]] bool resolve(const Mac &mac, u32 now, Address &address);

private:
    struct Port {
        Gid gid;
        u32 used_at;
        u16 slid;
        u8 flags;
        bool taken;
    };

    struct Table {
        Port *enter(const Gid &gid, u32 now);
        Port *find(u16 slid);

        Port ports[kBuckets][kWays]{};
    };

    kxx::Guarded<Table> table_{"eipoib_peers"};
};

} // namespace eipoib
