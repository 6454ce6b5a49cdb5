// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/object_faults.hpp>

namespace rxe {
namespace {

// The port's faults are Faults' own to bring about.
faults::Effect meet_as_an_object(Adapter &adapter, faults::Occasion occasion)
{
    faults::Faults &all = adapter.faults;
    if (all.watches(faults::kDeviceIsDead))
        return {};
    occasion.actions |= all.watches(faults::kPortIsDown) ? faults::kUp : faults::kDown;
    const faults::Effect effect = all.meet(occasion);
    if (effect.subject == faults::kDevice) {
        all.enter(faults::kDeviceIsDead);
        all.set_alarm(0);
    }
    return effect;
}

} // namespace

faults::Occasion occasion_of(const QpContext &qp, u16 subjects, u16 actions)
{
    return {.subjects = subjects,
            .actions = actions,
            .from = {true, qp.qpn},
            .process = rxe_host_qp_owner(qp.host)};
}

void meet_object_faults(QpContext &qp, CompletionQueue &cq, ReceiveQueue *srq, u16 subjects,
                        u32 due_rule)
{
    const bool is_working = qp.state() != RXE_QPS_RESET && qp.state() != RXE_QPS_ERR;
    if (!is_working)
        subjects &= ~faults::kQp;
    if (qp.user ? cq.has_failed() : !is_working)
        subjects &= ~faults::kCq;
    if (!srq || srq->has_failed())
        subjects &= ~faults::kSrq;
    const u16 limit = srq && srq->limit() ? faults::kLimit : faults::kNothing;
    faults::Occasion occasion =
        occasion_of(qp, subjects, u16(faults::kFatal | faults::kOverrun) | limit);
    occasion.due_rule = due_rule;

    const faults::Effect effect = meet_as_an_object(qp.adapter, occasion);
    if (effect.subject == faults::kCq)
        cq.fail();
    if (effect.subject == faults::kQp || (effect.subject == faults::kCq && !qp.user))
        qp.fail_fatally();
    else if (effect.subject == faults::kDevice && !qp.is_special())
        qp.fail();
    else if (srq && effect.action == faults::kLimit)
        srq->reach_limit();
    else if (srq && effect.subject == faults::kSrq)
        srq->fail();
}

faults::Effect meet_page_faults(const QpContext &qp)
{
    if (!qp.adapter.faults.watches(faults::kPage))
        return {};
    return qp.adapter.faults.meet(occasion_of(qp, faults::kPage, faults::kDelay | faults::kFail));
}

void meet_device_faults(Adapter &adapter, u32 due_rule)
{
    meet_as_an_object(adapter, {.subjects = faults::kDevice | faults::kPort,
                                .actions = faults::kFatal,
                                .due_rule = due_rule});
}

Result<> meet_verb_faults(Adapter &adapter, rxe_verb verb, const rxe_process *process)
{
    if (adapter.faults.watches(faults::kDeviceIsDead))
        return Errno::Io;
    if (!adapter.faults.watches(faults::kVerb))
        return {};
    const faults::Occasion occasion{
        .subjects = faults::kVerb, .actions = faults::kErrno, .code = verb, .process = process};
    return Errno(adapter.faults.meet(occasion).code);
}

} // namespace rxe
