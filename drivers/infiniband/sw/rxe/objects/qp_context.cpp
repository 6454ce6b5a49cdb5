// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/qp_context.hpp>

namespace rxe {
namespace {

constexpr Service service_of(u32 type)
{
    if (type == RXE_QPT_RC)
        return Service::Rc;
    return type == RXE_QPT_UC ? Service::Uc : Service::Ud;
}

} // namespace

QpContext::QpContext(const rxe_qp_init &init, const ProtectionDomain &domain,
                     CompletionQueue &sends, CompletionQueue &receives)
    : adapter(domain.adapter), pd(domain), send_cq(sends), receive_cq(receives), host(init.host),
      service(service_of(init.type)), is_smi(init.type == RXE_QPT_SMI),
      is_gsi(init.type == RXE_QPT_GSI), user(init.user)
{
}

Result<> QpContext::check(const rxe_qp_attr &wanted, u32 mask) const
{
    auto outside = [mask](rxe_qp_mask field, u32 value, u32 low, u32 high) {
        return (mask & field) && (value < low || value > high);
    };

    if (mask & RXE_QP_ALT_PATH)
        return Errno::NotSupported;
    if (outside(RXE_QP_STATE, wanted.state, RXE_QPS_RESET, RXE_QPS_ERR) ||
        outside(RXE_QP_PKEY_INDEX, wanted.pkey_index, 0, RXE_MAX_PKEYS - 1) ||
        outside(RXE_QP_PATH_MTU, wanted.mtu, 256, RXE_MAX_MTU) ||
        outside(RXE_QP_DEST_QPN, wanted.dest_qpn, 0, kMask24) ||
        outside(RXE_QP_MAX_QP_RD_ATOMIC, wanted.max_rd_atomic, 0, RXE_MAX_RD_ATOMIC) ||
        outside(RXE_QP_MAX_DEST_RD_ATOMIC, wanted.max_dest_rd_atomic, 0, RXE_MAX_RD_ATOMIC) ||
        outside(RXE_QP_TIMEOUT, wanted.timeout, 0, 31) ||
        outside(RXE_QP_MIN_RNR_TIMER, wanted.min_rnr_timer, 0, 31) ||
        outside(RXE_QP_RETRY_CNT, wanted.retry_count, 0, 7) ||
        outside(RXE_QP_RNR_RETRY, wanted.rnr_retry, 0, 7))
        return Errno::Invalid;
    if ((mask & RXE_QP_AV) && state() == RXE_QPS_SQD && attr.draining)
        return Errno::Busy;
    return {};
}

void QpContext::apply(const rxe_qp_attr &wanted, u32 mask)
{
    auto take = [&](rxe_qp_mask field, auto rxe_qp_attr::*member) {
        if (mask & field)
            attr.*member = wanted.*member;
    };

    take(RXE_QP_ACCESS_FLAGS, &rxe_qp_attr::access);
    take(RXE_QP_PKEY_INDEX, &rxe_qp_attr::pkey_index);
    take(RXE_QP_QKEY, &rxe_qp_attr::qkey);
    take(RXE_QP_TIMEOUT, &rxe_qp_attr::timeout);
    take(RXE_QP_RETRY_CNT, &rxe_qp_attr::retry_count);
    take(RXE_QP_RNR_RETRY, &rxe_qp_attr::rnr_retry);
    take(RXE_QP_RQ_PSN, &rxe_qp_attr::rq_psn);
    take(RXE_QP_SQ_PSN, &rxe_qp_attr::sq_psn);
    take(RXE_QP_MAX_QP_RD_ATOMIC, &rxe_qp_attr::max_rd_atomic);
    take(RXE_QP_MAX_DEST_RD_ATOMIC, &rxe_qp_attr::max_dest_rd_atomic);
    take(RXE_QP_MIN_RNR_TIMER, &rxe_qp_attr::min_rnr_timer);
    take(RXE_QP_DEST_QPN, &rxe_qp_attr::dest_qpn);
    if (mask & RXE_QP_PATH_MTU) {
        path_mtu = u16(wanted.mtu);
        attr.mtu = kxx::min(wanted.mtu, adapter.packet_limit.load());
    }
    if (!(mask & RXE_QP_STATE))
        return;

    const auto to = rxe_qp_state(wanted.state);
    const rxe_qp_state from = state_.exchange(to);
    trace(from, to);
    if (to == RXE_QPS_RESET) {
        attr = {};
        path_mtu = 0;
    }
    if (to != from) {
        attr.draining = to == RXE_QPS_SQD;
        attr.notify_drained = (mask & RXE_QP_EN_SQD_ASYNC_NOTIFY) && wanted.notify_drained;
    }
}

bool QpContext::fail()
{
    const rxe_qp_state from = state_.exchange(RXE_QPS_ERR);
    if (from == RXE_QPS_ERR)
        return false;
    trace(from, RXE_QPS_ERR);
    rxe_host_qp_schedule(host);
    return true;
}

void QpContext::fail_fatally()
{
    if (fail())
        raise(RXE_EVENT_QP_FATAL);
}

// Without acknowledgements the two directions are independent, and receiving goes on.
void QpContext::fail_send_queue()
{
    rxe_qp_state from = state();
    if (service == Service::Rc)
        fail();
    else if (from != RXE_QPS_ERR && state_.compare_exchange(from, RXE_QPS_SQE))
        trace(from, RXE_QPS_SQE);
}

void QpContext::complete(CompletionQueue &cq, rxe_completion &completion, bool solicited)
{
    completion.qp = host;
    completion.entry.qpn = qpn.value();
    completion.entry.port = 1;
    LateCompletions &late = adapter.late_completions;
    if (!late.may_hold() || !late.hold(*this, completion, solicited))
        push(cq, completion, solicited);
}

void QpContext::trace(rxe_qp_state from, rxe_qp_state to) const
{
    if (from != to)
        rxe_host_trace_state(adapter.host, qpn.value(), from, to);
}

} // namespace rxe
