// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What the tests call: the nodes, and the clock.
#include "simulator.hpp"

#include <gtest/gtest.h>

#include <algorithm>

using sim::Network;

ipoib_priv::ipoib_priv(Network &network, u8 number, const ipoib_config &initial)
    : network(network), config(initial)
{
    config.lower_mac[5] = number;
    config.seed = network.pick(~0U);
    entry.gid = ipoib::link_local_gid(config.lower_mac);
    if (config.kind == IPOIB_INFINIBAND) {
        entry.gid.raw[1] = 0xc0; // a prefix of the SM's choice
        port_mtu = 4096;
        lid = number;
    }
    sources = {{entry.gid, &entry}};
    reboot(config.qpn);
}

ipoib_priv::~ipoib_priv()
{
    EXPECT_FALSE(link);
    EXPECT_FALSE(source);
    EXPECT_EQ(held_packets + live_queries, 0U);
}

const ipoib_outcome &ipoib_priv::update()
{
    const ipoib_facts facts{up,
                            lower_up,
                            pkey_index,
                            lower_mtu,
                            port_mtu,
                            address().gid,
                            insist,
                            sources.data(),
                            static_cast<u32>(sources.size()),
                            groups.data(),
                            static_cast<u32>(groups.size()),
                            umcast,
                            lid,
                            network.now};
    ipoib_link_update(link, &facts, &outcome);
    EXPECT_EQ(outcome.state == IPOIB_RUNNING, source != nullptr);
    if (config.kind == IPOIB_INFINIBAND && outcome.retry_ms)
        update_soon(outcome.retry_ms);
    return outcome;
}

// Only the last call counts.
void ipoib_priv::update_soon(u32 milliseconds)
{
    network.after(milliseconds, [this, call = ++update_calls] {
        if (call == update_calls)
            update();
    });
}

void ipoib_priv::set_connected(bool connected)
{
    EXPECT_EQ(ipoib_link_set_connected(link, connected), 0);
    update();
}

u32 ipoib_priv::send(const ipoib_address &to, u32 length, ipoib::Protocol protocol)
{
    ipoib_link_header header{to, {}, {}};
    kxx::store(header.protocol, kxx::Be16(static_cast<u16>(protocol)));
    const u32 id = network.next_id++;
    held_packets++;
    ipoib_link_transmit(link, new sk_buff{header, length, id, false}, &header, length);
    return id;
}

void ipoib_priv::reboot(u32 qpn)
{
    const bool was_silent = std::exchange(silent, true);
    if (link)
        ipoib_link_destroy(link);
    silent = was_silent;

    config.qpn = qpn;
    do
        link = ipoib_link_create(this, &config, &outcome.address);
    while (!link);
    update();
}

namespace sim {

Network::Network(u32 seed) : random_(seed) {}

Network::~Network()
{
    for (Node &node : nodes)
        ipoib_link_destroy(std::exchange(node.link, nullptr));
}

ipoib_config Network::defaults()
{
    return {.qpn = 0x11,
            .receive_size = IPOIB_CONNECTED_MTU + ipoib::kHeaderSize,
            .max_inbound = 128,
            .pkey = IPOIB_DEFAULT_PKEY,
            .lower_mac = {0x52, 0x54}};
}

ipoib_config Network::infiniband()
{
    ipoib_config config = defaults();
    config.kind = IPOIB_INFINIBAND;
    return config;
}

Node &Network::add(ipoib_config config)
{
    return nodes.emplace_back(*this, static_cast<u8>(nodes.size() + 1), config);
}

void Network::run(u64 milliseconds, const Node *busy)
{
    const u64 end = now + milliseconds;
    const auto due = [busy](const Node &node) { return &node == busy ? ~0ULL : node.service_due; };
    for (;;) {
        Node &node = *std::ranges::min_element(nodes, {}, due);
        const u64 next = std::min(due(node), events_.empty() ? ~0ULL : events_.begin()->first);
        if (next > end)
            break;
        now = std::max(now, next);

        if (next != due(node)) {
            events_.extract(events_.begin()).mapped()();
            continue;
        }
        node.service_due = ~0ULL;
        if (const u32 again = ipoib_link_service(node.link, now))
            node.service_due = std::min(node.service_due, now + again);
    }
    now = end;
}

bool Network::chance(double probability)
{
    return probability > 0 && std::bernoulli_distribution(probability)(random_);
}

void Network::after(u64 milliseconds, std::function<void()> event)
{
    events_.emplace(now + milliseconds, std::move(event));
}

} // namespace sim
