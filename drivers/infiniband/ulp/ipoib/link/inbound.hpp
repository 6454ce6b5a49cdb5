// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The connections that an interface receives on. It accepts them in either mode.
//
// A peer that restarts sends no DREQ. Its old connection goes when it connects again, or when it
// has been silent for much longer than a living peer leaves a connection idle.
//
// Each receive takes 64 KiB, however short the packets are, so a connection begins with few.
// A peer that sends many short packets overruns those, and spends its time on RNR NAKs. So a
// bounded number of connections get a deep receive queue for as long as they are busy.
#pragma once

#include "subnet.hpp"

#include <kxx/list.hpp>
#include <kxx/lock.hpp>

namespace ipoib {

class Inbound {
public:
    static constexpr u32 kMaxPending = 128;
    static constexpr u32 kSilenceMs = 600'000;
    static constexpr u32 kMaxDeep = 16; // connections with a deep receive queue
    // A connection that receives IPOIB_BUSY_PACKETS within kCountMs is busy for the next kCalmMs.
    static constexpr u32 kCountMs = 1000;
    static constexpr u32 kCalmMs = 10'000;

    // What a request must match.
    struct Terms {
        const ib_gid_attr *source; // or null for any
        u16 pkey;
        u32 path_mtu;
    };

    Inbound(ipoib_priv *priv, const Subnet &subnet, PrivateData self, u32 capacity)
        : priv_(priv), subnet_(subnet), self_(self), capacity_(capacity), listener_("ipoib_inbound")
    {
    }

    void open(const Terms &terms);

    // Ends every connection, and turns requests away until the next open().
    void close();

    // In atomic context. On true the connection is ours.
    bool request(ipoib_conn *connection, const ipoib_request &request);

    void service(u64 now);
    bool empty() const { return accepted_.empty(); }

private:
    struct Incoming : kxx::ListNode<Incoming> {
        explicit Incoming(const Peer &peer) : peer(peer) {}

        const Peer peer;
        Connection connection;
        u32 received = 0;
        u64 due = 0;
        u32 counted_from = 0;
        u64 count_ends = 0;
        u64 busy_until = 0;
    };

    // Shared with request(). The REQs wait here until service() accepts or rejects them.
    struct Listener {
        bool open = false;
        Terms terms{};
        kxx::List<Incoming> pending{};
        u32 count = 0;
    };

    static bool alive(Incoming &incoming, u64 now);
    static bool busy(Incoming &incoming, u64 now);
    void share_receives(u64 now);
    void take_pending(kxx::List<Incoming> &pending);
    void accept(kxx::Box<Incoming> incoming, u64 now);

    template <typename Predicate>
    void disconnect_if(Predicate predicate);

    ipoib_priv *const priv_;
    const Subnet &subnet_;
    const PrivateData self_;
    const u32 capacity_;
    kxx::Guarded<Listener> listener_;
    kxx::List<Incoming> accepted_;
    u32 count_ = 0;
};

} // namespace ipoib
