// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <faults/rule.hpp>

namespace rxe::faults {
namespace {

struct Possibility {
    rxe_wc_status status;
    Subject subject;
    u16 operations;
    bool needs_rc;
};

constexpr Possibility kPossibilities[] = {
    {RXE_WC_LOC_LEN_ERR, kSend, kForThePeer, false},
    {RXE_WC_LOC_QP_OP_ERR, kSend, kForThePeer | kForThisSide, false},
    {RXE_WC_LOC_PROT_ERR, kSend, kOpSend | kOpWrite | kOpRead | kOpAtomic, false},
    {RXE_WC_WR_FLUSH_ERR, kSend, kForThePeer | kForThisSide, false},
    {RXE_WC_MW_BIND_ERR, kSend, kForThisSide, false},
    {RXE_WC_BAD_RESP_ERR, kSend, kForThePeer, true},
    {RXE_WC_REM_INV_REQ_ERR, kSend, kForThePeer, true},
    {RXE_WC_REM_ACCESS_ERR, kSend, kOneSided, true},
    {RXE_WC_REM_OP_ERR, kSend, kForThePeer, true},
    {RXE_WC_RETRY_EXC_ERR, kSend, kForThePeer, true},
    {RXE_WC_RNR_RETRY_EXC_ERR, kSend, kOpSend | kOpWrite, true},

    {RXE_WC_LOC_LEN_ERR, kReceive, kOpSend, false},
    {RXE_WC_LOC_QP_OP_ERR, kReceive, kOpSend | kOpWrite, false},
    {RXE_WC_LOC_PROT_ERR, kReceive, kOpSend, false},
    {RXE_WC_WR_FLUSH_ERR, kReceive, kOpSend | kOpWrite, false},
    {RXE_WC_LOC_ACCESS_ERR, kReceive, kOpWrite, true},
    {RXE_WC_REM_INV_REQ_ERR, kReceive, kOpSend | kOpWrite, true},

    {RXE_WC_REM_INV_REQ_ERR, kRemote, kForThePeer, true},
    {RXE_WC_REM_ACCESS_ERR, kRemote, kOneSided, true},
    {RXE_WC_REM_OP_ERR, kRemote, kForThePeer, true},
};

// The number at `index` in a seed's sequence (SplitMix64), which depends on nothing else.
constexpr u64 draw(u64 seed, u64 index)
{
    u64 value = seed + index * 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

} // namespace

Operation operation_of(Kind kind)
{
    switch (kind) {
    case Kind::Send:
        return kOpSend;
    case Kind::Write:
        return kOpWrite;
    case Kind::Read:
        return kOpRead;
    case Kind::CompareSwap:
    case Kind::FetchAdd:
        return kOpAtomic;
    case Kind::Flush:
        return kOpFlush;
    case Kind::AtomicWrite:
        return kOpAtomicWrite;
    case Kind::ReadResponse:
        return kOpReadResponse;
    case Kind::Acknowledge:
    case Kind::AtomicAcknowledge:
        return kOpAck;
    case Kind::Cnp:
        return kOpCnp;
    default:
        return kOpUnknown;
    }
}

u16 statuses_for(Subject subject, u16 operations, bool reliable)
{
    u16 statuses = 0;
    for (const Possibility &each : kPossibilities)
        if (each.subject == subject && (each.operations & operations) &&
            (reliable || !each.needs_rc))
            statuses |= status_bit(each.status);
    return statuses;
}

bool MadMatch::admits(const mad::Header *header) const
{
    if (!is_set || !header)
        return !is_set;
    return (!any_smp || header->is_smp()) && management_class.admits(header->management_class) &&
           method.admits(header->method) && attribute.admits(header->attribute.get());
}

bool Match::admits(const Occasion &occasion) const
{
    return ((outbound && admits(occasion.from)) || (inbound && admits(occasion.to))) &&
           (operations & occasion.operation) && code.admits(occasion.code) &&
           mad.admits(occasion.mad) && wr_id.admits(occasion.wr_id) && admits(occasion.process);
}

bool Match::admits(const End &end) const
{
    bool is_peer = peer_count == 0;
    for (const Gid &peer : Span<const Gid>(peers, peer_count))
        is_peer |= peer == end.peer;
    return end.present && is_peer && qpn.admits(end.qpn);
}

bool Match::admits(const rxe_process *actual) const
{
    static constexpr rxe_process kKernel{0, "kernel"};
    const rxe_process &owner = actual ? *actual : kKernel;
    return pid.admits(owner.pid) &&
           (!process[0] || __builtin_memcmp(process, owner.name, sizeof(process)) == 0);
}

void Rule::start(u32 number, u64 device_seed, u64 now)
{
    number_ = number;
    seed_ = schedule.seed.is_set ? schedule.seed.value : u32(draw(device_seed, number));
    from_ = now + schedule.after;
}

// QP0 and QP1 serve everyone, so only a rule that names one has it in mind.
bool Rule::matches(const Occasion &occasion) const
{
    if (effect.subject != kPacket && occasion.from.qpn.value() <= kGsiQpn.value() &&
        !match.qpn.is_set)
        return false;
    if (effect.action == kStatus && !(occasion.statuses & status_bit(rxe_wc_status(effect.code))))
        return false;
    return (occasion.subjects & effect.subject) && (occasion.actions & effect.action) &&
           occasion.due_rule == (is_timed() ? number_ : 0) && match.admits(occasion);
}

bool Rule::meet(const Occasion &occasion, u64 now, bool may_fire)
{
    if (now < from_ || is_spent(now) || !matches(occasion))
        return false;
    matched_++;
    const Wanted<u32> &chance = schedule.chance;
    if (!may_fire || matched_ < schedule.nth ||
        (chance.is_set && draw(seed_, matched_) % Schedule::kCertain >= chance.value))
        return false;
    if (fired_++ == 0 && schedule.window)
        until_ = now + schedule.window;
    return true;
}

void Rule::report(rxe_rule_report &report) const
{
    report.number = number_;
    report.matched = matched_;
    report.fired = fired_;
    report.seed = seed_;
    report.was_given_seed = schedule.chance.is_set && !schedule.seed.is_set;
    __builtin_memcpy(report.text, text, sizeof(text));
}

} // namespace rxe::faults
