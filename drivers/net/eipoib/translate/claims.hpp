// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The stations' IP addresses, and which of them the peers have yet to hear of.
//
// A new VIF has a new IPoIB address, while the peers' neighbour tables hold the old one. So
// whenever a station's VIF changes or is lost, the station is asked about each of its addresses,
// at growing intervals, and its answers are announced. Asking first shows that it is still here and
// still has the address, and brings a lost VIF back.
//
// Addresses are known from the station's ARP and neighbour discovery. One that was only the source
// of a packet is a guess, as the station may be a router, and is forgotten if no answer comes.
#pragma once

#include "vifs.hpp"

namespace eipoib {

class Claims {
public:
    enum class Basis : bool { Guess, Claim };

    explicit Claims(eipoib_priv *priv) : priv_(priv) {}

    // The traffic side. IPv4 addresses are mapped.
    void note(const Station &station, const Ipv6 &ip, Basis basis);
    bool is_unannounced(const Station &station, const Ipv6 &ip);
    void announced(const Station &station, const Ipv6 &ip);
    // While a station acquires an IPv4 address, it would take a probe for a rival's (RFC 5227).
    void stop_asking_ipv4(const Station &station);

    // The rest is the service side.

    // Returns whether it wants to run again in a second.
    bool service(Vifs &vifs, u32 now);
    // Keeps the VIF of a station that is there, but silent.
    void probe(const Station &station);
    void renew_all();
    void forget(const Station &station);

private:
    static constexpr u32 kMaxAddresses = 16; // of one station
    static constexpr u8 kMaxQuestions = 7;   // in 32 s, which outlasts a bridge's forward delay
    static constexpr u8 kRepeats = 2;        // of an announcement

    struct Claim {
        void renew() { *this = {.ip = ip, .basis = basis}; }
        bool take_question(u32 now);

        Ipv6 ip;
        Basis basis;
        u8 announcements = kRepeats; // still to be made
        u8 questions = 0;            // asked so far
        u32 ask_at = 0;
    };

    struct Record {
        kxx::Span<Claim> all() { return {claims, count}; }
        Claim *find(const Ipv6 &ip);
        Claim &victim();
        void renew();

        Station station;
        Address address; // of its VIF, or zeros
        u32 count;
        u32 evictions;
        Claim claims[kMaxAddresses];
    };

    struct Table {
        kxx::Span<Record> all() { return {records, count}; }
        Record *find(const Station &station);
        Claim *find(const Station &station, const Ipv6 &ip);

        Record records[EIPOIB_MAX_STATIONS]{};
        u32 count = 0;
    };

    // Gathered under the lock, to be asked without it.
    struct Questions {
        Ipv6 about[kMaxAddresses];
        u32 count = 0;
    };

    bool enter(const Station &station, const Ipv6 &ip, Basis basis);
    bool review(u32 index, const Address &address, u32 now, Questions &questions);
    void ask(const Station &station, const Questions &questions);

    eipoib_priv *const priv_;
    kxx::Guarded<Table> table_{"eipoib_claims"};
};

} // namespace eipoib
