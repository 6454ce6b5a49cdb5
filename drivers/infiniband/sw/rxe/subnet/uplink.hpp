// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The port's end of its link to the switch.
//
// A port that knows no switch searches the segment, and chooses the first that makes an offer. It
// then says hello to that one twice a second, and has a link once it is welcomed. The link goes
// down when the switch refuses it or falls silent, when the interface fails, or when the SM wants
// it to. The port then says goodbye and begins a new session, so that the switch too sees the link
// go down, and no late answer counts. It searches again only if the switch is silent.
#pragma once

#include <objects/clock.hpp>
#include <path/buffer.hpp>
#include <subnet/adapter_agent.hpp>
#include <wire/hello.hpp>

namespace rxe {

class Uplink {
public:
    // For the switch, once the port's lock is free.
    struct Message {
        bool is_due = false;
        Envelope tunnel;
        hello::Hello hello;
    };

    Uplink(Adapter &adapter, Fabric &fabric, sma::AdapterAgent &agent)
        : adapter_(adapter), fabric_(fabric), agent_(agent)
    {
        begin_session();
    }

    // Returns whether a tick is wanted soon.
    bool hear(const Envelope &outer, BufferCursor message, u32 bytes);
    Message tick(const rxe_port_facts &facts, const rxe_counts &counts, u64 now);
    u64 next_tick() const { return hang_up_at_ ? hang_up_at_ : hello_due_; }
    bool is_enabled() const { return is_enabled_; }
    // Each once, until the link has been up.
    rxe_port_trouble take_trouble();

private:
    // For the answer to the SMP that took the link down.
    static constexpr u64 kLastWords = 100 * kMillisecond;

    bool is_attached() const { return fabric_.switch_host.load() != HostId::None; }
    bool on_welcome(const hello::Answer &answer, BufferCursor entries, u32 bytes);
    bool read_directory(BufferCursor entries, u32 count);
    bool must_hang_up(const rxe_port_facts &facts, u64 now);
    Message say(hello::Type type, const rxe_counts &counts) const;
    void detach();
    void begin_session();

    Adapter &adapter_;
    Fabric &fabric_;
    sma::AdapterAgent &agent_;

    HostId chosen_ = HostId::None;
    u64 session_ = 0;
    u32 attachment_ = 0;
    u32 directory_ = 0;
    u8 switch_port_ = 0;
    u32 own_mtu_ = 0;
    bool is_enabled_ = false;
    bool is_willing_ = false; // to be welcomed
    u32 missed_ = 0;
    u64 hello_due_ = 0;
    u64 hang_up_at_ = 0;
    LidRange lids_told_;

    rxe_port_trouble trouble_ = RXE_NO_TROUBLE;
    u32 troubles_told_ = 0;                      // a bit for each
    Fabric::Place places_[1 + kMostSwitchPorts]; // too large for a stack
};

} // namespace rxe
