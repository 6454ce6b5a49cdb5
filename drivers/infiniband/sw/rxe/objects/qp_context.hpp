// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/adapter.hpp>
#include <objects/completion_queue.hpp>
#include <objects/page_waits.hpp>
#include <wire/opcode.hpp>

namespace rxe {

// What the two halves of a QP share: its identity, attributes and state.
//
// Attributes change only while neither half runs. Either half may make the state worse at any
// time, so the state alone is atomic.
class QpContext : kxx::Pinned {
public:
    QpContext(const rxe_qp_init &init, const ProtectionDomain &domain, CompletionQueue &sends,
              CompletionQueue &receives);

    Adapter &adapter;
    const ProtectionDomain &pd;
    CompletionQueue &send_cq;
    CompletionQueue &receive_cq;
    rxe_host_qp *const host;
    const Service service;
    const bool is_smi;
    const bool is_gsi;
    const bool user;
    Qpn qpn;
    rxe_qp_attr attr{}; // its `mtu` is what a packet holds, which may be less than `path_mtu`
    PageWaits page_waits;
    u16 path_mtu = 0;

    rxe_qp_state state() const { return state_.load(); }
    bool is_special() const { return is_smi || is_gsi; }
    bool can_receive() const { return state() >= RXE_QPS_RTR && state() < RXE_QPS_ERR; }
    bool can_send() const { return state() == RXE_QPS_RTS || state() == RXE_QPS_SQD; }
    Pkey pkey() const { return adapter.partitions.at(attr.pkey_index); }
    u32 qkey() const { return is_gsi ? kGsiQkey : is_smi ? adapter.smp_qkey.load() : attr.qkey; }
    Claim claim(u32 access) const { return {&pd, qpn, access}; }

    // Of the attributes that `mask` names. The address is the Path's.
    Result<> check(const rxe_qp_attr &wanted, u32 mask) const;
    void apply(const rxe_qp_attr &wanted, u32 mask);

    // Enters the error state, and asks for the run that flushes the queues. Returns false if the
    // QP was there already.
    bool fail();
    // The same with an event, as when an adapter can do no more for a QP.
    void fail_fatally();
    // A send has completed in error.
    void fail_send_queue();

    // Fills in what identifies the QP, and pushes it, now or late.
    void complete(CompletionQueue &cq, rxe_completion &completion, bool solicited);
    // An overrun of the CQ is fatal to the QP.
    void push(CompletionQueue &cq, const rxe_completion &completion, bool solicited)
    {
        if (!cq.push(completion, solicited))
            fail_fatally();
    }
    void raise(rxe_event event) const { rxe_host_qp_event(host, event); }
    void raise_after_completions(rxe_event event) const
    {
        adapter.late_completions.release_all(*this);
        raise(event);
    }

private:
    void trace(rxe_qp_state from, rxe_qp_state to) const;

    kxx::Atomic<rxe_qp_state> state_{RXE_QPS_RESET};
};

} // namespace rxe
