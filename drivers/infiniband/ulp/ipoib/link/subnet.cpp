// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "subnet.hpp"

namespace ipoib {

namespace {

constexpr size_t kLidAt = sizeof(Gid) - sizeof(u16);

// A GID is a link-local address of the lower device, a path is a neighbour, and a group needs no
// joining. The Q_Key is a parameter.
class Derived final : public Subnet {
public:
    // Linux misses an answer that comes before it begins to wait, as one over veth does, and finds
    // it only at the timeout. So the first wait is short.
    constexpr Derived() : Subnet({.first_wait_ms = 10, .has_administrator = false}) {}

    bool is_on_link(const Gid &unicast) const override { return is_link_local(unicast); }

    // Anyone can know the Q_Key. A link-local source shows that the sender is on this link, as no
    // router forwards one.
    bool admits(const Gid &from, const Gid &to, const Gid &self) const override
    {
        return is_link_local(from) && (is_multicast(to) || to == self);
    }

    // A VLAN has the same GID, but another entry.
    const ib_gid_attr *entry_of(const ipoib_source &source) const override { return source.entry; }

    Sizes sizes(const ipoib_config &config, const ipoib_facts &facts, const Terms &) const override
    {
        constexpr u32 kOverhead = 40 + 8 + 12 + 8 + 4; // IPv6, UDP, BTH, DETH, ICRC
        constexpr u32 kCustomary = 2048;               // RFC 4391, section 7
        // A payload is padded to a multiple of four.
        const u32 carried = (kxx::max(facts.lower_mtu, kOverhead) - kOverhead) & ~3U;
        const u32 most =
            kxx::min(config.provider_mtu ? config.provider_mtu : facts.port_mtu, carried);
        return {most, config.provider_mtu ? kxx::min(kCustomary, most) : most};
    }

    Query find(ipoib_priv *priv, const Gid &gid, u32 wait_ms) const override
    {
        return Query(ipoib_host_find_neighbour(priv, &gid, wait_ms));
    }

    bool holds(const Gid &, const Query &) const override { return true; }
    Membership join_broadcast(ipoib_priv *, const Gid &, const Gid &) const override { return {}; }
    Membership join(ipoib_priv *, const Gid &) const override { return {}; }

    Membership::State state_of(const Membership &, const ipoib_config &config,
                               Terms &terms) const override
    {
        terms = {.qkey = config.qkey};
        return Membership::State::Joined;
    }

    bool has_member(ipoib_priv *, const Gid &) const override { return false; }
};

// The SA has the paths and the groups, and the broadcast group gives the link its Q_Key and MTU
// (RFC 4391, section 5). A sender too must join a group, to learn its LID and to be forwarded.
class Administered final : public Subnet {
public:
    constexpr Administered() : Subnet({.first_wait_ms = 640, .has_administrator = true}) {}

    bool is_on_link(const Gid &unicast) const override { return is_port(unicast); }

    // Only the subnet can reach the port, which has checked where the packet was going.
    bool admits(const Gid &, const Gid &, const Gid &) const override { return true; }

    // ib_core makes every entry anew when an SM takes over.
    const ib_gid_attr *entry_of(const ipoib_source &) const override { return nullptr; }

    Sizes sizes(const ipoib_config &config, const ipoib_facts &facts,
                const Terms &terms) const override
    {
        u32 most = terms.mtu ? kxx::min(terms.mtu, facts.port_mtu) : facts.port_mtu;
        if (config.provider_mtu)
            most = kxx::min(most, config.provider_mtu);
        return {most, most};
    }

    // The port is a full member of the broadcast group, so that needs no word with the SA.
    Query find(ipoib_priv *priv, const Gid &gid, u32 wait_ms) const override
    {
        if (is_multicast(gid))
            return Query(ipoib_host_join(priv, &gid, !is_broadcast(gid)));
        const u16 lid = kxx::load<kxx::Be16>(&gid.raw[kLidAt]).get();
        return Query(ipoib_host_ask_path(priv, is_port(gid) ? &gid : nullptr, lid, wait_ms));
    }

    bool holds(const Gid &gid, const Query &query) const override
    {
        Terms terms;
        return !is_multicast(gid) || ipoib_host_group_terms(query.get(), &terms);
    }

    Membership join_broadcast(ipoib_priv *priv, const Gid &source, const Gid &mgid) const override
    {
        return {Query(ipoib_host_join_broadcast(priv, &source, &mgid))};
    }

    Membership join(ipoib_priv *priv, const Gid &mgid) const override
    {
        return {Query(ipoib_host_join(priv, &mgid, false))};
    }

    Membership::State state_of(const Membership &membership, const ipoib_config &,
                               Terms &terms) const override
    {
        using enum Membership::State;
        ipoib_query *query = membership.query.get();
        if (query && ipoib_host_query_state(query) == IPOIB_QUERY_PENDING)
            return Pending;
        return query && ipoib_host_group_terms(query, &terms) ? Joined : Failed;
    }

    bool has_member(ipoib_priv *priv, const Gid &mgid) const override
    {
        return ipoib_host_has_member(priv, &mgid);
    }
};

constexpr Derived kDerived;
constexpr Administered kAdministered;

} // namespace

const Subnet &Subnet::of(ipoib_port_kind kind)
{
    if (kind == IPOIB_INFINIBAND)
        return kAdministered;
    return kDerived;
}

ipoib_arrival Subnet::classify(const Address &self, Protocol protocol, const Gid &from, u32 qpn,
                               const Gid &to) const
{
    if (!is_carried(protocol))
        return IPOIB_BAD_PROTOCOL;
    if (!admits(from, to, self.gid))
        return IPOIB_OFF_LINK;
    if (!is_multicast(to))
        return IPOIB_FOR_HOST;
    if (qpn == qpn_of(self) && from == self.gid)
        return IPOIB_OWN_ECHO;
    return is_broadcast(to) ? IPOIB_FOR_ALL : IPOIB_FOR_GROUP;
}

Gid gid_for_lid(u16 lid)
{
    Gid gid{};
    kxx::store(&gid.raw[kLidAt], kxx::Be16(lid));
    return gid;
}

} // namespace ipoib
