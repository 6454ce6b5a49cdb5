// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "paths.hpp"

namespace ipoib {

Paths::Paths(ipoib_priv *priv, u32 seed)
    : priv_(priv), ports_(priv, "ipoib_paths", kCapacity, seed),
      groups_(priv, "ipoib_paths", kCapacity, seed), broadcast_(priv, "ipoib_paths", 1, seed)
{
}

Paths::PathTable &Paths::table_for(const Gid &gid)
{
    if (!is_multicast(gid))
        return ports_;
    return is_broadcast(gid) ? broadcast_ : groups_;
}

ipoib_ah *Paths::route(const Gid &gid, sk_buff *packet)
{
    const auto found = table_for(gid).use(gid, packet);
    if (!found.view.ah && !found.kept)
        ipoib_host_drop(priv_, packet,
                        found.view.failed ? IPOIB_DROP_UNREACHABLE : IPOIB_DROP_NO_ROOM);
    return found.view.ah;
}

void Paths::service(u64 now)
{
    broadcast_.sweep([&](Path &path) { return step(path, now); });
    ports_.sweep([&](Path &path) { return step(path, now); });

    u32 kept = 0;
    groups_.sweep(
        [&](Path &path) { return step(path, now) && (path.state.query || ++kept <= kGroupsKept); });
}

void Paths::clear()
{
    broadcast_.clear();
    ports_.clear();
    groups_.clear();
}

ipoib_ah *Paths::find(const Gid &gid)
{
    Path *path = ports_.find(gid);
    return path ? path->state.ah.get() : nullptr;
}

bool Paths::step(Path &path, u64 now)
{
    State &state = path.state;

    if (!state.query) {
        if (now < state.due)
            return true;
        if (state.failed || !table_for(path.key).take_used(path))
            return false;
        ask(path, kFirstWaitMs);
    }

    while (state.query) {
        const ipoib_query_state progress = ipoib_host_query_state(state.query.get());
        if (progress == IPOIB_QUERY_PENDING)
            return true;
        if (progress == IPOIB_QUERY_ENDED || state.wait_ms == kLastWaitMs)
            break;
        ask(path, kWaitGrowth * state.wait_ms);
    }
    settle(path, Ah(state.query ? ipoib_host_create_ah(state.query.get()) : nullptr), now);
    return true;
}

void Paths::ask(Path &path, u32 wait_ms)
{
    path.state.wait_ms = wait_ms;
    path.state.query.reset(ipoib_host_query(priv_, &path.key, wait_ms));
}

void Paths::settle(Path &path, Ah ah, u64 now)
{
    State &state = path.state;

    state.query.reset();
    state.failed = !ah;
    state.due = now + (ah ? kRefreshMs : kFailureMs);
    // The old handle goes only once no new packet can find it.
    table_for(path.key).publish(path, {ah.get(), state.failed});
    state.ah = kxx::move(ah);
}

} // namespace ipoib
