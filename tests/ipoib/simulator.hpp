// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// link/host.h for several interfaces on a simulated link, in virtual time.
//
// It stands for the kernel, the provider, ib_cm and on InfiniBand the SA: datagrams can be lost, CM
// messages and packets on a connection are retried as the real ones are, and a node can vanish
// unheard. It fails the test when the core breaks a rule of host.h, or leaves anything behind.
#pragma once

#include <link/link.hpp>

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <vector>

namespace sim {
class Network;
}

struct ib_gid_attr {
    ipoib_gid gid;
};

struct sk_buff {
    ipoib_link_header header;
    u32 length;
    u32 id;
    bool kept;
};

// A node with one interface.
struct ipoib_priv {
    struct Delivery {
        u32 id;
        u32 length;
        bool connected;
    };

    ipoib_priv(sim::Network &network, u8 number, const ipoib_config &config);
    ~ipoib_priv();

    // Puts the facts below to the core.
    const ipoib_outcome &update();
    void update_soon(u32 milliseconds = 0);
    void set_connected(bool connected);

    // Returns the packet's id.
    u32 send(const ipoib_address &to, u32 length, ipoib::Protocol protocol = ipoib::Protocol::Ipv4);

    // Loses all state without a word to its peers, and comes up again.
    void reboot(u32 qpn);

    const ipoib_address &address() const { return outcome.address; }

    sim::Network &network;
    ipoib_config config;
    ipoib_link *link = nullptr;
    ipoib_outcome outcome{};

    // The facts.
    bool up = true;
    bool lower_up = true;
    s32 pkey_index = 0;
    u32 lower_mtu = 1500;
    u32 port_mtu = 1024;
    bool insist = false;
    bool umcast = false;
    u16 lid = 0;
    ib_gid_attr entry;
    std::vector<ipoib_source> sources;
    std::vector<ipoib_address> groups;

    // What the core has done.
    const ib_gid_attr *source = nullptr; // while started
    std::vector<u64> services;
    u32 qkey = 0;
    std::vector<ipoib_gid> joined;               // by the QP
    std::list<struct ipoib_query *> memberships; // asked of the SA
    std::vector<ipoib_gid> joined_by_programs;
    std::vector<Delivery> received;
    std::map<ipoib_drop, u32> drops;
    std::vector<u32> too_big;
    u32 starts = 0;
    u32 recoveries = 0;
    u32 queries = 0;
    u32 joins = 0;
    u32 connects = 0;
    u32 live_ahs = 0;
    u32 live_queries = 0;
    u32 live_connections = 0;
    u32 held_packets = 0;
    u32 deep_connections = 0;

    // Another CPU. It runs once, at the first chance that the core gives it.
    std::function<void()> other_cpu;
    bool paused = false;
    bool held = false;
    std::deque<sk_buff *> ahead; // what was resumed during a hold

    bool silent = false;      // nothing leaves or arrives
    u32 receive_pause_ms = 0; // after each packet on a connection; the sender waits
    u64 service_due = ~0ULL;
    u64 update_calls = 0;
};

namespace sim {

using Node = ipoib_priv;

class Network {
public:
    static constexpr u32 kRetryMs = 300;
    static constexpr u32 kTries = 8;
    static constexpr u32 kCongestedPackets = 96;
    static constexpr u32 kExtraReceives = 8; // of a deep receive queue

    explicit Network(u32 seed = 1);
    ~Network();

    static ipoib_config defaults();
    static ipoib_config infiniband();

    // A node that is up.
    Node &add(ipoib_config config = defaults());

    // The service of `busy` does not run: it is in a control call.
    void run(u64 milliseconds, const Node *busy = nullptr);

    bool chance(double probability);
    u32 pick(u32 bound) { return random_() % bound; }
    void after(u64 milliseconds, std::function<void()> event);

    // As when another SM takes over.
    void forget_members();

    // The subnet administrator.
    bool sa_is_alive = true;
    bool sa_host_refuses = false; // queries for paths, while the SA is not alive
    bool sa_has_broadcast = true;
    ipoib_group_terms group_terms{.qkey = 0xb1b, .mtu = 2048, .lid = 0xc000};

    std::list<Node> nodes;
    u64 now = 1;
    u32 next_id = 1;
    double loss = 0;    // of each message
    double failure = 0; // of each host call that can fail

private:
    std::mt19937 random_;
    std::multimap<u64, std::function<void()>> events_;
};

} // namespace sim
