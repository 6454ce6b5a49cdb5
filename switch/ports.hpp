// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The switch's ports, and the hosts that are plugged into them.
//
// A host's hello takes a port: the one that its GUID had before, or the one that it says it had, or
// else one that nobody has had for longest. So the cabling survives a restart of either end. The
// link goes down when the host says goodbye, begins a new session or falls silent.
//
// The directory tells the hosts where each LID is, so that they can send there directly. It lists
// a port only while the SM has it armed or active, and forwards all of its LIDs to it.
#pragma once

#include <subnet/link_state.hpp>
#include <subnet/performance.hpp>
#include <wire/hello.hpp>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace rxe::sw {

// A UDP socket's address.
struct Sender {
    HostId host;
    u16 udp_port;
};

// All that the switch does to the world. Neither may call the switch in turn.
struct Output {
    std::function<void(Sender to, ConstBytes datagram)> send;
    std::function<void(const std::string &line)> log;
};

struct Config {
    u64 guid = 0;
    u32 ports = 0;
    u32 mtu = 0;
    u32 seed = 0; // differs from that of the last run
    std::string description;
};

struct Port {
    sma::LinkState link;
    pma::Tally tally;
    pma::Baselines baselines;

    // Of the host that has it, or had it last.
    u64 guid = 0;
    HostId host = HostId::None;
    u64 session = 0;
    u32 attachment = 0;
    u32 missed = 0;
    LidRange lids;
    hello::Traffic traffic{};
};

class Ports {
public:
    using Forwards = std::function<u8(Lid lid)>;

    Ports(const Config &config, const Output &output);

    // They are numbered from 1. Null for any other number.
    Port *find(u32 number) { return number - 1 < ports_.size() ? &ports_[number - 1] : nullptr; }
    // Zero unless the host has a link.
    u8 number_of(HostId host) const;
    // Also when the SM has taken the link down, until hang_up_if_down().
    bool has_host(u8 number) const;

    // A datagram that is no packet.
    void hear(Sender from, ConstBytes message);
    // Once in each hello::kInterval.
    void mind_silence();
    // After the SM has taken a link down, and the answer has left.
    void hang_up_if_down();
    void hang_up_all();

    // Whether a link has come up or gone down since the last call.
    bool take_link_change() { return kxx::exchange(has_link_changed_, false); }

    void doubt_directory() { is_directory_doubtful_ = true; }
    bool is_directory_doubtful() const { return is_directory_doubtful_; }
    // Tells every host, if it has changed.
    void publish_directory(const Forwards &port_for);

private:
    void on_hello(HostId from, const hello::Hello &hello);
    u8 choose(const hello::Hello &hello);
    void attach(u8 number, HostId host, const hello::Hello &hello);
    void detach(u8 number, const char *why);
    void follow(Port &port, const hello::Hello &hello);
    void welcome(u8 number, bool with_directory);
    void refuse(Sender to, u64 session, hello::Reason reason);
    void refuse(HostId to, const hello::Hello &hello, hello::Reason reason, const char *why);
    u8 number_with(u64 guid) const;

    const Config &config_;
    const Output &output_;
    std::vector<Port> ports_;
    std::map<HostId, u8> by_host_; // the links that hosts believe in
    u32 attachments_;
    bool has_link_changed_ = false;
    std::map<u64, hello::Reason> refused_; // as logged, by GUID: such a host tries twice a second

    std::vector<hello::Entry> directory_;
    u32 edition_ = 1; // a host has 0 at first
    bool is_directory_doubtful_ = false;
};

} // namespace rxe::sw
