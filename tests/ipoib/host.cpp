// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What the core calls: the simulator's datagrams, queries and connections.
#include "simulator.hpp"

#include <support/kxx_host.hpp>

#include <gtest/gtest.h>

#include <algorithm>

using ipoib::Gid;
using sim::Network;
using sim::Node;

struct ipoib_ah {
    Node &node;
    Gid gid;
    u16 lid;
};

// Events outlive queries and connections, so what they touch is shared.
struct ipoib_query {
    struct State {
        bool ended = false;
        bool found = false;
        bool freed = false;
        bool refused = false; // and not timed out
        Gid gid{};
        ipoib_group_terms terms{};
    };

    Node &node;
    Gid gid;
    bool only_to_send = false;
    std::shared_ptr<State> state = std::make_shared<State>();
};

namespace {

struct End {
    explicit End(Node &node) : node(node) {}

    Node &node;
    std::shared_ptr<End> peer; // until either end is closed
    ipoib_conn_status status{};
    bool ready = false;
    bool closed = false;
    u32 receive_size = 0;
    std::deque<sk_buff> unacknowledged;
    bool wants_deep = false;
    u32 extra_receives = 0; // only packets use them up

    void set_extra_receives(u32 count)
    {
        extra_receives = count;
        node.deep_connections += (count > 0) - std::exchange(status.deep, count > 0);
    }
};

using EndPointer = std::shared_ptr<End>;

} // namespace

struct ipoib_conn {
    EndPointer end;
};

namespace {

void may_sleep()
{
    EXPECT_EQ(support::locks_held(), 0);
}

bool fails(Node &node)
{
    may_sleep();
    return node.network.chance(node.network.failure);
}

bool crosses(Node &from, Node &to)
{
    return !from.silent && !to.silent && !from.network.chance(from.network.loss);
}

sk_buff consume(Node &node, sk_buff *skb)
{
    may_sleep(); // not quite, but no lock of the core may be held either
    node.held_packets--;
    return *std::unique_ptr<sk_buff>(skb);
}

Node *owner_of(Network &network, const Gid &gid)
{
    for (Node &node : network.nodes)
        if (node.source && node.source->gid == gid)
            return &node;
    return nullptr;
}

void note(const EndPointer &end, bool ipoib_conn_status::*what)
{
    if (end->closed)
        return;
    end->status.*what = true;
    ipoib_host_wake(&end->node);
}

// Tries `attempt` until it returns true; the end breaks if it never does.
void retry(const EndPointer &end, const std::function<bool()> &attempt, u32 left = Network::kTries)
{
    end->node.network.after(left == Network::kTries ? 1 : Network::kRetryMs, [=] {
        if (end->closed || end->status.broken || attempt())
            return;
        if (left > 1)
            retry(end, attempt, left - 1);
        else
            note(end, &ipoib_conn_status::broken);
    });
}

bool deliver_request(const EndPointer &active, const Gid &to, u64 service, ipoib_request request)
{
    Node *passive = owner_of(active->node.network, to);
    if (!passive || !crosses(active->node, *passive))
        return false;
    if (std::ranges::count(passive->services, service) == 0) {
        note(active, &ipoib_conn_status::broken);
        return true;
    }

    request.local = passive->source;
    auto end = std::make_shared<End>(*passive);
    auto conn = std::make_unique<ipoib_conn>(ipoib_conn{end});
    if (!ipoib_link_request(passive->link, conn.get(), &request)) {
        note(active, &ipoib_conn_status::refused);
        return true;
    }
    passive->live_connections++;
    std::ignore = conn.release();
    end->peer = active;
    active->peer = end;

    // The REQ's own timeout, should no answer come.
    active->node.network.after(u64{Network::kTries} * Network::kRetryMs, [active] {
        if (!active->status.replied)
            note(active, &ipoib_conn_status::broken);
    });
    return true;
}

void send_oldest(const EndPointer &end)
{
    retry(end, [end] {
        const EndPointer peer = end->peer;
        if (!peer || !peer->ready || !crosses(end->node, peer->node))
            return false;

        const sk_buff packet = end->unacknowledged.front();
        EXPECT_LE(packet.length + ipoib::kHeaderSize, peer->receive_size);
        peer->status.received++;
        if (!peer->wants_deep && peer->extra_receives > 0)
            peer->set_extra_receives(peer->extra_receives - 1);
        peer->node.received.push_back({packet.id, packet.length, true});
        end->node.network.after(peer->node.receive_pause_ms, [end] {
            end->unacknowledged.pop_front();
            end->status.acknowledged++;
            if (!end->unacknowledged.empty())
                send_oldest(end);
        });
        return true;
    });
}

void let_other_cpu_run(Node &node)
{
    if (node.other_cpu && !node.held && !node.paused)
        std::exchange(node.other_cpu, nullptr)();
}

void send_ahead(Node &node)
{
    while (!node.held && !node.ahead.empty()) {
        sk_buff *skb = node.ahead.front();
        node.ahead.pop_front();
        EXPECT_TRUE(std::exchange(skb->kept, false));
        const ipoib_link_header header = skb->header;
        ipoib_link_transmit(node.link, skb, &header, skb->length);
    }
    let_other_cpu_run(node);
}

} // namespace

