// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The multicast groups that an interface receives. Sending to a group needs no membership.
#pragma once

#include "address.hpp"
#include "host.h"

#include <kxx/span.hpp>

namespace ipoib {

class Groups : kxx::Pinned {
public:
    struct Missed {
        u32 failed;  // joins that are worth another try
        u32 no_room; // beyond IPOIB_MAX_GROUPS
    };

    Groups(ipoib_priv *priv, u16 pkey) : priv_(priv), pkey_(pkey) {}

    // Comes before any other join. The link cannot run without this group.
    bool join_broadcast();

    // Leaves and joins until the groups, besides broadcast, are those of `wanted`.
    Missed follow(kxx::Span<const Address> wanted);

    void leave_all();

private:
    bool names(const Address &address, const Gid &mgid) const;
    bool joined(const Gid &mgid) const;
    bool join(const Gid &mgid);
    void leave(u32 index);

    ipoib_priv *const priv_;
    const u16 pkey_;
    u32 count_ = 0;
    Gid joined_[IPOIB_MAX_GROUPS]{}; // broadcast is the first
};

} // namespace ipoib
