// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Injected faults of the device, its port, QPs, CQs and SRQs, of verbs, and of page faults.
#pragma once

#include <objects/qp_context.hpp>
#include <objects/receive_queue.hpp>

namespace rxe {

faults::Occasion occasion_of(const QpContext &qp, u16 subjects, u16 actions);

// A request of the QP's that uses these queues, or else the moment of `due_rule`. Only such
// `subjects` as are in working order can fail. The QP's caller must be inside its gate.
void meet_object_faults(QpContext &qp, CompletionQueue &cq, ReceiveQueue *srq,
                        u16 subjects = faults::kObjects, u32 due_rule = 0);
// The moment of a rule for the device or the port.
void meet_device_faults(Adapter &adapter, u32 due_rule);

// A page that the QP wants is about to be fetched.
faults::Effect meet_page_faults(const QpContext &qp);

// `process` is null for the kernel.
Result<> meet_verb_faults(Adapter &adapter, rxe_verb verb, const rxe_process *process);

// The same for a verb of a QP's. Consumers have no other way to drain a QP than to move it to the
// error state and post, and the kernel's warn if that fails. So it never does.
inline Result<> meet_verb_faults(const QpContext &qp, rxe_verb verb, u32 state)
{
    if (!qp.adapter.faults.watches(u32{faults::kVerb} | faults::kDeviceIsDead) || qp.is_special() ||
        state == RXE_QPS_ERR || state == RXE_QPS_RESET)
        return {};
    return meet_verb_faults(qp.adapter, verb, rxe_host_qp_owner(qp.host));
}

} // namespace rxe
