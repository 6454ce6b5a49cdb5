// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <faults/faults.hpp>

namespace rxe::faults {

using kxx::Errno;

kxx::Result<> Faults::add(Text lines, u64 seed, Refusal &refusal)
{
    auto refuse_as_too_many = [&](Text line) {
        refusal = {take_word(line), "begins one rule too many: a device takes 64"};
        return Errno::NoSpace;
    };

    kxx::List<Rule> fresh;
    u32 count = 0;
    Text last;
    while (!lines.empty()) {
        Text commented = take_until(lines, '\n');
        const Text line = trimmed(take_until(commented, '#'));
        if (line.empty())
            continue;
        if (++count > RXE_MAX_RULES)
            return refuse_as_too_many(line);
        fresh.push_back(KXX_TRY(kxx::make<Rule>(KXX_MAY_SLEEP)));
        refusal = parse(line, *fresh.back());
        if (refusal)
            return Errno::Invalid;
        last = line;
    }

    auto table = table_.lock();
    if (table->count + count > RXE_MAX_RULES)
        return refuse_as_too_many(last);
    const u64 now = rxe_host_now();
    for (Rule &rule : fresh) {
        rule.start(++table->last_number, seed, now);
        if (rule.is_timed())
            set_alarm(rule.moment());
    }
    table->count += count;
    table->rules.splice(fresh);
    watch(*table, now);
    return {};
}

kxx::Result<> Faults::remove(u32 number)
{
    kxx::List<Rule> removed; // freed once the lock is free
    auto table = table_.lock();
    for (Rule *next = table->rules.front(); next;) {
        Rule &rule = *kxx::exchange(next, kxx::List<Rule>::next(*next));
        if (number && rule.number() != number)
            continue;
        bring_port_up(rule.number());
        removed.push_back(table->rules.remove(rule));
        table->count--;
    }
    watch(*table, rxe_host_now());
    return number && removed.empty() ? Errno::NoEntry : Errno::None;
}

bool Faults::report(u32 after, rxe_rule_report &report)
{
    auto table = table_.lock();
    for (const Rule &rule : table->rules) {
        if (rule.number() > after) {
            rule.report(report);
            return true;
        }
    }
    return false;
}

// A rule that is spent costs nothing more, unless its last packet may wait to be overtaken.
void Faults::watch(const Table &table, u64 now)
{
    u32 subjects = 0;
    for (const Rule &rule : table.rules)
        if (!rule.is_timed() && (!rule.is_spent(now) || rule.effect.action == kReorder))
            subjects |= rule.effect.subject;
    if ((watched_.load() & kAnySubject) == subjects)
        return;
    watched_.fetch_or(subjects);
    watched_.fetch_and(subjects | ~u32{kAnySubject});
}

Effect Faults::meet(const Occasion &occasion)
{
    auto table = table_.lock();
    const u64 now = rxe_host_now();
    const Rule *fired = nullptr;
    for (Rule &rule : table->rules)
        if (rule.meet(occasion, now, !fired))
            fired = &rule;
    watch(*table, now);
    if (!fired)
        return {};
    // Under the lock, or the port could go down for a rule that has just been removed.
    if (fired->effect.action == kDown)
        take_port_down(*fired);
    else if (fired->effect.action == kUp)
        bring_port_up(0);
    return fired->effect;
}

u32 Faults::take_due(u64 now)
{
    auto table = table_.lock();
    Rule *first = nullptr;
    for (Rule &rule : table->rules)
        if (rule.moment() && (!first || rule.moment() < first->moment()))
            first = &rule;
    if (!first)
        return 0;
    set_alarm(first->moment());
    if (first->moment() > now)
        return 0;
    first->pass_moment();
    return first->number();
}

void Faults::set_alarm(u64 at)
{
    auto alarm = alarm_.lock();
    if (at >= alarm->at || alarm->is_stopped)
        return;
    alarm->at = at;
    rxe_host_faults_set_timer(host_, at);
}

void Faults::take_port_down(const Rule &cause)
{
    const u64 duration = cause.effect.duration;
    auto outage = outage_.lock();
    *outage = {duration ? rxe_host_now() + duration : kNever, cause.number()};
    enter(kPortIsDown);
    set_alarm(0);
}

void Faults::bring_port_up(u32 rule)
{
    auto outage = outage_.lock();
    if (rule && rule != outage->rule)
        return;
    outage->until = 0;
    set_alarm(0);
}

void Faults::mind_port(u64 now)
{
    auto outage = outage_.lock();
    if (now >= outage->until)
        leave(kPortIsDown);
    else
        set_alarm(outage->until);
}

} // namespace rxe::faults
