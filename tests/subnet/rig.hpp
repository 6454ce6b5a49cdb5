// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// An InfiniBand subnet in virtual time: devices of the core, the switch, and a small SM.
//
// The SM is a host that runs neither. It writes hellos, packets and attributes byte by byte, at the
// offsets of docs/subnet-protocol.md and of the specification, and takes its CRC from zlib.
#pragma once

#include <rxe/fake/world.hpp>
#include <subnet/core.h>
#include <switch.hpp>

#include <optional>

namespace rig {

using namespace fake;

inline constexpr u16 kPortUdp = 4794, kSwitchUdp = 4795, kPermissive = 0xffff;
inline constexpr u8 kGet = 1, kSet = 2;
inline constexpr u16 kNodeInfo = 0x11, kSwitchInfo = 0x12, kGuidInfo = 0x14, kPortInfo = 0x15,
                     kPkeys = 0x16, kLinear = 0x19, kMulticast = 0x1b;
enum State : u8 { kDown = 1, kInit, kArmed, kActive };

u64 field(View bytes, size_t at, size_t size);
void set_field(Data &bytes, size_t at, size_t size, u64 value);

// An LRH, then `packet` from its BTH on, with the ICRC filled in.
Data with_lrh(u16 from, u16 to, bool management, Data packet);
Data hello(u64 guid, u64 session, u8 type = 1);

class Subnet;

// What linux/subnet.c and the kernel's MAD layer do for a device.
struct Port : Object {
    Port(Subnet &subnet, Node &owner, u64 its_guid);
    ~Port() override { rxe_core_port_destroy(core); }

    void open_qp0();
    void kick(u64 after = 0);
    rxe_port_status status() const;
    rxe_counts counts() const;
    rxe_address address_of(const Port &other) const;
    u64 count(rxe_counter counter) const { return node.counters[counter]; }

    World &world;
    Node &node;
    const u64 guid;
    rxe_core_port *core = nullptr;
    rxe_port_facts facts{};
    std::vector<rxe_port_event> events;
    std::vector<rxe_port_trouble> troubles;

private:
    void serve_qp0();

    Qp *qp0_ = nullptr;
    Mr *mads_ = nullptr;
    u64 tick_at_ = ~0ULL;
};

struct Response {
    u16 status;
    Data data;
};

class Subnet {
public:
    static constexpr u8 kSwitchHost = 250, kSmHost = 251;
    static constexpr u32 kSmSession = 0x5e55;
    static constexpr u16 kSmLid = 100, kSwitchLid = 101;

    using Route = std::vector<u8>; // ports of the switch: none leads to itself

    explicit Subnet(u32 ports = 8);

    // It has its link on return, if it can have one.
    Port &add_port(u64 guid = 0);
    void restart_switch();
    void stop_switch();

    void send(u8 from, u16 from_udp, u8 to, u16 to_udp, Data datagram);
    // The whole of a MAD from the SM; and the response, if one comes.
    std::optional<Data> exchange(u16 lid, const Data &mad);
    Data smp(u8 method, u16 attribute, u32 modifier, const Data &data = {}) const;
    std::optional<Response> direct(const Route &route, u8 method, u16 attribute, u32 modifier = 0,
                                   const Data &data = {});
    // Reads PortInfo, lets `change` at it, and sets it. Returns the status.
    u16 change_port(const Route &route, u8 port, const std::function<void(Data &)> &change);
    u8 cable_of(const Port &port);
    // Gives each port that is up a LID, by default its host's number, and makes it active.
    void sweep();

    World world;
    std::vector<Port *> ports;
    std::map<const Port *, u16> lids;
    u8 lmc = 0;
    u64 key = 0; // that the SM sends
    std::vector<std::string> log;
    std::vector<Data> traps;
    std::vector<Data> to_strangers; // all that the switch has sent to hosts that do not exist
    u64 relayed = 0;                // datagrams of devices that the switch has been given
    std::function<bool(const Frame &)> loses = [](const Frame &) { return false; };

private:
    void carry(Frame frame);
    void tick_switch();
    void say_hello();

    const u32 switch_ports_;
    std::unique_ptr<rxe::sw::Switch> switch_;
    u64 switch_due_ = 0;
    std::vector<Data> responses_;
};

// Brings both to RTS.
void connect(Qp &one, const Port &its_port, Qp &other, const Port &other_port);

} // namespace rig
