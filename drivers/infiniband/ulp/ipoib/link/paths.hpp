// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Paths: an address handle for each GID that packets go to, multicast groups included.
//
// The first packet to a GID starts a query, and waits for it. A path in use is queried again
// now and then, in case the peer's MAC has changed, and serves meanwhile; an idle one is
// forgotten. A failure is remembered briefly, so that an absent peer costs one query at a time.
#pragma once

#include "address.hpp"
#include "handle.hpp"
#include "table.hpp"

namespace ipoib {

class Paths {
public:
    static constexpr u32 capacity = 1024;
    static constexpr u32 refresh_ms = 30'000;
    static constexpr u32 failure_ms = 1000;

    Paths(ipoib_priv *priv, u32 seed) : priv_(priv), table_(priv, "ipoib_paths", capacity, seed) {}

    // The way to `gid`. If there is none yet, returns null and has consumed the packet.
    ipoib_ah *route(const Gid &gid, sk_buff *packet);

    void service(u64 now);
    ipoib_ah *find(const Gid &gid);
    bool empty() const { return table_.empty(); }
    void clear() { table_.clear(); }

private:
    struct View {
        ipoib_ah *ah;
        bool failed;

        bool pending() const { return !ah && !failed; }
    };

    struct State {
        Query query;
        Ah ah;
        u64 due;
        bool failed;
    };

    using Path = Table<Gid, View, State>::Entry;

    bool step(Path &path, u64 now);
    void settle(Path &path, Ah ah, u64 now);

    ipoib_priv *const priv_;
    Table<Gid, View, State> table_;
};

} // namespace ipoib
