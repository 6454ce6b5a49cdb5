// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// translate/host.h without a kernel. It aborts when the core breaks a rule of that header.
#pragma once

#include "packets.hpp"

#include <translate/host.h>

#include <functional>
#include <list>
#include <set>

struct sk_buff {
    fake::Bytes bytes; // after an edit, with exactly the room that was asked for
    size_t length;
    bool editable;
    size_t checksum_at = 0; // if not zero, where an edit leaves all ones
    bool edited = false;
};

struct eipoib_vif {
    eipoib_station station;
    u16 pkey;
    eipoib_address address;
    bool up = true;
    bool ending = false;
    std::set<fake::Bytes> groups{};
};

namespace fake {

using eipoib::Address;
using eipoib::Mac;

constexpr u16 kIpv4 = 0x0800, kArp = 0x0806, kIpv6 = 0x86dd;
constexpr eipoib_gid kOwnGid{{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

struct Sent {
    eipoib_fate fate;
    eipoib_vif *vif;
    Address destination;
    Bytes packet;
};

struct Received {
    eipoib_fate fate;
    eipoib_frame frame;
    Bytes packet;
};

} // namespace fake

struct eipoib_priv {
    explicit eipoib_priv(u32 max_stations = 4, u32 ageing = 300);
    eipoib_priv(const eipoib_priv &) = delete;
    ~eipoib_priv();

    u32 service();
    // Lets time pass, and serves whenever the core has asked for it.
    void wait(u32 seconds);

    fake::Sent offer(const eipoib_frame &frame, const fake::Bytes &packet);
    // The same, but a frame that must wait is offered again after a service.
    fake::Sent send(const eipoib_frame &frame, const fake::Bytes &packet);
    fake::Received receive(eipoib_vif *vif, const fake::Address &from, eipoib_cast cast,
                           u16 protocol, const fake::Bytes &packet);

    eipoib_vif *vif(const fake::Mac &mac = {}, u16 vlan = 0);
    void remove(eipoib_vif *vif);
    eipoib_census census();

    eipoib_core *core;
    u32 now = 1000;
    u32 due = 0;
    u32 next_qpn = 0x100;
    u32 mtu = 65520;
    u32 datagram_mtu = 2044;
    u32 bridge_mtu = 65520;
    bool up = true;
    bool woken = false;
    bool can_create = true;
    fake::Bytes pif_ip;
    bool can_edit = true;
    size_t checksum_at = 0;               // of the stations' packets
    std::function<void()> while_creating; // once
    std::list<eipoib_vif> vifs;
    // What the core has made itself.
    std::vector<fake::Received> injected;
    std::vector<fake::Sent> sent;
};
