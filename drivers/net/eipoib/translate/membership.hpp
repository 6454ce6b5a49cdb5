// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// IGMP and MLD, of every version: reading the stations' reports, and asking for them.
#pragma once

#include "groups.hpp"
#include "packet.hpp"

namespace eipoib {

// Enters in Groups what a report joins. Sources are not told apart, and leaving is left to time.
class ReportReader {
public:
    ReportReader(const Packet &packet, Groups &groups, u16 vlan, u16 pkey, u32 now)
        : packet_(packet), groups_(groups), vlan_(vlan), pkey_(pkey), now_(now)
    {
    }

    // Both return whether the packet is a report or a leave.
    bool read(const Ipv4Header &ip);
    bool read(const Ipv6Header &ip);

private:
    template <typename Ip>
    void read_group(u32 offset);
    template <typename Ip>
    void read_records(u32 message);

    const Packet &packet_;
    Groups &groups_;
    const u16 vlan_;
    const u16 pkey_;
    const u32 now_;
};

// A general query of each protocol, to be answered within a second, and a request that bridges
// send us all multicast. `interval` is under 128 s.
void query_groups(eipoib_priv *priv, u16 vlan, u8 interval);

} // namespace eipoib
