// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/groups.hpp>

namespace rxe {

// The count of members, if it is none of them.
u32 Groups::Group::position(Qpn qpn) const
{
    u32 at = 0;
    while (at < members.count && members.qpns[at] != qpn)
        at++;
    return at;
}

kxx::List<Groups::Group> &Groups::State::bucket(const Gid &gid)
{
    constexpr u64 kGoldenRatio = 0x9e3779b97f4a7c15;
    return buckets[gid.fold() * kGoldenRatio >> (64 - kBucketsLog2)];
}

Groups::Group *Groups::State::find(const Gid &gid)
{
    for (Group &group : bucket(gid))
        if (group.gid == gid)
            return &group;
    return nullptr;
}

Result<> Groups::attach(const Gid &gid, Qpn qpn)
{
    Box<Group> spare = KXX_TRY(kxx::make<Group>(KXX_MAY_SLEEP, gid));
    auto state = state_.lock();
    Group *group = state->find(gid);
    if (!group) {
        if (state->count == RXE_MAX_GROUPS)
            return Errno::NoMemory;
        group = spare.get();
        state->bucket(gid).push_back(kxx::move(spare));
        state->count++;
    }

    const u32 at = group->position(qpn);
    if (at == RXE_MAX_GROUP_MEMBERS)
        return Errno::NoMemory;
    if (group->times[at]++ == 0)
        group->members.qpns[group->members.count++] = qpn;
    return {};
}

Result<> Groups::detach(const Gid &gid, Qpn qpn)
{
    auto state = state_.lock();
    Group *group = state->find(gid);
    const u32 at = group ? group->position(qpn) : 0;
    if (!group || at == group->members.count)
        return Errno::Invalid;
    if (--group->times[at] > 0)
        return {};

    const u32 last = --group->members.count;
    group->members.qpns[at] = group->members.qpns[last];
    group->times[at] = kxx::exchange(group->times[last], 0U);
    if (last == 0) {
        state->bucket(gid).remove(*group);
        state->count--;
    }
    return {};
}

Groups::Members Groups::members(const Gid &gid)
{
    auto state = state_.lock();
    const Group *group = state->find(gid);
    return group ? group->members : Members();
}

} // namespace rxe
