// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/recovery.hpp>
#include <transport/request_faults.hpp>

namespace rxe {
namespace {

constexpr Key kNobodysKey{kMask24, 0};

faults::Operation operation_posted(const Wqe &wqe)
{
    switch (wqe.request.opcode) {
    case RXE_WR_BIND_MW:
        return faults::kOpBind;
    case RXE_WR_LOCAL_INV:
        return faults::kOpInvalidate;
    case RXE_WR_REG_MR:
        return faults::kOpRegister;
    default:
        return faults::operation_of(wqe.kind);
    }
}

faults::Occasion occasion_for(const QpContext &qp, faults::Subject subject,
                              faults::Operation operation)
{
    faults::Occasion occasion = occasion_of(qp, subject, faults::kStatus);
    occasion.operation = operation;
    occasion.statuses = faults::statuses_for(subject, operation, qp.service == Service::Rc);
    return occasion;
}

faults::Occasion occasion_for(const QpContext &qp, const Wqe &wqe)
{
    faults::Occasion occasion = occasion_for(qp, faults::kSend, operation_posted(wqe));
    auto unless = [&](bool possible, rxe_wc_status status) {
        if (!possible)
            occasion.statuses &= ~faults::status_bit(status);
    };

    const bool takes_receive = wqe.kind == Kind::Send || (wqe.traits & kImmDt);
    unless(wqe.length > 0 && !wqe.is_inline, RXE_WC_LOC_PROT_ERR);
    unless(wqe.length > 0 || wqe.kind == Kind::Flush, RXE_WC_REM_ACCESS_ERR);
    unless(qp.attr.timeout != 0, RXE_WC_RETRY_EXC_ERR);
    unless(takes_receive && qp.attr.rnr_retry != kInfiniteRnrRetries, RXE_WC_RNR_RETRY_EXC_ERR);
    if (takes_receive && qp.service == Service::Rc)
        occasion.actions |= faults::kRnr;
    occasion.wr_id = wqe.request.wr_id;
    return occasion;
}

void spoil_key(Wqe &wqe)
{
    rxe_abi_request &request = wqe.request;
    if (is_atomic(wqe.kind))
        request.atomic.key = kNobodysKey.value();
    else if (wqe.kind == Kind::Flush)
        request.flush.key = kNobodysKey.value();
    else
        request.rdma.key = kNobodysKey.value();
}

void spoil_opcode(Wqe &wqe)
{
    wqe.kind = Kind::Send;
    wqe.length = wqe.sge_count = wqe.traits = 0;
    wqe.hidden = kFirst;
}

void bring_about(QpContext &qp, Wqe &wqe, rxe_wc_status status)
{
    switch (status) {
    case RXE_WC_WR_FLUSH_ERR:
        return qp.fail_fatally();
    case RXE_WC_REM_ACCESS_ERR:
        return spoil_key(wqe);
    case RXE_WC_REM_INV_REQ_ERR:
        return spoil_opcode(wqe);
    // No packet can make a sound peer report this. Its QP fails all the same.
    case RXE_WC_REM_OP_ERR:
        wqe.mishap = Mishap::RemoteOperation;
        return spoil_opcode(wqe);
    case RXE_WC_BAD_RESP_ERR:
        wqe.mishap = Mishap::BadResponse;
        break;
    case RXE_WC_RETRY_EXC_ERR:
        wqe.mishap = Mishap::Lost;
        break;
    case RXE_WC_RNR_RETRY_EXC_ERR:
        wqe.mishap = Mishap::NeverReady;
        break;
    default:
        wqe.status = status;
    }
}

} // namespace

void meet_send_faults(QpContext &qp, Wqe &wqe)
{
    meet_object_faults(qp, qp.send_cq, nullptr);
    if (!qp.can_send())
        return;
    const faults::Effect effect = qp.adapter.faults.meet(occasion_for(qp, wqe));
    if (effect.action == faults::kRnr)
        wqe.mishap = Mishap::NotReady;
    else if (effect)
        bring_about(qp, wqe, rxe_wc_status(effect.code));
}

faults::Effect meet_remote_faults(QpContext &qp, const Header &header, ReceiveQueue *srq)
{
    meet_object_faults(qp, qp.receive_cq, srq);
    if (!qp.can_receive())
        return {};
    return qp.adapter.faults.meet(
        occasion_for(qp, faults::kRemote, faults::operation_of(header.opcode.kind())));
}

faults::Effect meet_receive_faults(QpContext &qp, const Header &header, u64 wr_id)
{
    faults::Occasion occasion =
        occasion_for(qp, faults::kReceive, faults::operation_of(header.opcode.kind()));
    occasion.actions |= faults::kRnr;
    occasion.wr_id = wr_id;
    const faults::Effect effect = qp.adapter.faults.meet(occasion);
    if (effect.action != faults::kStatus || effect.code != RXE_WC_WR_FLUSH_ERR)
        return effect;
    qp.fail_fatally();
    return {};
}

} // namespace rxe
