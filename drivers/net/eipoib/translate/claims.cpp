// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "claims.hpp"

#include "probes.hpp"

namespace eipoib {

bool Claims::Claim::take_question(u32 now)
{
    if (!announcements || now < ask_at)
        return false;
    if (questions == kMaxQuestions) {
        announcements = 0;
        return false;
    }
    // Questions come at 0, 1, 2, 4, 8... seconds, so each wait is as long as all before it.
    const u32 waited_so_far = (1U << questions++) / 2;
    ask_at = now + kxx::max(waited_so_far, 1U);
    return true;
}

Claims::Claim *Claims::Record::find(const Ipv6 &ip)
{
    for (Claim &claim : all())
        if (claim.ip == ip)
            return &claim;
    return nullptr;
}

Claims::Claim &Claims::Record::victim()
{
    for (Claim &claim : all())
        if (claim.basis == Basis::Guess)
            return claim;
    return claims[evictions++ % kMaxAddresses];
}

void Claims::Record::renew()
{
    for (Claim &claim : all())
        claim.renew();
}

Claims::Record *Claims::Table::find(const Station &station)
{
    for (Record &record : all())
        if (record.station == station)
            return &record;
    return nullptr;
}

Claims::Claim *Claims::Table::find(const Station &station, const Ipv6 &ip)
{
    Record *record = find(station);
    return record ? record->find(ip) : nullptr;
}

// Returns whether the table has grown, which wakes the service. Replacing a claim does not count,
// so a station with ever new addresses cannot keep the service running.
bool Claims::enter(const Station &station, const Ipv6 &ip, Basis basis)
{
    auto table = table_.lock();
    Record *record = table->find(station);
    if (!record) {
        if (table->count == EIPOIB_MAX_STATIONS)
            return false;
        record = &table->records[table->count++];
        record->station = station;
        record->address = {};
        record->count = 0;
    }

    if (Claim *known = record->find(ip)) {
        known->basis = kxx::max(known->basis, basis);
    } else if (record->count < kMaxAddresses) {
        record->claims[record->count++] = {.ip = ip, .basis = basis};
        return true;
    } else if (basis == Basis::Claim) {
        record->victim() = {.ip = ip, .basis = basis};
    }
    return false;
}

void Claims::note(const Station &station, const Ipv6 &ip, Basis basis)
{
    if (is_one_host(ip) && enter(station, ip, basis))
        eipoib_host_wake(priv_);
}

bool Claims::is_unannounced(const Station &station, const Ipv6 &ip)
{
    auto table = table_.lock();
    const Claim *claim = table->find(station, ip);
    return claim && claim->announcements;
}

void Claims::announced(const Station &station, const Ipv6 &ip)
{
    auto table = table_.lock();
    if (Claim *claim = table->find(station, ip); claim && claim->announcements) {
        claim->basis = Basis::Claim;
        claim->announcements--;
    }
}

void Claims::stop_asking_ipv4(const Station &station)
{
    auto table = table_.lock();
    if (Record *record = table->find(station))
        for (Claim &claim : record->all())
            if (is_mapped(claim.ip))
                claim.announcements = 0;
}

// Returns whether announcements are still to be made.
bool Claims::review(u32 index, const Address &address, u32 now, Questions &questions)
{
    auto table = table_.lock();
    Record &record = table->records[index];
    if (kxx::exchange(record.address, address) != address)
        record.renew();

    bool unfinished = false;
    for (u32 at = record.count; at-- > 0;) {
        Claim &claim = record.claims[at];
        if (claim.take_question(now))
            questions.about[questions.count++] = claim.ip;
        if (claim.announcements)
            unfinished = true;
        else if (claim.basis == Basis::Guess)
            claim = record.claims[--record.count];
    }
    return unfinished;
}

bool Claims::service(Vifs &vifs, u32 now)
{
    bool again = false;
    for (u32 index = table_.lock()->count; index-- > 0;) {
        const Station station = table_.lock()->records[index].station;
        const eipoib_vif *vif = vifs.find(station);
        Address address{};
        if (vif)
            eipoib_host_vif_address(vif, &address);

        Questions questions;
        if (review(index, address, now, questions))
            again = true;
        else if (!vif)
            forget(station);
        ask(station, questions);
    }
    return again;
}

void Claims::probe(const Station &station)
{
    Questions questions;
    {
        auto table = table_.lock();
        if (Record *record = table->find(station))
            for (const Claim &claim : record->all())
                questions.about[questions.count++] = claim.ip;
    }
    ask(station, questions);
}

void Claims::ask(const Station &station, const Questions &questions)
{
    for (const Ipv6 &ip : kxx::Span(questions.about, questions.count))
        probe_station(priv_, station, ip);
}

void Claims::renew_all()
{
    auto table = table_.lock();
    for (Record &record : table->all())
        record.renew();
}

void Claims::forget(const Station &station)
{
    auto table = table_.lock();
    if (Record *record = table->find(station))
        *record = table->records[--table->count];
}

} // namespace eipoib
