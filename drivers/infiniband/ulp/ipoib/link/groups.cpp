// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "groups.hpp"

namespace ipoib {

bool Groups::join_broadcast()
{
    return join(broadcast_gid(pkey_));
}

Groups::Missed Groups::follow(kxx::Span<const Address> wanted)
{
    for (u32 index = count_; index-- > 1;) {
        bool keep = false;
        for (const Address &address : wanted)
            keep = keep || names(address, joined_[index]);
        if (!keep)
            leave(index);
    }

    Missed missed{};
    for (const Address &address : wanted) {
        const Gid mgid = in_partition(address.gid, pkey_);
        if (!is_multicast(mgid) || joined(mgid))
            continue;
        if (count_ == IPOIB_MAX_GROUPS)
            missed.no_room++;
        else if (!join(mgid))
            missed.failed++;
    }
    return missed;
}

void Groups::leave_all()
{
    while (count_ > 0)
        leave(count_ - 1);
}

// A bond hands down addresses that were made with another P_Key.
bool Groups::names(const Address &address, const Gid &mgid) const
{
    return in_partition(address.gid, pkey_) == mgid;
}

bool Groups::joined(const Gid &mgid) const
{
    for (u32 index = 0; index < count_; index++)
        if (joined_[index] == mgid)
            return true;
    return false;
}

bool Groups::join(const Gid &mgid)
{
    if (!ipoib_host_join(priv_, &mgid, count_ == 0))
        return false;
    joined_[count_++] = mgid;
    return true;
}

void Groups::leave(u32 index)
{
    ipoib_host_leave(priv_, &joined_[index]);
    joined_[index] = joined_[--count_];
}

} // namespace ipoib