void ipoib_host_wake(Node *node)
{
    node->service_due = node->network.now;
}

void ipoib_host_keep(sk_buff *skb)
{
    skb->kept = true;
}

void ipoib_host_send_datagram(Node *node, sk_buff *skb, ipoib_ah *ah, u32 qpn)
{
    const sk_buff packet = consume(*node, skb);
    ASSERT_TRUE(node->source);
    EXPECT_EQ(&ah->node, node);
    const bool by_lid = node->config.kind == IPOIB_INFINIBAND;
    EXPECT_LE(packet.length + ipoib::kHeaderSize,
              by_lid ? node->network.group_terms.mtu : node->lower_mtu - 72);

    for (Node &to : node->network.nodes) {
        const bool addressed = qpn == ipoib::kMulticastQpn
                                   ? std::ranges::count(to.joined, ah->gid)
                                   : to.source && to.source->gid == ah->gid && to.config.qpn == qpn;
        if (by_lid &&
            ah->lid != (qpn == ipoib::kMulticastQpn ? to.network.group_terms.lid : to.lid))
            continue;
        if (!addressed || to.qkey != node->qkey || to.config.pkey != node->config.pkey ||
            !crosses(*node, to))
            continue;
        const u16 protocol = kxx::load<kxx::Be16>(packet.header.protocol).get();
        if (ipoib_link_classify(to.link, &to.address(), protocol, &node->source->gid,
                                node->config.qpn, &ah->gid) != IPOIB_OWN_ECHO)
            to.received.push_back({packet.id, packet.length, false});
    }
}

void ipoib_host_send_connected(ipoib_conn *conn, sk_buff *skb)
{
    const EndPointer &end = conn->end;
    EXPECT_TRUE(end->ready);
    end->unacknowledged.push_back(consume(end->node, skb));
    if (end->unacknowledged.size() == 1)
        send_oldest(end);
}

void ipoib_host_too_big(Node *node, sk_buff *skb, u32 mtu)
{
    EXPECT_GT(consume(*node, skb).length, mtu);
    node->too_big.push_back(mtu);
}

void ipoib_host_drop(Node *node, sk_buff *skb, ipoib_drop reason)
{
    consume(*node, skb);
    node->drops[reason]++;
}

void ipoib_host_pause(Node *node)
{
    may_sleep();
    EXPECT_FALSE(std::exchange(node->paused, true));
}

void ipoib_host_resume(Node *node, sk_buff *const *packets, u32 count)
{
    may_sleep();
    EXPECT_TRUE(std::exchange(node->paused, false));
    node->ahead.insert(node->ahead.begin(), packets, packets + count);
    send_ahead(*node);
}

void ipoib_host_hold(Node *node, bool begins)
{
    EXPECT_NE(std::exchange(node->held, begins), begins);
    send_ahead(*node);
}

void ipoib_host_quiesce()
{
    may_sleep();
}

bool ipoib_host_start(Node *node, const ib_gid_attr *source, u16, u32 qkey, const u64 *services,
                      u32 count)
{
    EXPECT_FALSE(node->source);
    if (fails(*node))
        return false;
    node->source = source;
    node->qkey = qkey;
    node->services.assign(services, services + count);
    node->starts++;
    return true;
}

bool ipoib_host_recover(Node *node)
{
    EXPECT_TRUE(node->source);
    node->recoveries++;
    return !fails(*node);
}

