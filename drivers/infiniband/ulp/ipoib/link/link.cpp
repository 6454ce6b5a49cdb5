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

} // namespace

Link::Link(ipoib_priv *priv, const ipoib_config &config)
    : priv_(priv), config_(config), mtu_(config), paths_(priv, config.seed),
      outbound_(priv, {config.qpn, config.receive_size}, config.seed),
      inbound_(priv, {config.qpn, config.receive_size}, config.max_inbound),
      groups_(priv, config.pkey)
{
}

Address Link::address(const Gid &gid) const
{
    return make_address(listens() ? kAcceptsConnections : 0, config_.qpn, gid);
}

ipoib_outcome Link::update(const ipoib_facts &facts)
{
    mtu_.follow(facts.lower_mtu, facts.port_mtu);

    const ipoib_source *source = choose_source(facts);
    ipoib_outcome outcome{.state = best_state(facts, source),
                          .address = address(source ? source->gid : facts.preferred),
                          .mtu = mtu_.current(),
                          .max_mtu = mtu_.limit(),
                          .datagram_mtu = mtu_.datagram(),
                          .groups_missed = 0,
                          .retry_ms = 0};
    if (outcome.state != IPOIB_RUNNING) {
        stop();
        outcome.retry_ms = outcome.state == IPOIB_ADDRESS_PENDING ? kAddressPollMs : 0;
        return outcome;
    }

    const Binding binding{source->entry, facts.pkey_index, facts.port_mtu};
    if (binding != binding_)
        stop();
    if (!running_.load() && !start(binding)) {
        outcome.state = IPOIB_START_FAILED;
        outcome.retry_ms = kRetryMs;
        return outcome;
    }

    const Groups::Missed missed = groups_.follow({facts.groups, facts.group_count});
    outcome.groups_missed = missed.failed + missed.no_room;
    outcome.retry_ms = missed.failed ? kRetryMs : 0;
    return outcome;
}

bool Link::start(const Binding &binding)
{
    const u64 services[IPOIB_MAX_SERVICES] = {linux_service(config_.qpn), rfc_service(config_.qpn)};

    inbound_.open({binding.source, config_.pkey, binding.port_mtu});
    if (!ipoib_host_start(priv_, binding.source, static_cast<u16>(binding.pkey_index), services,
                          listens() ? IPOIB_MAX_SERVICES : 0)) {
        inbound_.close();
        return false;
    }

    binding_ = binding;
    running_.store(true);
    if (!groups_.join_broadcast())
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
    groups_.leave_all();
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
    paths_.service(now);
    outbound_.service(paths_, binding_.port_mtu, now);
    inbound_.service(now);
    return paths_.empty() && outbound_.empty() && inbound_.empty() ? 0 : kTickMs;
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
    else if (is_link_local(to.gid) && is_unicast_qpn(qpn_of(to)))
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
