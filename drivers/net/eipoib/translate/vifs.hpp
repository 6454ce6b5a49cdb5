// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The VIFs: one for each station, and for each VLAN a listener, which alone passes multicast up.
//
// The traffic side adds entries, in atomic context. The service side, one thread that may sleep,
// makes their VIFs and alone removes entries. A full table refuses newcomers and evicts nobody.
#pragma once

#include "packet.hpp"

#include <kxx/lock.hpp>
#include <kxx/result.hpp>

namespace eipoib {

class Vifs {
public:
    struct Entry {
        Station station;
        eipoib_vif *vif;
        u32 qpn;
        u32 used_at;
        u32 retry_at; // nonzero after the VIF could not be made
        u32 waiting;  // frames
        bool pinned;  // a listener that does not age
    };

    Vifs(eipoib_priv *priv, u32 max_stations, u32 partition_places, u32 ageing, u16 untagged_pkey);

    // The traffic side. `vif` is set if the fate is to pass.
    Fate use(const Station &station, u32 now, eipoib_vif *&vif);
    // Keeps a VIF from ageing, but makes none.
    void touch(const Station &station, u32 now);
    bool has_qpn(u32 qpn);
    eipoib_vif *find(const Station &station);

    // The rest is the service side.

    struct Progress {
        bool made = false;
        bool failed = false;
    };

    Progress service(bool up, u32 now);
    bool has_aged(const Entry &entry, u32 now) const { return now >= entry.used_at + ageing_; }
    void forget(const eipoib_vif *vif);
    kxx::Result<> pin(u16 vlan);
    void unpin(u16 vlan);
    u32 stations() { return table_.lock()->stations; }

    // Calls `visit` on a copy of each entry that has its VIF, without the lock.
    template <typename Visit>
    void each(Visit visit)
    {
        for (u32 index = table_.lock()->count; index-- > 0;) {
            const Entry entry = table_.lock()->entries[index];
            if (entry.vif)
                visit(entry);
        }
    }

private:
    static constexpr u32 kMaxListeners = 1 + EIPOIB_MAX_VLANS;

    struct Table {
        kxx::Span<Entry> all() { return {entries, count}; }
        Entry *find(const Station &station);
        Entry *add(const Station &station);
        void remove(Entry &entry);
        bool has_room_for_listener() const { return count - stations < kMaxListeners; }

        Entry entries[EIPOIB_MAX_STATIONS + kMaxListeners]{};
        u32 count = 0;
        u32 stations = 0;
    };

    bool has_room_for_station(Table &table, u16 vlan) const;
    Entry *enter(Table &table, const Station &station, u32 now) const;
    bool retire(u32 index, bool up, u32 now);
    bool make(u32 index, const Station &station, u32 now);

    eipoib_priv *const priv_;
    const u32 max_stations_;
    const u32 partition_places_;
    const u32 ageing_;
    const u16 untagged_pkey_;
    kxx::Guarded<Table> table_{"eipoib_vifs"};
};

} // namespace eipoib