void ipoib_host_stop(Node *node)
{
    may_sleep();
    EXPECT_TRUE(node->source);
    EXPECT_TRUE(node->joined.empty());
    EXPECT_EQ(node->live_ahs + node->live_connections, 0U);
    EXPECT_EQ(node->live_queries, node->memberships.size());
    EXPECT_LE(node->memberships.size(), 1U) << "the broadcast group's";
    EXPECT_EQ(node->held_packets, 0U);
    node->source = nullptr;
    node->services.clear();
}

bool ipoib_host_attach(Node *node, const Gid *mgid, u16, bool broadcast)
{
    EXPECT_TRUE(node->source);
    EXPECT_EQ(broadcast, *mgid == ipoib::broadcast_gid(node->config.pkey));
    EXPECT_EQ(std::ranges::count(node->joined, *mgid), 0);
    if (fails(*node))
        return false;
    node->joined.push_back(*mgid);
    return true;
}

void ipoib_host_detach(Node *node, const Gid *mgid, u16)
{
    may_sleep();
    EXPECT_EQ(std::erase(node->joined, *mgid), 1U);
}

ipoib_query *ipoib_host_find_neighbour(Node *node, const Gid *gid, u32 wait_ms)
{
    EXPECT_EQ(node->config.kind, IPOIB_ROCE);
    EXPECT_TRUE(node->source);
    if (fails(*node))
        return nullptr;
    node->queries++;
    node->live_queries++;

    auto *query = new ipoib_query{*node, *gid};
    if (ipoib::is_multicast(*gid)) {
        *query->state = {.ended = true, .found = true, .gid = *gid};
        return query;
    }

    Node *owner = owner_of(node->network, *gid);
    const bool found = owner && crosses(*node, *owner);
    node->network.after(found ? 1 : wait_ms, [node, found, gid = *gid, state = query->state] {
        if (state->freed)
            return;
        *state = {.ended = true, .found = found, .gid = gid};
        ipoib_host_wake(node);
    });
    return query;
}

ipoib_query *ipoib_host_ask_path(Node *node, const Gid *gid, u16 lid, u32 wait_ms)
{
    EXPECT_EQ(node->config.kind, IPOIB_INFINIBAND);
    EXPECT_TRUE(node->source);
    if (fails(*node))
        return nullptr;
    node->queries++;
    node->live_queries++;

    Network &network = node->network;
    const bool is_answered = network.sa_is_alive && !network.chance(network.loss);
    ipoib_query::State answer{.ended = true, .refused = is_answered || network.sa_host_refuses};
    for (const Node &port : network.nodes)
        if (is_answered && port.lower_up && (gid ? port.entry.gid == *gid : port.lid == lid))
            answer = {
                .ended = true, .found = true, .gid = port.entry.gid, .terms = {.lid = port.lid}};

    auto *query = new ipoib_query{*node, gid ? *gid : Gid{}};
    network.after(is_answered ? 1 : wait_ms, [node, answer, state = query->state] {
        if (state->freed)
            return;
        *state = answer;
        ipoib_host_wake(node);
    });
    return query;
}

ipoib_query *ipoib_host_join_broadcast(Node *node, const Gid *, const Gid *mgid)
{
    constexpr u32 kTimeoutMs = 3000;
    EXPECT_EQ(node->config.kind, IPOIB_INFINIBAND);
    if (fails(*node))
        return nullptr;
    node->live_queries++;

    // ib_sa answers for a group that the port is in already.
    Network &network = node->network;
    const bool is_known = ipoib_host_has_member(node, mgid);
    const bool is_answered = is_known || (network.sa_is_alive && !network.chance(network.loss));
    const bool found = is_answered && network.sa_has_broadcast;
    node->joins += !is_known;

    auto *query = node->memberships.emplace_back(new ipoib_query{*node, *mgid});
    const ipoib_query::State answer{true, found, false, is_answered, *mgid, network.group_terms};
    network.after(is_answered ? 1 : kTimeoutMs, [node, answer, state = query->state] {
        if (state->freed)
            return;
        *state = answer;
        ipoib_host_wake(node);
        node->update_soon();
    });
    return query;
}

ipoib_query *ipoib_host_join(Node *node, const Gid *mgid, bool only_to_send)
{
    EXPECT_TRUE(node->source);
    ipoib_query *query = ipoib_host_join_broadcast(node, nullptr, mgid);
    if (query)
        query->only_to_send = only_to_send;
    return query;
}

