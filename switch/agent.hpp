// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The switch's port 0: its subnet management agent, with the forwarding tables that the SM writes,
// and its performance agent.
//
// It offers no partition enforcement, since most packets do not pass through it. Each adapter
// checks what it receives.
#pragma once

#include "ports.hpp"

#include <subnet/end_port.hpp>

#include <array>
#include <bitset>

namespace rxe::sw {

using Mad = std::array<u8, mad::kBytes>;

class Agent {
public:
    static constexpr u8 kNoPort = 0xff;
    static constexpr u32 kGroups = 4096;

    using PortSet = std::bitset<256>;

    Agent(const Config &config, Ports &ports);

    // Turns an SMP that came by port `arrival` into its response. False if there is none.
    bool answer(sma::Smp &smp, u8 arrival, u64 now);
    // The same for a MAD of any other class.
    bool answer(Mad &mad);
    // The key of port 0's that admits a packet's, or an invalid one.
    Pkey key_for(Pkey theirs) const;

    // The SM hears of it by a trap, unless it has yet to look at an earlier change.
    void on_link_change();

    sma::EndPort &own_port() { return own_; }
    pma::Tally &own_tally() { return tally_; }
    u8 port_for(Lid lid) const;
    PortSet ports_for(Lid group) const;

private:
    sma::Status dispatch(sma::Smp &smp, u8 arrival);
    sma::Status switch_info(sma::Smp &smp);
    sma::Status port_info(sma::Smp &smp, u8 arrival);
    sma::Status pkey_table(sma::Smp &smp);
    sma::Status linear_table(sma::Smp &smp);
    sma::Status multicast_table(sma::Smp &smp);

    const Config &config_;
    Ports &ports_;

    sma::EndPort own_;
    sma::PkeyBlock pkeys_{{0xffff}};
    pma::Tally tally_;
    pma::Baselines baselines_;

    std::vector<u8> linear_;
    std::vector<PortSet> multicast_;
    u16 linear_top_ = 0;
    u8 lifetime_ = 0;
    bool has_link_changed_ = false;
};

} // namespace rxe::sw
