// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The multicast groups that an interface receives. The broadcast group comes first: the link has
// its terms from that, and cannot start without it.
//
// A group is joined, and then the QP is attached to it. If the subnet forgets the membership, as
// when another SM takes over, the QP stays attached while the group is joined again, since the
// switches go on forwarding. After a failure it waits, twice as long each time.
#pragma once

#include "subnet.hpp"

#include <kxx/span.hpp>

namespace ipoib {

class Groups : kxx::Pinned {
public:
    static constexpr u32 kFirstRetryMs = 1000;
    static constexpr u32 kMostDoublings = 4;

    struct Missed {
        u32 failed;  // that are worth another try
        u32 no_room; // beyond IPOIB_MAX_GROUPS
    };

    Groups(ipoib_priv *priv, const ipoib_config &config, const Subnet &subnet)
        : priv_(priv), config_(config), subnet_(subnet)
    {
    }

    Membership::State join_broadcast(const Gid &source, u64 now);
    // The broadcast group's, as last heard; zeros before that.
    const Terms &terms() const { return terms_; }
    // Whether those hold now. A group that was made on others would be closed to the link's peers.
    bool has_terms() const;
    // Whether it has had to be joined again, since the last call.
    bool take_rejoined() { return kxx::exchange(was_rejoined_, false); }

    // These two are for a link that has started.
    bool attach_broadcast() { return attach(groups_[0]); }
    // Leaves and joins until the groups, besides broadcast, are those that the facts want.
    Missed follow(const ipoib_facts &facts);

    // Of the memberships, only the broadcast group's is left.
    void detach_all();
    void leave_all();

private:
    struct Group {
        Gid mgid;
        Membership membership;
        bool has_asked;
        bool is_joined;
        bool is_attached;
        u8 failures; // in a row
        u16 lid;
        u16 attached_lid;
        u64 retry_at;
    };

    template <typename Ask>
    Membership::State advance(Group &group, Terms &terms, u64 now, Ask ask);
    bool attach(Group &group);
    void detach(Group &group);
    void leave(u32 index);
    bool has(const Gid &mgid) const;

    ipoib_priv *const priv_;
    const ipoib_config &config_;
    const Subnet &subnet_;
    Terms terms_{};
    bool was_rejoined_ = false;
    u32 count_ = 0;
    Group groups_[IPOIB_MAX_GROUPS]{}; // broadcast is the first
};

} // namespace ipoib
