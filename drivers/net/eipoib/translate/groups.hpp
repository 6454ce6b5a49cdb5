// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The multicast groups that the Ethernet side listens to.
//
// IPoIB has no promiscuous mode, so each VLAN's listener must join them. Reports enter a group
// here, and it stays for as long as they keep coming. The service side does the joining, and
// alone removes entries.
#pragma once

#include "vifs.hpp"

namespace eipoib {

class Groups {
public:
    Groups(eipoib_priv *priv, u32 lifetime) : priv_(priv), lifetime_(lifetime) {}

    void heard(u16 vlan, const Address &group, u32 now);

    void service(Vifs &vifs, u32 now);
    // Its memberships end with it.
    void forget(const eipoib_vif *listener);
    void count(eipoib_census &census);

private:
    struct Group {
        Address address;
        u16 vlan;
        u32 heard_at;
        eipoib_vif *member;
    };

    struct Table {
        kxx::Span<Group> all() { return {groups, count}; }

        Group groups[EIPOIB_MAX_GROUPS]{};
        u32 count = 0;
        u32 refused = 0;
    };

    bool enter(u16 vlan, const Address &group, u32 now);
    bool expire(u32 index, u32 now, Group &group);

    eipoib_priv *const priv_;
    const u32 lifetime_;
    kxx::Guarded<Table> table_{"eipoib_groups"};
};

} // namespace eipoib
