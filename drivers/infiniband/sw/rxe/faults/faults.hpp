// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A device's injected faults: its rules, and the outage that they may have caused.
//
// Until a rule is set, each place where something can go wrong pays one load and one branch, in
// watches(). What it then does is with its own code:
//
//   path/packet_faults.hpp          packets
//   transport/request_faults.hpp    work requests, and those of a peer
//   objects/late_completions.hpp    their completions
//   objects/object_faults.hpp       the device, the port, QPs, CQs and SRQs; verbs; page faults
//   runner/injector.hpp             all that happens at a time, and not on an occasion
#pragma once

#include <faults/grammar.hpp>
#include <kxx/atomic.hpp>
#include <kxx/lock.hpp>

namespace rxe::faults {

// What must be watched for besides the subjects of rules.
enum Condition : u16 {
    kPortIsDown = 1 << 11,
    kDeviceIsDead = 1 << 12,
    kCompletionsAreHeld = 1 << 13,
};

// Any context, but for add().
class Faults : kxx::Pinned {
public:
    explicit Faults(rxe_host_device *host) : host_(host) {}

    // Any of these subjects and conditions.
    bool watches(u32 any) const { return __builtin_expect((watched_.load() & any) != 0, false); }
    bool watches_packets() const { return watches(u32{kPacket} | kPortIsDown | kDeviceIsDead); }
    // Whether no packet may pass.
    bool is_cut_off() const { return watches(kPortIsDown | kDeviceIsDead); }
    void enter(Condition condition) { watched_.fetch_or(condition); }
    void leave(Condition condition) { watched_.fetch_and(~u32{condition}); }

    // Adds a rule for each line, or else none. May sleep.
    kxx::Result<> add(Text lines, u64 seed, Refusal &refusal);
    // Zero stands for all. A port that one of them took down comes up.
    kxx::Result<> remove(u32 number);
    // Of the first rule with a greater number, if there is one.
    bool report(u32 after, rxe_rule_report &report);

    // Every rule counts the occasion, and the first that fires decides it.
    Effect meet(const Occasion &occasion);
    // The number of a rule whose moment has come, or zero. It sets the alarm for the next.
    u32 take_due(u64 now);

    // The host calls the Injector no later than that; zero is at once. The Injector begins by
    // silencing the alarm, so whoever still has something to come must set it again.
    void set_alarm(u64 at);
    void silence_alarm() { alarm_.lock()->at = kNever; }
    // For the end of the device: the host is asked for nothing more.
    void stop() { alarm_.lock()->is_stopped = true; }

    // For the Injector: the port comes up if that is due.
    void mind_port(u64 now);

private:
    static constexpr u64 kNever = ~0ULL;

    struct Table {
        kxx::List<Rule> rules;
        u32 count = 0;
        u32 last_number = 0;
    };

    struct Alarm {
        u64 at = kNever;
        bool is_stopped = false;
    };

    struct Outage {
        u64 until = 0;
        u32 rule = 0; // that caused it
    };

    void watch(const Table &table, u64 now);
    void take_port_down(const Rule &cause);
    // If that rule took it down; zero stands for any.
    void bring_port_up(u32 rule);

    rxe_host_device *const host_;
    kxx::Atomic<u32> watched_;
    kxx::Guarded<Table> table_{"rxe rules"};
    kxx::Guarded<Outage> outage_{"rxe outage"};
    kxx::Guarded<Alarm> alarm_{"rxe alarm"};
};

} // namespace rxe::faults
