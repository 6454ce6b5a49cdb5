// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// An InfiniBand switch whose cables are UDP. It has no socket or clock of its own, so tests and
// the fuzzer run the very code that the daemon does.
//
// A packet goes where the SM's tables say: by its LID to one port, or to each port of its group but
// the one that it came by. Data needs both links armed or active; an SMP needs them only up. A
// directed SMP follows the path that it carries.
#pragma once

#include "agent.hpp"

#include <wire/envelope.hpp>
#include <wire/header.hpp>

namespace rxe::sw {

// Times are monotonic nanoseconds.
class Switch : kxx::Pinned {
public:
    Switch(Config config, Output output);

    void receive(Sender from, ConstBytes datagram, u64 now);
    // After some datagrams, and no later than the time that it last returned.
    u64 tick(u64 now);
    // Takes every link down, so that no host need wait to find it silent.
    void stop() { ports_.hang_up_all(); }

private:
    // While the SM is at work the directory changes with each SMP.
    static constexpr u64 kDirectoryPause = 20'000'000;

    struct Packet {
        ConstBytes bytes;
        Envelope envelope;
        u8 arrival; // 0 for the switch's own
    };

    void forward(const Packet &packet);
    void transmit(u8 number, ConstBytes packet);
    void on_smp(const Packet &packet, u64 now);
    void answer_general(const Packet &packet);
    void go_outward(sma::Smp &smp, u8 arrival, bool came_by_lid, u64 now);
    void go_back(sma::Smp &smp);
    void hop(u8 number, const sma::Smp &smp);
    void send_by_lid(Lid to, const sma::Smp &smp);
    void transmit(u8 number, const Lrh &lrh, const sma::Smp &smp);
    void count_own(pma::Tally::Item packets, pma::Tally::Item words);
    void count(u8 number, pma::Tally::Item item, u64 amount = 1);
    Lid own_lid() { return agent_.own_port().settings().lids.base; }

    const Config config_;
    const Output output_;
    Ports ports_{config_, output_};
    Agent agent_{config_, ports_};
    u64 roll_call_due_ = 0;
    u64 directory_due_ = 0;
};

} // namespace rxe::sw
