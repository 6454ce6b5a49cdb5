// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// One interface: when it runs, under which address, and which way each packet goes.
//
// What a subnet manager would answer is derived from the lower device. The link runs while it
// is bound to a source GID, a P_Key index and an IB MTU. When any of them changes it stops,
// which forgets every path, group and connection, and starts afresh.
#pragma once

#include "groups.hpp"
#include "inbound.hpp"
#include "mtu.hpp"
#include "outbound.hpp"

namespace ipoib {

class Link {
public:
    static constexpr u32 kTickMs = 1000;
    static constexpr u32 kAddressPollMs = 100; // nothing announces the end of DAD
    static constexpr u32 kRetryMs = 1000;

    Link(ipoib_priv *priv, const ipoib_config &config);
    ~Link() { stop(); }

    Address address(const Gid &gid) const;
    Mtu &mtu() { return mtu_; }
    const Mtu &mtu() const { return mtu_; }

    ipoib_outcome update(const ipoib_facts &facts);
    kxx::Result<> set_connected(bool connected);
    u32 service(u64 now);

    void transmit(sk_buff *packet, const ipoib_link_header &header, u32 length);

    bool request(ipoib_conn *connection, const ipoib_request &request)
    {
        return inbound_.request(connection, request);
    }

private:
    struct Binding {
        const ib_gid_attr *source;
        s32 pkey_index;
        u32 port_mtu;

        bool operator==(const Binding &) const = default;
    };

    bool listens() const { return config_.receive_size && config_.max_inbound; }
    bool start(const Binding &binding);
    void stop();
    void multicast(sk_buff *packet, const Gid &mgid, u32 length);
    void unicast(sk_buff *packet, const Address &to, Protocol protocol, u32 length);

    ipoib_priv *const priv_;
    const ipoib_config config_;
    kxx::Atomic<bool> running_;
    Binding binding_{};
    Mtu mtu_;
    Paths paths_;
    Outbound outbound_;
    Inbound inbound_;
    Groups groups_;
};

} // namespace ipoib
