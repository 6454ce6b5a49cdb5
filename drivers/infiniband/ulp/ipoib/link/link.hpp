// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// One interface: when it runs, under which address, and which way each packet goes.
//
// The link runs while it is bound to a source GID, a LID, a P_Key index, an IB MTU and the terms of
// its broadcast group. When any of them changes it stops, which forgets every path, group and
// connection, and starts afresh.
#pragma once

#include "groups.hpp"
#include "inbound.hpp"
#include "mtu.hpp"
#include "outbound.hpp"
#include "recovery.hpp"

namespace ipoib {

class Link {
public:
    static constexpr u32 kTickMs = 1000;
    static constexpr u32 kAddressPollMs = 100; // nothing announces the end of DAD
    static constexpr u32 kRetryMs = 1000;

    Link(ipoib_priv *priv, const ipoib_config &config);
    ~Link() { unbind(); }

    Address address(const Gid &gid) const;
    const Subnet &subnet() const { return subnet_; }
    Mtu &mtu() { return mtu_; }
    const Mtu &mtu() const { return mtu_; }

    ipoib_outcome update(const ipoib_facts &facts);
    kxx::Result<> set_connected(bool connected);
    u32 service(u64 now);

    void transmit(sk_buff *packet, const ipoib_link_header &header, u32 length);

    void doubt(const Gid &gid) { paths_.doubt(gid); }
    ipoib_ah *sender(u16 lid, bool &pending);
    void report_failure() { recovery_.report_failure(); }

    bool request(ipoib_conn *connection, const ipoib_request &request)
    {
        return inbound_.request(connection, request);
    }

private:
    struct Binding {
        Gid gid;
        const ib_gid_attr *entry;
        u16 lid;
        s32 pkey_index;
        u32 port_mtu;

        bool operator==(const Binding &) const = default;
    };

    bool listens() const { return config_.receive_size && config_.max_inbound; }
    void bind(const ipoib_facts &facts, const ipoib_source &source, ipoib_outcome &outcome);
    void unbind();
    bool start(const ipoib_source &source);
    void stop();
    void multicast(sk_buff *packet, const Gid &mgid, u32 length);
    void unicast(sk_buff *packet, const Address &to, Protocol protocol, u32 length);

    ipoib_priv *const priv_;
    const ipoib_config config_;
    const Subnet &subnet_;
    kxx::Atomic<bool> running_;
    Binding binding_{};
    Terms terms_{};
    Mtu mtu_;
    Paths paths_;
    Outbound outbound_;
    Inbound inbound_;
    Groups groups_;
    Recovery recovery_;
};

} // namespace ipoib
