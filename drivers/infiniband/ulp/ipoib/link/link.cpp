// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "link.hpp"

namespace ipoib {

namespace {

// An address changes only when it must: peers have it in their neighbour tables.
const ipoib_source *choose_source(const ipoib_facts &facts)
{
    const ipoib_source *usable = nullptr;
    for (const ipoib_source &source : kxx::Span(facts.sources, facts.source_count)) {
        if (source.gid == facts.preferred)
            return &source;
        if (!usable && source.entry)
            usable = &source;
    }
    return facts.insist ? nullptr : usable;
}

ipoib_state best_state(const ipoib_facts &facts, const ipoib_source *source)
{
    if (!facts.up)
        return IPOIB_DOWN;
    if (!facts.lower_up)
        return IPOIB_LOWER_DOWN;
    if (facts.source_count == 0)
        return IPOIB_NO_ADDRESS;
    if (!source && facts.insist)
        return IPOIB_NO_SUCH_ADDRESS;
    if (!source || !source->entry)
        return IPOIB_ADDRESS_PENDING;
    return facts.pkey_index < 0 ? IPOIB_NO_PKEY : IPOIB_RUNNING;
}

// All of them are the model of the link's other groups, but for the LID.
bool are_alike(const Terms &one, const Terms &other)
{
    return one.qkey == other.qkey && one.mtu == other.mtu && one.flow_label == other.flow_label &&
           one.rate == other.rate && one.sl == other.sl &&
           one.traffic_class == other.traffic_class && one.hop_limit == other.hop_limit;
}

} // namespace

Link::Link(ipoib_priv *priv, const ipoib_config &config)
    : priv_(priv), config_(config), subnet_(Subnet::of(config.kind)), mtu_(config),
      paths_(priv, subnet_, config.seed),
      outbound_(priv, {config.qpn, config.receive_size}, config.seed),
      inbound_(priv, subnet_, {config.qpn, config.receive_size}, config.max_inbound),
      groups_(priv, config_, subnet_), recovery_(priv)
{
}

Address Link::address(const Gid &gid) const
{
    return make_address(listens() ? kAcceptsConnections : 0, config_.qpn, gid);
}

ipoib_outcome Link::update(const ipoib_facts &facts)
{
    const ipoib_source *source = choose_source(facts);
    ipoib_outcome outcome{.state = best_state(facts, source),
                          .address = address(source ? source->gid : facts.preferred)};
    if (outcome.state == IPOIB_RUNNING) {
        bind(facts, *source, outcome);
    } else {
        unbind();
        // ib_core tells nobody of a GID that an SM has set.
        const bool lacks_gid =
            outcome.state == IPOIB_NO_ADDRESS || outcome.state == IPOIB_NO_SUCH_ADDRESS;
        if (lacks_gid && subnet_.habits.has_administrator)
            outcome.retry_ms = kRetryMs;
        else if (outcome.state == IPOIB_ADDRESS_PENDING)
            outcome.retry_ms = kAddressPollMs;
    }

    mtu_.follow(subnet_.sizes(config_, facts, groups_.terms()));
    outcome.mtu = mtu_.current();
    outcome.max_mtu = mtu_.limit();
    outcome.datagram_mtu = mtu_.datagram();
    return outcome;
}

// A link that runs goes on running while it joins the broadcast group again.
void Link::bind(const ipoib_facts &facts, const ipoib_source &source, ipoib_outcome &outcome)
{
    using enum Membership::State;
    const Binding binding{source.gid, subnet_.entry_of(source), facts.lid, facts.pkey_index,
                          facts.port_mtu};
    if (kxx::exchange(binding_, binding) != binding)
        unbind();

    const Membership::State broadcast = groups_.join_broadcast(source.gid, facts.now_ms);
    outcome.retry_ms = broadcast == Failed ? kRetryMs : 0;
    if (groups_.take_rejoined())
        paths_.doubt_all();
    if (!are_alike(kxx::exchange(terms_, groups_.terms()), groups_.terms()))
        stop();
    if (!running_.load() && broadcast != Joined) {
        outcome.state = broadcast == Pending ? IPOIB_JOINING : IPOIB_NO_BROADCAST;
        return;
    }

    mtu_.follow(subnet_.sizes(config_, facts, groups_.terms()));
    if (!running_.load() && !start(source)) {
        outcome.state = IPOIB_START_FAILED;
        outcome.retry_ms = kRetryMs;
        return;
    }

    const Groups::Missed missed = groups_.follow(facts);
    outcome.groups_missed = missed.failed + missed.no_room;
    if (missed.failed)
        outcome.retry_ms = kRetryMs;
}

void Link::unbind()
{
    stop();
    groups_.leave_all();
}

bool Link::start(const ipoib_source &source)
{
    const u64 services[IPOIB_MAX_SERVICES] = {linux_service(config_.qpn), rfc_service(config_.qpn)};

    recovery_.forget();
    inbound_.open({binding_.entry, config_.pkey, binding_.port_mtu});
    if (!ipoib_host_start(priv_, source.entry, static_cast<u16>(binding_.pkey_index), terms_.qkey,
                          services, listens() ? IPOIB_MAX_SERVICES : 0)) {
        inbound_.close();
        return false;
    }

    running_.store(true);
    if (!groups_.attach_broadcast())
        stop();
    return running_.load();
}

void Link::stop()
{
    if (!running_.exchange(false))
        return;
    ipoib_host_quiesce();
    inbound_.close();
    outbound_.clear();
    paths_.clear();
    groups_.detach_all();
    ipoib_host_stop(priv_);
}

kxx::Result<> Link::set_connected(bool connected)
{
    if (connected || !mtu_.connected() || !running_.load())
        return mtu_.set_connected(connected);

    // No datagram may overtake what is still on a connection.
    ipoib_host_hold(priv_, true);
    ipoib_host_quiesce();
    const kxx::Result<> result = mtu_.set_connected(false);
    outbound_.finish();
    ipoib_host_hold(priv_, false);
    return result;
}

u32 Link::service(u64 now)
{
    paths_.service(now, groups_.has_terms());
    outbound_.service(paths_, binding_.port_mtu, now);
    inbound_.service(now);
    if (const u32 wait_ms = running_.load() ? recovery_.service(now) : 0)
        return wait_ms;
    return paths_.empty() && outbound_.empty() && inbound_.empty() ? 0 : kTickMs;
}

ipoib_ah *Link::sender(u16 lid, bool &pending)
{
    pending = false;
    return running_.load() && lid ? paths_.sender(lid, pending) : nullptr;
}

void Link::transmit(sk_buff *packet, const ipoib_link_header &header, u32 length)
{
    const Address &to = header.destination;
    const Protocol protocol{kxx::load<kxx::Be16>(header.protocol).get()};

    if (!running_.load())
        ipoib_host_drop(priv_, packet, IPOIB_DROP_NO_CARRIER);
    else if (!is_carried(protocol))
        ipoib_host_drop(priv_, packet, IPOIB_DROP_PROTOCOL);
    else if (is_multicast(to.gid))
        multicast(packet, in_partition(to.gid, config_.pkey), length);
    else if (subnet_.is_on_link(to.gid) && is_unicast_qpn(qpn_of(to)))
        unicast(packet, to, protocol, length);
    else
        ipoib_host_drop(priv_, packet, IPOIB_DROP_ADDRESS);
}

void Link::multicast(sk_buff *packet, const Gid &mgid, u32 length)
{
    ipoib_ah *ah = paths_.route(mgid, packet);
    if (!ah)
        return;

    if (const u32 mtu = mtu_.datagram(); length > mtu)
        ipoib_host_too_big(priv_, packet, mtu);
    else
        ipoib_host_send_datagram(priv_, packet, ah, kMulticastQpn);
}

void Link::unicast(sk_buff *packet, const Address &to, Protocol protocol, u32 length)
{
    ipoib_ah *ah = paths_.route(to.gid, packet);
    if (!ah)
        return;

    const u32 datagram_mtu = mtu_.datagram();
    const bool fits = length <= datagram_mtu;
    const bool by_connection = mtu_.connected() && (to.flags & kAcceptsConnections) &&
                               protocol != Protocol::Arp && protocol != Protocol::Rarp;
    if (by_connection && outbound_.transmit({to.gid, qpn_of(to)}, packet, length, fits))
        return;

    if (fits)
        ipoib_host_send_datagram(priv_, packet, ah, qpn_of(to));
    else
        ipoib_host_too_big(priv_, packet, datagram_mtu);
}

} // namespace ipoib
