// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Seeded storms: traffic under loss, failing calls, flaps, mode changes and reboots. The simulator
// checks the rules throughout, and no packet may overtake another. Afterwards every node must
// reach every other, unaided.
#include "simulator.hpp"

#include <support/kxx_host.hpp>

#include <gtest/gtest.h>

#include <map>
#include <set>

using namespace ipoib;
using sim::Network;
using sim::Node;

namespace {

Node &any_node(Network &network)
{
    return *std::next(network.nodes.begin(), network.pick(network.nodes.size()));
}

void disturb(Network &network, Node &node)
{
    switch (network.pick(7)) {
    case 0:
        node.up = network.chance(0.7);
        break;
    case 1:
        node.lower_up = network.chance(0.7);
        break;
    case 2:
        node.silent = network.chance(0.3);
        break;
    case 3:
        node.set_connected(network.chance(0.8));
        break;
    case 4:
        node.reboot(0x11 + network.pick(2));
        node.set_connected(true);
        break;
    case 5:
        node.port_mtu = network.chance(0.7) ? 1024 : 512;
        break;
    default:
        node.groups.assign(network.pick(2), make_address(0, kMulticastQpn, {{0xff, 0x12, 0x60}}));
    }
    node.update();
}

void calm(Network &network)
{
    network.loss = network.failure = 0;
    support::allocation_fails = nullptr;
    for (Node &node : network.nodes) {
        node.up = node.lower_up = true;
        node.silent = false;
        node.port_mtu = 1024;
        node.set_connected(true);
    }
}

// Returns how many of the packets arrived.
size_t all_to_all(Network &network)
{
    size_t arrived = 0;
    for (Node &from : network.nodes) {
        for (Node &to : network.nodes) {
            arrived -= to.received.size();
            from.send(to.address(), IPOIB_CONNECTED_MTU);
            network.run(20);
            arrived += to.received.size();
        }
    }
    return arrived;
}

void storm(u32 seed)
{
    Network network(seed);
    for (u32 i = 0; i < 4; i++)
        network.add().set_connected(true);
    network.loss = network.pick(30) / 100.0;
    network.failure = network.pick(10) / 100.0;
    support::allocation_fails = [&] { return network.chance(network.failure); };

    Address broadcast;
    ipoib_broadcast_address(IPOIB_DEFAULT_PKEY, &broadcast);
    std::map<u32, const Node *> unicast_senders;
    for (u32 step = 0; step < 1000; step++) {
        Node &node = any_node(network);
        const u32 length = network.chance(0.5) ? 100 : 1 + network.pick(IPOIB_CONNECTED_MTU);
        if (network.chance(0.05))
            disturb(network, node);
        else if (network.chance(0.1))
            node.send(broadcast, length);
        else
            unicast_senders[node.send(any_node(network).address(), length)] = &node;
        if (network.chance(0.7))
            network.run(network.pick(network.chance(0.9) ? 3 : 2000));
    }

    // A dead connection is found out by the first packet sent on it.
    calm(network);
    for (u32 round = 0; round < 2; round++) {
        all_to_all(network);
        network.run(Outbound::kRefusedMs + 2 * Link::kTickMs);
    }
    EXPECT_EQ(all_to_all(network), network.nodes.size() * network.nodes.size());

    network.run(Inbound::kSilenceMs + 2 * Link::kTickMs);
    for (Node &node : network.nodes) {
        EXPECT_EQ(node.live_ahs + node.live_queries + node.live_connections, 0U);
        std::set<u32> seen;
        std::map<const Node *, u32> latest;
        for (const auto &delivery : node.received) {
            EXPECT_TRUE(seen.insert(delivery.id).second) << "a duplicate";
            if (const Node *sender = unicast_senders[delivery.id]) {
                EXPECT_LT(std::exchange(latest[sender], delivery.id), delivery.id) << "overtaken";
            }
        }
    }
}

TEST(Storm, LeavesNothingBrokenOrBehind)
{
    for (u32 seed = 1; seed <= 200 && !HasFailure(); seed++) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        storm(seed);
    }
}

} // namespace
