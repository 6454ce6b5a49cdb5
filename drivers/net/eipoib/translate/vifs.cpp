// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "vifs.hpp"

namespace eipoib {

Vifs::Entry *Vifs::Table::find(const Station &station)
{
    for (Entry &entry : all())
        if (entry.station == station)
            return &entry;
    return nullptr;
}

Vifs::Entry *Vifs::Table::add(const Station &station)
{
    stations += !is_listener(station);
    entries[count] = {.station = station};
    return &entries[count++];
}

void Vifs::Table::remove(Entry &entry)
{
    stations -= !is_listener(entry.station);
    entry = entries[--count];
}

Vifs::Vifs(eipoib_priv *priv, u32 max_stations, u32 partition_places, u32 ageing, u16 untagged_pkey)
    : priv_(priv), max_stations_(max_stations), partition_places_(partition_places),
      ageing_(ageing), untagged_pkey_(untagged_pkey)
{
    table_.lock()->add(listener_of(0))->pinned = true;
}

// One VIF too many for a partition would have no carrier, or would take the place of a PIF that is
// down.
bool Vifs::has_room_for_station(Table &table, u16 vlan) const
{
    const u16 pkey = pkey_of(vlan, untagged_pkey_);
    u32 taken = pkey == untagged_pkey_;
    for (const Entry &entry : table.all())
        taken += pkey_of(entry.station.vlan, untagged_pkey_) == pkey;
    return table.stations < max_stations_ && taken < partition_places_;
}

// A station is no use without its VLAN's listener, so it gets both entries or neither.
Vifs::Entry *Vifs::enter(Table &table, const Station &station, u32 now) const
{
    Entry *listener = table.find(listener_of(station.vlan));
    Entry *entry = table.find(station);
    if ((!listener && !table.has_room_for_listener()) ||
        (!entry && !is_listener(station) && !has_room_for_station(table, station.vlan)))
        return nullptr;

    if (!listener)
        listener = table.add(listener_of(station.vlan));
    if (!entry)
        entry = is_listener(station) ? listener : table.add(station);
    listener->used_at = now;
    entry->used_at = now;
    return entry;
}

Fate Vifs::use(const Station &station, u32 now, eipoib_vif *&vif)
{
    Fate fate = EIPOIB_PASS;
    bool added = false;
    {
        auto table = table_.lock();
        const u32 before = table->count;
        Entry *entry = enter(*table, station, now);
        added = table->count != before;

        if (!entry)
            fate = EIPOIB_TABLE_FULL;
        else if (entry->vif)
            vif = entry->vif;
        else if (entry->retry_at)
            fate = EIPOIB_NO_LINK;
        else
            fate = entry->waiting == EIPOIB_MAX_WAITING ? EIPOIB_BACKLOG_FULL : EIPOIB_WAIT;
        if (fate == EIPOIB_WAIT)
            entry->waiting++;
    }
    if (added)
        eipoib_host_wake(priv_);
    return fate;
}

void Vifs::touch(const Station &station, u32 now)
{
    auto table = table_.lock();
    if (Entry *entry = table->find(station))
        entry->used_at = now;
    if (Entry *listener = table->find(listener_of(station.vlan)))
        listener->used_at = now;
}

bool Vifs::has_qpn(u32 qpn)
{
    auto table = table_.lock();
    for (const Entry &entry : table->all())
        if (entry.vif && entry.qpn == qpn)
            return true;
    return false;
}

eipoib_vif *Vifs::find(const Station &station)
{
    auto table = table_.lock();
    const Entry *entry = table->find(station);
    return entry ? entry->vif : nullptr;
}

// Ends a VIF that is not wanted or does not work. Returns whether the entry should have one.
bool Vifs::retire(u32 index, bool up, u32 now)
{
    eipoib_vif *vif = table_.lock()->entries[index].vif;
    const bool works = vif && eipoib_host_vif_up(vif);
    bool wanted = false;
    {
        auto table = table_.lock();
        Entry &entry = table->entries[index];
        wanted = up && (entry.pinned || !has_aged(entry, now));
        if (wanted && (works || !vif))
            return true;
        if (wanted || entry.pinned)
            entry = {.station = entry.station, .used_at = entry.used_at, .pinned = entry.pinned};
        else
            table->remove(entry);
    }
    if (vif)
        eipoib_host_vif_destroy(vif);
    return wanted;
}

bool Vifs::make(u32 index, const Station &station, u32 now)
{
    Address address{};
    eipoib_vif *vif =
        eipoib_host_vif_create(priv_, &station, pkey_of(station.vlan, untagged_pkey_));
    if (vif)
        eipoib_host_vif_address(vif, &address);

    auto table = table_.lock();
    Entry &entry = table->entries[index];
    entry.vif = vif;
    entry.qpn = qpn_of(address);
    entry.retry_at = vif ? 0 : now + 1;
    return vif;
}

Vifs::Progress Vifs::service(bool up, u32 now)
{
    Progress progress;
    for (u32 index = table_.lock()->count; index-- > 0;) {
        if (!retire(index, up, now))
            continue;
        const Entry entry = table_.lock()->entries[index];
        if (entry.vif)
            continue;
        if (now >= entry.retry_at && make(index, entry.station, now))
            progress.made = true;
        else
            progress.failed = true;
    }

    // Every frame that waits is now offered again, also those of a station that came meanwhile.
    auto table = table_.lock();
    for (Entry &entry : table->all())
        entry.waiting = 0;
    return progress;
}

void Vifs::forget(const eipoib_vif *vif)
{
    auto table = table_.lock();
    for (Entry &entry : table->all()) {
        if (entry.vif != vif)
            continue;
        if (is_listener(entry.station))
            entry.vif = nullptr;
        else
            table->remove(entry);
        return;
    }
}

kxx::Result<> Vifs::pin(u16 vlan)
{
    auto table = table_.lock();
    Entry *entry = table->find(listener_of(vlan));
    if (!entry && !table->has_room_for_listener())
        return kxx::Errno::NoSpace;
    (entry ? entry : table->add(listener_of(vlan)))->pinned = true;
    return {};
}

void Vifs::unpin(u16 vlan)
{
    auto table = table_.lock();
    if (Entry *entry = table->find(listener_of(vlan)))
        entry->pinned = false;
}

} // namespace eipoib