bool ipoib_host_has_member(Node *node, const Gid *mgid)
{
    return std::ranges::count(node->joined_by_programs, *mgid) ||
           std::ranges::any_of(node->memberships, [mgid](const ipoib_query *query) {
               return query->gid == *mgid && query->state->found && !query->only_to_send;
           });
}

bool ipoib_host_group_terms(ipoib_query *query, ipoib_group_terms *terms)
{
    *terms = query->state->terms;
    return query->state->found;
}

ipoib_query_state ipoib_host_query_state(ipoib_query *query)
{
    if (!query->state->ended)
        return IPOIB_QUERY_PENDING;
    return query->state->found || query->state->refused ? IPOIB_QUERY_ENDED : IPOIB_QUERY_TIMED_OUT;
}

ipoib_ah *ipoib_host_create_ah(ipoib_query *query)
{
    EXPECT_TRUE(query->state->ended);
    if (!query->state->found || fails(query->node))
        return nullptr;
    query->node.live_ahs++;
    return new ipoib_ah{query->node, query->state->gid, query->state->terms.lid};
}

void ipoib_host_free_query(ipoib_query *query)
{
    may_sleep();
    query->state->freed = true;
    query->node.live_queries--;
    query->node.memberships.remove(query);
    delete query;
}

void ipoib_host_free_ah(ipoib_ah *ah)
{
    may_sleep();
    ah->node.live_ahs--;
    delete ah;
}

ipoib_conn *ipoib_host_connect(Node *node, ipoib_ah *ah, u64 service, u32 path_mtu,
                               const ipoib_private_data *data)
{
    if (fails(*node))
        return nullptr;
    node->connects++;
    node->live_connections++;

    auto end = std::make_shared<End>(*node);
    const ipoib_request request{nullptr,  node->source->gid, *data,
                                path_mtu, node->config.pkey, true};
    retry(end, [=, to = ah->gid] { return deliver_request(end, to, service, request); });
    return new ipoib_conn{end};
}

bool ipoib_host_accept(ipoib_conn *conn, const ipoib_private_data *data)
{
    const EndPointer &end = conn->end;
    if (fails(end->node))
        return false;
    end->ready = true;
    end->receive_size = end->node.config.receive_size;
    retry(end, [end, data = *data] {
        if (!end->peer || !crosses(end->node, end->peer->node))
            return false;
        end->peer->status.private_data = data;
        note(end->peer, &ipoib_conn_status::replied);
        return true;
    });
    return true;
}

bool ipoib_host_confirm(ipoib_conn *conn)
{
    EXPECT_TRUE(conn->end->status.replied);
    conn->end->ready = !fails(conn->end->node);
    return conn->end->ready;
}

void ipoib_host_conn_status(ipoib_conn *conn, ipoib_conn_status *status)
{
    *status = conn->end->status;
    status->congested = conn->end->unacknowledged.size() >= Network::kCongestedPackets;
}

void ipoib_host_set_deep(ipoib_conn *conn, bool deep)
{
    may_sleep();
    End &end = *conn->end;
    end.wants_deep = deep;
    if (deep)
        end.set_extra_receives(Network::kExtraReceives);
}

u32 ipoib_host_flush(ipoib_conn *conn, u32 wait_ms)
{
    may_sleep();
    End &end = *conn->end;
    for (; wait_ms > 0 && !end.unacknowledged.empty(); wait_ms--) {
        let_other_cpu_run(end.node);
        end.node.network.run(1, &end.node);
    }
    return wait_ms;
}

void ipoib_host_close(ipoib_conn *conn)
{
    may_sleep();
    End &end = *conn->end;
    end.set_extra_receives(0);
    end.closed = true;
    end.node.live_connections--;

    // The REJ or DREQ is sent once.
    if (const EndPointer peer = std::exchange(end.peer, nullptr)) {
        peer->peer = nullptr;
        if (crosses(end.node, peer->node))
            note(peer, end.ready ? &ipoib_conn_status::broken : &ipoib_conn_status::refused);
    }
    delete conn;
}

void Network::forget_members()
{
    for (Node &node : nodes) {
        for (ipoib_query *query : node.memberships)
            if (std::exchange(query->state->found, false))
                query->state->refused = true;
        ipoib_host_wake(&node);
        node.update_soon();
    }
}
