// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <kxx/list.hpp>
#include <objects/table.hpp>
#include <types.h>
#include <wire/numbers.hpp>

namespace rxe {

// Which QPs are in which multicast groups.
class Groups {
public:
    struct Members {
        u32 count = 0;
        Qpn qpns[RXE_MAX_GROUP_MEMBERS];

        Span<const Qpn> all() const { return {qpns, count}; }
    };

    // A QP that attaches twice is a member once, until it has detached twice.
    Result<> attach(const Gid &gid, Qpn qpn);
    Result<> detach(const Gid &gid, Qpn qpn);

    Members members(const Gid &gid);

private:
    struct Group : kxx::ListNode<Group> {
        explicit Group(const Gid &address) : gid(address) {}
        u32 position(Qpn qpn) const;

        const Gid gid;
        Members members;
        u32 times[RXE_MAX_GROUP_MEMBERS] = {};
    };

    struct State {
        static constexpr u32 kBucketsLog2 = 8;

        kxx::List<Group> &bucket(const Gid &gid);
        Group *find(const Gid &gid);

        kxx::List<Group> buckets[1 << kBucketsLog2];
        u32 count = 0;
    };

    kxx::Guarded<State> state_{"rxe groups"};
};

} // namespace rxe
