// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "groups.hpp"

namespace eipoib {

void Groups::heard(u16 vlan, const Address &group, u32 now)
{
    if (enter(vlan, group, now))
        eipoib_host_wake(priv_);
}

// Returns whether it is new.
bool Groups::enter(u16 vlan, const Address &group, u32 now)
{
    auto table = table_.lock();
    for (Group &known : table->all()) {
        if (known.vlan == vlan && known.address.gid == group.gid) {
            known.heard_at = now;
            return false;
        }
    }

    if (table->count == EIPOIB_MAX_GROUPS) {
        table->refused++;
        return false;
    }
    table->groups[table->count++] = {group, vlan, now, nullptr};
    return true;
}

// Copies an entry out, and removes it if its time is up.
bool Groups::expire(u32 index, u32 now, Group &group)
{
    auto table = table_.lock();
    group = table->groups[index];
    if (now <= group.heard_at + lifetime_)
        return false;
    table->groups[index] = table->groups[--table->count];
    return true;
}

void Groups::service(Vifs &vifs, u32 now)
{
    for (u32 index = table_.lock()->count; index-- > 0;) {
        Group group{};
        if (expire(index, now, group)) {
            if (group.member)
                eipoib_host_leave(group.member, &group.address);
        } else if (!group.member) {
            eipoib_vif *listener = vifs.find(listener_of(group.vlan));
            if (listener && eipoib_host_join(listener, &group.address))
                table_.lock()->groups[index].member = listener;
        }
    }
}

void Groups::forget(const eipoib_vif *listener)
{
    auto table = table_.lock();
    for (Group &group : table->all())
        if (group.member == listener)
            group.member = nullptr;
}

void Groups::count(eipoib_census &census)
{
    auto table = table_.lock();
    census.groups = table->count;
    census.groups_refused = table->refused;
}

} // namespace eipoib
