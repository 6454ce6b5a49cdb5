// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "groups.hpp"

namespace ipoib {

// A group that has failed counts as failed until it is joined, so that its state does not flicker.
template <typename Ask>
Membership::State Groups::advance(Group &group, Terms &terms, u64 now, Ask ask)
{
    using enum Membership::State;
    if (group.is_joined && subnet_.state_of(group.membership, config_, terms) != Joined) {
        group.membership = {};
        group.is_joined = group.has_asked = false;
    }
    if (!group.has_asked && now < group.retry_at)
        return Failed;
    if (!kxx::exchange(group.has_asked, true))
        group.membership = ask();

    const Membership::State state = subnet_.state_of(group.membership, config_, terms);
    if (state == Joined) {
        group.is_joined = true;
        group.lid = terms.lid;
        group.failures = 0;
    } else if (state == Failed) {
        group.membership = {};
        group.is_joined = group.has_asked = false;
        group.retry_at = now + (kFirstRetryMs << kxx::min<u32>(group.failures, kMostDoublings));
        group.failures += group.failures <= kMostDoublings;
    }
    return group.failures ? Failed : state;
}

Membership::State Groups::join_broadcast(const Gid &source, u64 now)
{
    if (count_ == 0)
        groups_[count_++].mgid = broadcast_gid(config_.pkey);
    Group &group = groups_[0];
    Terms heard{};
    const Membership::State state = advance(group, heard, now, [&] {
        was_rejoined_ |= group.is_attached;
        return subnet_.join_broadcast(priv_, source, group.mgid);
    });
    if (state == Membership::State::Joined)
        terms_ = heard;
    return state;
}

bool Groups::has_terms() const
{
    Terms terms;
    return groups_[0].is_joined &&
           subnet_.state_of(groups_[0].membership, config_, terms) == Membership::State::Joined;
}

Groups::Missed Groups::follow(const ipoib_facts &facts)
{
    // A bond hands down addresses that were made with another P_Key.
    const kxx::Span wanted(facts.groups, facts.group_count);
    for (u32 index = count_; index-- > 1;) {
        bool keep = false;
        for (const Address &address : wanted)
            keep = keep || in_partition(address.gid, config_.pkey) == groups_[index].mgid;
        if (!keep)
            leave(index);
    }

    Missed missed{};
    for (const Address &address : wanted) {
        const Gid mgid = in_partition(address.gid, config_.pkey);
        if (!is_multicast(mgid) || has(mgid) || (facts.umcast && subnet_.has_member(priv_, mgid)))
            continue;
        if (count_ == IPOIB_MAX_GROUPS)
            missed.no_room++;
        else
            groups_[count_++].mgid = mgid;
    }

    if (!has_terms())
        return missed;
    missed.failed = !attach_broadcast();
    for (Group &group : kxx::Span(groups_, count_).after(1)) {
        Terms terms;
        const Membership::State state =
            advance(group, terms, facts.now_ms, [&] { return subnet_.join(priv_, group.mgid); });
        missed.failed += state == Membership::State::Failed || !attach(group);
    }
    return missed;
}

// False only if the QP could not be attached.
bool Groups::attach(Group &group)
{
    if (!group.is_joined || (group.is_attached && group.attached_lid == group.lid))
        return true;
    detach(group);
    group.attached_lid = group.lid;
    group.is_attached = ipoib_host_attach(priv_, &group.mgid, group.lid, &group == groups_);
    return group.is_attached;
}

void Groups::detach(Group &group)
{
    if (kxx::exchange(group.is_attached, false))
        ipoib_host_detach(priv_, &group.mgid, group.attached_lid);
}

void Groups::detach_all()
{
    while (count_ > 1)
        leave(count_ - 1);
    detach(groups_[0]);
}

void Groups::leave_all()
{
    while (count_ > 0)
        leave(count_ - 1);
}

void Groups::leave(u32 index)
{
    detach(groups_[index]);
    Group last = kxx::exchange(groups_[--count_], Group{});
    if (index < count_)
        groups_[index] = kxx::move(last);
}

bool Groups::has(const Gid &mgid) const
{
    for (const Group &group : kxx::Span(groups_, count_))
        if (group.mgid == mgid)
            return true;
    return false;
}

} // namespace ipoib
