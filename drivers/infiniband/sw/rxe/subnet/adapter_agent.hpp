// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// An adapter's subnet management agent. It holds what the SM has set, passes that on to the Fabric
// and the P_Key table, and notes the events that consumers must hear of.
#pragma once

#include <objects/adapter.hpp>
#include <path/fabric.hpp>
#include <subnet/core.h>
#include <subnet/end_port.hpp>
#include <subnet/link_state.hpp>

namespace rxe::sma {

class AdapterAgent {
public:
    AdapterAgent(Adapter &adapter, Fabric &fabric, u64 guid);

    // SMInfo is the SM's own business, and so is every trap and response.
    static bool takes(const mad::Header &header);
    // Turns a request that it takes into the response. False if there is none.
    bool answer(Smp &smp, const rxe_counts &counts, u64 now);

    const LinkState &link() const { return link_; }
    void on_link_up();
    void on_link_down();

    // Both return whether there is now a trap to send.
    bool set_description(const NodeDescription &description);
    bool change_capabilities(u32 set, u32 clear);

    EndPort &port() { return port_; }
    u64 guid() const { return fabric_.guids[0].load(); }
    rxe_port_status status(const rxe_counts &counts) const;
    // A bit for each rxe_port_event since the last call.
    u32 take_events();

private:
    Status dispatch(Smp &smp, const rxe_counts &counts);
    Status port_info(Smp &smp, const rxe_counts &counts);
    void apply(const PortInfo &wanted, const rxe_counts &counts);
    Status guid_info(Smp &smp);
    Status pkey_table(Smp &smp);
    void follow_link(PortState was);
    void note(rxe_port_event event, bool happened = true) { events_ |= u32{happened} << event; }

    Adapter &adapter_;
    Fabric &fabric_;
    EndPort port_;
    LinkState link_;
    NodeDescription description_{};
    u32 events_ = 0;
    // Where the drops stood when the SM cleared its count of them.
    u64 pkey_drops_ = 0;
    u64 qkey_drops_ = 0;
};

} // namespace rxe::sma
