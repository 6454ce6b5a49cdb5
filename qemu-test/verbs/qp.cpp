// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "qp.hpp"

int try_post(ibv_qp *qp, Work work)
{
    ibv_send_wr *bad, request{
                          .wr_id = work.id,
                          .sg_list = work.sges.data(),
                          .num_sge = int(work.sges.size()),
                          .opcode = work.opcode,
                          .send_flags = work.flags,
                          .imm_data = work.immediate,
                      };

    if (qp->qp_type == IBV_QPT_UD)
        request.wr.ud = {work.ah, work.qpn, work.remote_qkey};
    else if (work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP || work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
        request.wr.atomic = {work.address, work.compare_add, work.swap, work.rkey};
    else
        request.wr.rdma = {work.address, work.rkey};
    return ibv_post_send(qp, &request, &bad);
}

void post(ibv_qp *qp, const Work &work)
{
    check(try_post(qp, work), "post a send");
}

int try_receive(ibv_qp *qp, std::vector<ibv_sge> sges, uint64_t id)
{
    ibv_recv_wr request{.wr_id = id, .sg_list = sges.data(), .num_sge = int(sges.size())};
    ibv_recv_wr *bad;

    return qp->srq ? ibv_post_srq_recv(qp->srq, &request, &bad) : ibv_post_recv(qp, &request, &bad);
}

void receive(ibv_qp *qp, const std::vector<ibv_sge> &sges, uint64_t id)
{
    check(try_receive(qp, sges, id), "post a receive");
}

int try_move(ibv_qp *qp, ibv_qp_state state)
{
    ibv_qp_attr attributes{.qp_state = state};

    return ibv_modify_qp(qp, &attributes, IBV_QP_STATE);
}

void move(ibv_qp *qp, ibv_qp_state state)
{
    check(try_move(qp, state), "change state");
}

ibv_qp_attr query(ibv_qp *qp)
{
    ibv_qp_attr attributes;
    ibv_qp_init_attr init;

    check(ibv_query_qp(qp, &attributes, IBV_QP_STATE | IBV_QP_CAP | IBV_QP_AV, &init), "query QP");
    return attributes;
}

void connect(ibv_qp *qp, const ibv_ah_attr &path, uint32_t qpn, const Connection &how)
{
    struct Step {
        ibv_qp_state state;
        int always, connected, reliable, datagram;
    };
    constexpr Step steps[] = {
        {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT, IBV_QP_ACCESS_FLAGS, 0, IBV_QP_QKEY},
        {IBV_QPS_RTR, 0, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER, 0},
        {IBV_QPS_RTS, IBV_QP_SQ_PSN, 0,
         IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC, 0},
    };
    ibv_qp_attr attributes{
        .path_mtu = how.mtu,
        .qkey = qkey,
        .rq_psn = how.psn,
        .sq_psn = how.psn,
        .dest_qp_num = qpn,
        .qp_access_flags = how.access,
        .ah_attr = path,
        .max_rd_atomic = how.reads,
        .max_dest_rd_atomic = how.reads,
        .min_rnr_timer = how.rnr_timer,
        .port_num = port,
        .timeout = how.timeout,
        .retry_cnt = how.retries,
        .rnr_retry = how.rnr_retries,
    };

    for (const Step &step : steps) {
        if (step.state > how.up_to)
            break;
        int mask = IBV_QP_STATE | step.always;
        mask |= qp->qp_type == IBV_QPT_UD ? step.datagram : step.connected;
        mask |= qp->qp_type == IBV_QPT_RC ? step.reliable : 0;
        attributes.qp_state = step.state;
        check(ibv_modify_qp(qp, &attributes, mask), "connect");
    }
}

void connect(ibv_qp *qp, const Node &from, const Node &to, uint32_t qpn, const Connection &how)
{
    connect(qp, from.path_to(to.gid(how.family).gid), qpn, how);
}

ibv_wc completion(ibv_cq *cq, ibv_wc_status status)
{
    std::optional<ibv_wc> polled = poll(cq);
    std::string expected = std::string("expected a completion with ") + ibv_wc_status_str(status);

    if (!polled)
        throw std::runtime_error(expected + ", got none");
    if (polled->status != status)
        throw std::runtime_error(expected + ", got " + ibv_wc_status_str(polled->status));
    return *polled;
}
