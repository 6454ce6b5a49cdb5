// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Paths: an address handle for each GID that packets go to, multicast groups included.
//
// The first packet to a GID starts a query, and waits for it. If that times out, the next waits
// four times as long. A path in use is queried again now and then, in case the peer's MAC or LID
// has changed, and serves meanwhile; an idle one is forgotten. A failure is remembered briefly, so
// that an absent peer costs one query at a time.
//
// Where an administrator answers, a path outlasts its silence, as traffic outlasts a dead SM. And
// a path that is doubted is queried within a second, since nothing else tells of a peer's new LID.
//
// Any process can send to any number of groups, so groups have a table of their own, and
// broadcast has another. A group's path is quickly made: beyond kGroupsKept it is forgotten
// as soon as its packets have left, which leaves room for neighbour discovery. If it has cost the
// SA a join, that is after a second, so the table's size bounds their rate.
#pragma once

#include "subnet.hpp"
#include "table.hpp"

namespace ipoib {

class Paths {
public:
    static constexpr u32 kCapacity = 1024; // for ports, and again for groups
    static constexpr u32 kGroupsKept = kCapacity / 2;
    static constexpr u32 kWaitGrowth = 4;
    static constexpr u32 kLastWaitMs = 2560; // over 3 s in all
    static constexpr u32 kRefreshMs = 30'000;
    static constexpr u32 kFailureMs = 1000;

    Paths(ipoib_priv *priv, const Subnet &subnet, u32 seed);

    // The way to `gid`. If there is none yet, returns null and has consumed the packet.
    ipoib_ah *route(const Gid &gid, sk_buff *packet);

    // The way to whoever has a LID, or null and whether it is being sought.
    ipoib_ah *sender(u16 lid, bool &pending);
    void doubt(const Gid &gid);

    void doubt_all() { doubts_all_ = true; }
    void service(u64 now, bool may_join);
    ipoib_ah *find(const Gid &gid);
    bool empty() const { return ports_.empty() && groups_.empty() && broadcast_.empty(); }
    void clear();

private:
    struct View {
        ipoib_ah *ah;
        bool failed;

        bool pending() const { return !ah && !failed; }
    };

    struct State {
        Query query;
        Query answered; // of a group, whose membership it may be
        Ah ah;
        u64 due;
        u64 settled;
        u32 wait_ms;
        bool failed;
    };

    using PathTable = Table<Gid, View, State>;
    using Path = PathTable::Entry;

    PathTable &table_for(const Gid &gid);
    bool step(Path &path, u64 now);
    bool is_due(Path &path, u64 now);
    void ask(Path &path, u32 wait_ms);
    void settle(Path &path, bool timed_out, u64 now);

    ipoib_priv *const priv_;
    const Subnet &subnet_;
    bool doubts_all_ = false;
    bool may_join_ = false;
    PathTable ports_;
    PathTable groups_;
    PathTable broadcast_;
};

} // namespace ipoib
