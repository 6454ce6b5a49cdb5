// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What a link must learn of its subnet: which GIDs are on it, the way to one, its groups, and its
// Q_Key and MTU. On InfiniBand it asks the subnet administrator. RoCE has none, so there the
// answers are derived from the lower device. No other part of the core knows which it has.
#pragma once

#include "address.hpp"
#include "handle.hpp"

namespace ipoib {

using Terms = ipoib_group_terms;

// A port's place in a group, for as long as this lives.
struct Membership {
    enum class State : u8 { Pending, Joined, Failed };

    Query query; // if it has needed one
};

class Subnet {
public:
    struct Sizes {
        u32 most;  // bytes of a datagram, with its header
        u32 usual; // what peers are likely to take, unless told otherwise
    };

    struct Habits {
        u32 first_wait_ms; // for a path
        // Whether someone else answers for a peer. Silence then says nothing of the peer, and the
        // peer may move without a word.
        bool has_administrator;
    };

    static const Subnet &of(ipoib_port_kind kind);

    const Habits habits;

    virtual bool is_on_link(const Gid &unicast) const = 0;
    // Whether a datagram between these two can be for the interface that has `self`.
    virtual bool admits(const Gid &from, const Gid &to, const Gid &self) const = 0;
    // What a link is bound to, besides the GID itself. May be null.
    virtual const ib_gid_attr *entry_of(const ipoib_source &source) const = 0;
    virtual Sizes sizes(const ipoib_config &config, const ipoib_facts &facts,
                        const Terms &terms) const = 0;

    // To a port, to a group, or to gid_for_lid().
    virtual Query find(ipoib_priv *priv, const Gid &gid, u32 wait_ms) const = 0;
    // Whether what a query has found still holds, as far as is known.
    virtual bool holds(const Gid &gid, const Query &query) const = 0;

    virtual Membership join_broadcast(ipoib_priv *priv, const Gid &source,
                                      const Gid &mgid) const = 0;
    virtual Membership join(ipoib_priv *priv, const Gid &mgid) const = 0;
    virtual Membership::State state_of(const Membership &membership, const ipoib_config &config,
                                       Terms &terms) const = 0;
    virtual bool has_member(ipoib_priv *priv, const Gid &mgid) const = 0;

    ipoib_arrival classify(const Address &self, Protocol protocol, const Gid &from, u32 qpn,
                           const Gid &to) const;

protected:
    constexpr explicit Subnet(Habits its_habits) : habits(its_habits) {}
    ~Subnet() = default;
};

// Stands for whoever has a LID. No port has such a GID.
Gid gid_for_lid(u16 lid);

} // namespace ipoib
