// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A rule says what to match, what to do, and when. docs/faults.md is its manual.
//
// Whatever can go wrong describes itself as an Occasion, with the faults that could really happen
// to it. A rule counts the occasions that it matches, and its schedule picks those on which it
// fires. The code that described the occasion then brings the Effect about.
#pragma once

#include <kxx/list.hpp>
#include <types.h>
#include <wire/mad.hpp>
#include <wire/numbers.hpp>
#include <wire/opcode.hpp>

namespace rxe::faults {

// These three are sets of bits.
enum Subject : u16 {
    kPacket = 1 << 0,
    kSend = 1 << 1,    // a send request
    kReceive = 1 << 2, // a receive request, as a message reaches it
    kRemote = 1 << 3,  // a peer's request
    kVerb = 1 << 4,
    kDevice = 1 << 5,
    kPort = 1 << 6,
    kQp = 1 << 7,
    kCq = 1 << 8,
    kSrq = 1 << 9,
    kPage = 1 << 10, // a QP's page fault

    kRequests = kSend | kReceive | kRemote,
    kObjects = kDevice | kPort | kQp | kCq | kSrq,
    kAnySubject = kPacket | kRequests | kVerb | kObjects | kPage,
};

enum Action : u16 {
    kNothing = 0,
    kDrop = 1 << 0,
    kDelay = 1 << 1,
    kDuplicate = 1 << 2,
    kReorder = 1 << 3,
    kCorrupt = 1 << 4,
    kStatus = 1 << 5,
    kRnr = 1 << 6,
    kLate = 1 << 7,
    kErrno = 1 << 8,
    kFatal = 1 << 9,
    kDown = 1 << 10,
    kUp = 1 << 11,
    kOverrun = 1 << 12,
    kLimit = 1 << 13,
    kFail = 1 << 14,
};

enum Operation : u16 {
    kOpSend = 1 << 0,
    kOpWrite = 1 << 1,
    kOpRead = 1 << 2,
    kOpAtomic = 1 << 3,
    kOpFlush = 1 << 4,
    kOpAtomicWrite = 1 << 5,
    kOpBind = 1 << 6,
    kOpInvalidate = 1 << 7,
    kOpRegister = 1 << 8,
    kOpReadResponse = 1 << 9,
    kOpAck = 1 << 10,
    kOpNak = 1 << 11,
    kOpCnp = 1 << 12,
    kOpUnknown = 1 << 13,

    kOneSided = kOpWrite | kOpRead | kOpAtomic | kOpFlush | kOpAtomicWrite,
    kForThePeer = kOpSend | kOneSided,
    kForThisSide = kOpBind | kOpInvalidate | kOpRegister,
    kResponses = kOpReadResponse | kOpAck | kOpNak | kOpCnp,
    kAnyOperation = kForThePeer | kForThisSide | kResponses | kOpUnknown,
};

Operation operation_of(Kind kind);

// A set of completion statuses.
constexpr u16 status_bit(rxe_wc_status status)
{
    return u16(1U << status);
}

// Those with which the specification lets such a request end.
u16 statuses_for(Subject subject, u16 operations, bool reliable);

// A QP of this device, and for a packet the address at the other end.
struct End {
    bool present = false;
    Qpn qpn = kNoQpn;
    Gid peer{};
};

struct Occasion {
    u16 subjects;
    u16 actions;
    u16 statuses = 0;
    u16 operation = kAnyOperation;
    // A packet between two QPs of this device has both. What is not a packet has only the first.
    End from{.present = true};
    End to{};
    u32 code = 0;                         // a packet's opcode, or an rxe_verb
    const mad::Header *mad = nullptr;     // if the packet is one
    const rxe_process *process = nullptr; // null for the kernel
    u64 wr_id = 0;
    u32 due_rule = 0; // the rule whose time has come, if that is the occasion
};

struct Effect {
    Action action = kNothing;
    Subject subject{};
    u32 code = 0;     // a status or an errno
    u64 duration = 0; // nanoseconds: of a delay, or of a port's outage if that has an end

    explicit operator bool() const { return action != kNothing; }
};

// A value that a rule may insist on.
template <typename T>
struct Wanted {
    bool is_set = false;
    T value{};

    bool admits(const T &actual) const { return !is_set || value == actual; }
};

struct MadMatch {
    bool is_set = false; // so only a MAD matches
    bool any_smp = false;
    Wanted<u32> management_class;
    Wanted<u32> method;
    Wanted<u32> attribute;

    bool admits(const mad::Header *header) const;
};

struct Match {
    bool inbound = true;
    bool outbound = true;
    u16 operations = kAnyOperation;
    u32 peer_count = 0;
    Gid peers[RXE_MAX_RULE_PEERS]{};
    Wanted<Qpn> qpn;
    Wanted<u32> code;
    MadMatch mad;
    Wanted<u32> pid;
    Wanted<u64> wr_id;
    char process[RXE_PROCESS_NAME_BYTES]{}; // or empty

    bool admits(const Occasion &occasion) const;

private:
    bool admits(const End &end) const;
    bool admits(const rxe_process *actual) const;
};

struct Schedule {
    static constexpr u32 kCertain = 1'000'000;
    static constexpr u64 kUnlimited = ~0ULL;

    u64 nth = 0; // the first match on which it may fire, if that is given
    u64 times = kUnlimited;
    Wanted<u32> chance; // in parts of kCertain
    Wanted<u64> seed;
    u64 after = 0;  // nanoseconds from when it is set, before which nothing counts
    u64 window = 0; // nanoseconds from its first firing, if it then ends
};

class Rule : public kxx::ListNode<Rule> {
public:
    Match match;
    Effect effect;
    Schedule schedule;
    char text[RXE_MAX_RULE_BYTES + 1]{};

    void start(u32 number, u64 device_seed, u64 now);
    u32 number() const { return number_; }

    // A rule for an object counts that object's requests if it has nth or chance. Otherwise it has
    // one moment, at which each object is an occasion.
    bool is_timed() const
    {
        return (effect.subject & kObjects) && !schedule.nth && !schedule.chance.is_set;
    }
    // When that is, or zero if it has none to come.
    u64 moment() const { return is_timed() && !had_moment_ ? from_ : 0; }
    void pass_moment() { had_moment_ = true; }

    // Counts the occasion if it matches. Returns whether the rule fires, if it may.
    bool meet(const Occasion &occasion, u64 now, bool may_fire);
    bool is_spent(u64 now) const { return fired_ >= schedule.times || now >= until_; }
    void report(rxe_rule_report &report) const;

private:
    bool matches(const Occasion &occasion) const;

    u32 number_ = 0;
    bool had_moment_ = false;
    u64 seed_ = 0;
    u64 from_ = 0;
    u64 until_ = ~0ULL;
    u64 matched_ = 0;
    u64 fired_ = 0;
};

} // namespace rxe::faults
