// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "paths.hpp"

namespace ipoib {

Paths::Paths(ipoib_priv *priv, const Subnet &subnet, u32 seed)
    : priv_(priv), subnet_(subnet), ports_(priv, "ipoib_paths", kCapacity, seed),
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

ipoib_ah *Paths::sender(u16 lid, bool &pending)
{
    const auto found = ports_.use(gid_for_lid(lid), nullptr);
    pending = found.exists && found.view.pending();
    return found.view.ah;
}

void Paths::doubt(const Gid &gid)
{
    if (subnet_.habits.has_administrator)
        ports_.doubt(gid);
}

void Paths::service(u64 now, bool may_join)
{
    may_join_ = may_join;
    if (kxx::exchange(doubts_all_, false))
        ports_.sweep([this](Path &path) {
            ports_.doubt(path.key);
            return true;
        });
    broadcast_.sweep([&](Path &path) { return step(path, now); });
    ports_.sweep([&](Path &path) { return step(path, now); });

    u32 kept = 0;
    const u32 least_ms = subnet_.habits.has_administrator ? kFailureMs : 0;
    groups_.sweep([&](Path &path) {
        return step(path, now) &&
               (path.state.query || ++kept <= kGroupsKept || now < path.state.settled + least_ms);
    });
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
        if (!is_due(path, now))
            return true;
        if (state.failed || (now >= state.due && !table_for(path.key).take_used(path)))
            return false;
        if (is_multicast(path.key) && !may_join_) {
            settle(path, true, now);
            return true;
        }
        ask(path, subnet_.habits.first_wait_ms);
    }

    ipoib_query_state progress = IPOIB_QUERY_ENDED;
    while (state.query) {
        progress = ipoib_host_query_state(state.query.get());
        if (progress == IPOIB_QUERY_PENDING)
            return true;
        if (progress == IPOIB_QUERY_ENDED || state.wait_ms == kLastWaitMs)
            break;
        ask(path, kWaitGrowth * state.wait_ms);
    }
    settle(path, progress == IPOIB_QUERY_TIMED_OUT, now);
    return true;
}

bool Paths::is_due(Path &path, u64 now)
{
    const State &state = path.state;
    if (now >= state.due)
        return true;
    if (state.failed || now < state.settled + kFailureMs)
        return false;
    return table_for(path.key).take_doubted(path) ||
           (state.answered && !subnet_.holds(path.key, state.answered));
}

void Paths::ask(Path &path, u32 wait_ms)
{
    path.state.wait_ms = wait_ms;
    path.state.query = subnet_.find(priv_, path.key, wait_ms);
}

void Paths::settle(Path &path, bool timed_out, u64 now)
{
    State &state = path.state;
    Query query = kxx::move(state.query);
    state.settled = now;
    Ah ah(query ? ipoib_host_create_ah(query.get()) : nullptr);
    // The host of a dead SM refuses a query in its place, and ib_sa does not say who has refused.
    const bool may_be_silence = timed_out || (!ah && !is_multicast(path.key));
    if (may_be_silence && state.ah && subnet_.habits.has_administrator) {
        state.due = now < state.due ? state.due : now + kRefreshMs;
        return;
    }

    state.failed = !ah;
    state.due = now + (ah ? kRefreshMs : kFailureMs);
    // The old handle goes only once no new packet can find it.
    table_for(path.key).publish(path, {ah.get(), state.failed});
    state.answered = ah && is_multicast(path.key) ? kxx::move(query) : Query();
    state.ah = kxx::move(ah);
}

} // namespace ipoib
