// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The connections that an interface sends on (RFC 4755). As in Linux, a connection carries
// packets one way, so two peers that connect to each other at once have nothing to settle.
//
//   first packet -> Connecting --REP--> Open --idle--> forgotten
//                     |  |               |
//                     |  +----timeout----+--broken--> Unreachable --a second--> forgotten
//                     +--REJ--> Refused --ten seconds--> forgotten
//
// A peer's packets go one way at a time, so that none overtakes another. All wait while
// Connecting, and all take the connection while Open. Otherwise they go as datagrams, except that
// a long one is lost while Unreachable: an outage must not lower the path MTU.
//
// A congested connection holds up the whole interface. If it then gets nothing through for a
// second, it counts as broken.
#pragma once

#include "paths.hpp"

namespace ipoib {

// RFC 4755 has the first prefix. Linux has always used the second.
constexpr u64 rfc_service(u32 qpn)
{
    return 0x0100'0000'0000'0000 | qpn;
}

constexpr u64 linux_service(u32 qpn)
{
    return 0x1000'0000'0000'0000 | qpn;
}

class Outbound {
public:
    static constexpr u32 kCapacity = 256;
    static constexpr u32 kIdleMs = 120'000;
    static constexpr u32 kUnreachableMs = 1000;
    static constexpr u32 kStallMs = 1000;
    static constexpr u32 kRefusedMs = 10'000;
    static constexpr u32 kFlushMs = 500; // for all connections together

    Outbound(ipoib_priv *priv, PrivateData self, u32 seed)
        : priv_(priv), self_(self), table_(priv, "ipoib_outbound", kCapacity, seed)
    {
    }

    // Consumes the packet, or returns false to leave it to the datagram path.
    bool transmit(const Peer &peer, sk_buff *packet, u32 length, bool fits_datagram);

    void service(Paths &paths, u32 path_mtu, u64 now);
    bool empty() const { return table_.empty(); }
    void clear() { table_.clear(); }

    // As clear(), but what was sent gets time to arrive, and what waits tries again.
    void finish();

private:
    enum class Phase : u8 { Connecting, Open, Unreachable, Refused };

    struct View {
        Phase phase;
        u32 mtu;
        ipoib_conn *connection;

        bool pending() const { return phase == Phase::Connecting; }
    };

    struct State {
        Phase phase;
        Connection connection;
        u64 opened;
        u64 due;
        bool congested;
        u32 acknowledged;
        u64 stuck_since;
    };

    using Outgoing = Table<Peer, View, State>::Entry;

    void connect(Outgoing &outgoing, ipoib_ah *ah, u32 path_mtu, u64 now);
    void await_reply(Outgoing &outgoing, u64 now);
    static bool stalled(State &state, const ipoib_conn_status &status, u64 now);
    bool watch(Outgoing &outgoing, u64 now);
    void fail(Outgoing &outgoing, Phase phase, u64 until);

    ipoib_priv *const priv_;
    const PrivateData self_;
    Table<Peer, View, State> table_;
};

} // namespace ipoib
