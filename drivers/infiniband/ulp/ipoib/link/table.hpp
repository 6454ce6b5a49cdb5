// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A bounded table of destinations, shared by two sides.
//
// The transmit side looks a key up, in atomic context and on many CPUs. It gets a copy of the
// entry's View. An unknown key gets a new entry, whose View is pending, and a packet can wait
// there.
//
// The service side, one thread that may sleep, does the work: it owns each entry's State,
// publishes Views, and alone removes entries. So it can hold an entry without holding the lock.
#pragma once

#include "host.h"

#include <ipoib/rules.hpp>
#include <kxx/list.hpp>
#include <kxx/lock.hpp>

namespace ipoib {

constexpr u32 kMaxWaitingPerEntry = 64; // the fragments of the longest packet
constexpr u32 kMaxWaitingPerTable = 256;

template <typename Key, typename View, typename State>
class Table : kxx::Pinned {
    static_assert(__has_unique_object_representations(Key) && sizeof(Key) % sizeof(u32) == 0);

    struct Backlog {
        sk_buff *packets[kMaxWaitingPerEntry];
        u32 count;
    };

public:
    class Entry : public kxx::ListNode<Entry> {
    public:
        explicit Entry(const Key &key) : key(key) {}

        const Key key;
        State state{};

    private:
        friend Table;

        // Under the lock.
        Entry *chain_ = nullptr;
        View view_{};
        Backlog backlog_{};
        bool used_ = false;
        bool doubted_ = false;
    };

    struct Found {
        bool exists = false; // false if there is no room for the entry
        bool kept = false;   // the packet now waits in the table
        View view{};
    };

    Table(ipoib_priv *priv, const char *name, u32 capacity, u32 seed)
        : priv_(priv), capacity_(capacity), seed_(seed), shared_(name)
    {
    }
    ~Table() { clear(); }

    // The transmit side. `packet`, if not null, would like to wait while the View is pending.
    Found use(const Key &key, sk_buff *packet)
    {
        Found found;
        bool created = false;
        {
            auto shared = shared_.lock();
            Entry *entry = *link_to(*shared, key);
            if (!entry) {
                entry = create(*shared, key);
                created = true;
            }
            if (!entry)
                return found;
            entry->used_ = true;
            found = {true, packet && entry->view_.pending() && keep(*shared, *entry, packet),
                     entry->view_};
        }
        if (created)
            ipoib_host_wake(priv_);
        return found;
    }

    void doubt(const Key &key)
    {
        auto shared = shared_.lock();
        if (Entry *entry = *link_to(*shared, key))
            entry->doubted_ = true;
    }

    // The rest is the service side.

    // Calls `step` on each entry, and removes those for which it returns false.
    template <typename Step>
    void sweep(Step step)
    {
        entries_.splice(shared_.lock()->fresh);
        for (Entry *entry = entries_.front(), *next = nullptr; entry; entry = next) {
            next = kxx::List<Entry>::next(*entry);
            if (!step(*entry))
                remove(*entry);
        }
    }

    void clear()
    {
        sweep([](Entry &) { return false; });
    }

    bool empty() const { return entries_.empty(); }
    Entry *find(const Key &key) { return *link_to(*shared_.lock(), key); }

    // Whether the transmit side has come by since this was last asked.
    bool take_used(Entry &entry)
    {
        auto shared = shared_.lock();
        return kxx::exchange(entry.used_, false);
    }

    bool take_doubted(Entry &entry)
    {
        auto shared = shared_.lock();
        return kxx::exchange(entry.doubted_, false);
    }

    // The waiting packets try again, and are the first to meet the new View.
    void publish(Entry &entry, const View &view)
    {
        if (auto shared = shared_.lock(); entry.backlog_.count == 0) {
            entry.view_ = view;
            return;
        }

        Backlog backlog{};
        ipoib_host_pause(priv_);
        {
            auto shared = shared_.lock();
            entry.view_ = view;
            backlog = take_backlog(*shared, entry);
        }
        ipoib_host_resume(priv_, backlog.packets, backlog.count);
    }

private:
    static constexpr u32 kBucketBits = 8;

    struct Shared {
        Entry *buckets[1 << kBucketBits]{};
        kxx::List<Entry> fresh{}; // not yet seen by the service side
        u32 entries = 0;
        u32 waiting = 0;
    };

    // The pointer that leads to the key's entry, or the null that ends its chain.
    Entry **link_to(Shared &shared, const Key &key) const
    {
        Entry **link = &shared.buckets[ipoib_rules::hash(key, seed_) >> (32 - kBucketBits)];
        while (*link && (*link)->key != key)
            link = &(*link)->chain_;
        return link;
    }

    Entry *create(Shared &shared, const Key &key)
    {
        if (shared.entries == capacity_)
            return nullptr;
        auto made = kxx::make<Entry>(KXX_ATOMIC, key);
        if (!made)
            return nullptr;
        shared.fresh.push_back(made.take());
        shared.entries++;
        return *link_to(shared, key) = shared.fresh.back();
    }

    static bool keep(Shared &shared, Entry &entry, sk_buff *packet)
    {
        Backlog &backlog = entry.backlog_;
        if (backlog.count == kMaxWaitingPerEntry || shared.waiting == kMaxWaitingPerTable)
            return false;
        ipoib_host_keep(packet);
        backlog.packets[backlog.count++] = packet;
        shared.waiting++;
        return true;
    }

    static Backlog take_backlog(Shared &shared, Entry &entry)
    {
        shared.waiting -= entry.backlog_.count;
        return kxx::exchange(entry.backlog_, Backlog{});
    }

    void remove(Entry &entry)
    {
        Backlog backlog{};
        {
            auto shared = shared_.lock();
            *link_to(*shared, entry.key) = entry.chain_;
            shared->entries--;
            backlog = take_backlog(*shared, entry);
        }
        for (u32 i = 0; i < backlog.count; i++)
            ipoib_host_drop(priv_, backlog.packets[i], IPOIB_DROP_UNREACHABLE);
        entries_.remove(entry);
    }

    ipoib_priv *const priv_;
    const u32 capacity_;
    const u32 seed_;
    kxx::Guarded<Shared> shared_;
    kxx::List<Entry> entries_;
};

} // namespace ipoib
