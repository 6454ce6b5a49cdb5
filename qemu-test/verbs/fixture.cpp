// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "fixture.hpp"

#include <algorithm>
#include <cstring>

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

void connect(ibv_qp *qp, const Node &from, const Node &to, uint32_t qpn, const Connection &how)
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
        .ah_attr = from.path_to(to.gid(how.family).gid),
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

testing::AssertionResult quiet(ibv_cq *cq)
{
    if (std::optional<ibv_wc> polled = poll(cq, lull))
        return testing::AssertionFailure() << "request " << polled->wr_id << " completed with "
                                           << ibv_wc_status_str(polled->status);
    return testing::AssertionSuccess();
}

testing::AssertionResult same(std::span<const uint8_t> seen, std::span<const uint8_t> expected)
{
    if (std::ranges::equal(seen, expected))
        return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "byte " << std::ranges::mismatch(seen, expected).in1 - seen.begin() << " of "
           << expected.size() << " differs";
}

std::vector<uint8_t> snapshot(Bytes bytes)
{
    return {bytes.begin(), bytes.end()};
}

Pair Verbs::join(ibv_qp *sender, ibv_qp *receiver, const Connection &how)
{
    connect(sender, near, far, receiver->qp_num, how);
    connect(receiver, far, near, sender->qp_num, how);
    return {sender, receiver};
}

Pair Verbs::pair(ibv_qp_type type, const Connection &how)
{
    return join(near.new_qp({.type = type}), far.new_qp({.type = type}), how);
}

Work Verbs::work(ibv_wr_opcode opcode, size_t length) const
{
    return {opcode, {near.memory.sge(0, length)}, far.memory.address(), far.memory.mr->rkey};
}

Work Verbs::datagram(const ibv_qp *to, size_t length, Family family)
{
    return {.sges = {near.memory.sge(0, length)},
            .ah = near.new_ah(far.gid(family).gid),
            .qpn = to->qp_num};
}

ibv_wc Verbs::execute(ibv_qp *qp, const Work &work, ibv_wc_status status)
{
    post(qp, work);
    return completion(qp->send_cq, status);
}

void Verbs::exchange(Pair qps)
{
    constexpr size_t length = 300;
    bool connected = qps.sender->qp_type != IBV_QPT_UD;
    size_t header = connected ? 0 : grh_size;

    randomize(near.memory.at(0, length));
    receive(qps.receiver, {far.memory.sge(0, header + length)});
    execute(qps.sender, connected ? work(IBV_WR_SEND, length) : datagram(qps.receiver, length));
    EXPECT_EQ(completion(qps.receiver->recv_cq).byte_len, header + length);
    EXPECT_TRUE(same(far.memory.at(header, length), near.memory.at(0, length)));
}

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    if (argc != 3) {
        std::fprintf(stderr, "usage: %s [GoogleTest options] DEVICE DEVICE\n", argv[0]);
        return 2;
    }
    Verbs::near_device = argv[1];
    Verbs::far_device = argv[2];
    return RUN_ALL_TESTS();
}
