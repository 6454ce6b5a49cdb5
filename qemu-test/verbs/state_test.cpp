// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The states of a QP, flushing, and running out of retries.
#include "fixture.hpp"

#include <fstream>
#include <thread>

namespace {

struct Transport : Row {
    ibv_qp_type type;
};

constexpr Transport transports[] = {{"Rc", IBV_QPT_RC}, {"Uc", IBV_QPT_UC}, {"Ud", IBV_QPT_UD}};

struct State : VerbsTable<Transport> {
    ibv_qp *qp_in(ibv_qp_state state)
    {
        ibv_qp *qp = near.new_qp({.type = GetParam().type});

        connect(qp, near, far, qps.receiver->qp_num, {.up_to = state});
        return qp;
    }

    Pair qps = pair(GetParam().type);
    Work send = datagram(qps.receiver, 100);
};

TEST_P(State, NoneCanBeSkippedAndAnyCanBeLeft)
{
    constexpr std::pair<ibv_qp_state, ibv_qp_state> illegal[] = {
        {IBV_QPS_RESET, IBV_QPS_RTR}, {IBV_QPS_RESET, IBV_QPS_RTS}, {IBV_QPS_INIT, IBV_QPS_SQD},
        {IBV_QPS_RTR, IBV_QPS_SQD},   {IBV_QPS_RTS, IBV_QPS_RTR},   {IBV_QPS_RTS, IBV_QPS_SQE},
    };

    for (auto [from, to] : illegal) {
        ibv_qp *qp = qp_in(from);

        EXPECT_EQ(try_move(qp, to), EINVAL) << from << " to " << to;
        EXPECT_EQ(query(qp).qp_state, from);
        if (from != IBV_QPS_RESET) {
            EXPECT_EQ(try_move(qp, IBV_QPS_ERR), 0);
            EXPECT_EQ(try_move(qp, IBV_QPS_RTS), EINVAL);
        }
        EXPECT_EQ(try_move(qp, IBV_QPS_RESET), 0);
    }
}

TEST_P(State, ErrorFlushesReceivesInOrder)
{
    for (uint64_t id = 0; id < 5; ++id)
        receive(qps.receiver, {far.memory.sge(0, 100)}, id);
    move(qps.receiver, IBV_QPS_ERR);
    for (uint64_t id = 0; id < 5; ++id)
        EXPECT_EQ(completion(far.cq, IBV_WC_WR_FLUSH_ERR).wr_id, id);
    EXPECT_TRUE(quiet(far.cq));
}

// By then the QP has stopped looking for itself.
TEST_P(State, ErrorNeedsNoTimerToFlushAReceiveMuchLater)
{
    ibv_qp *qp = qps.receiver;
    auto has_timer = [] {
        std::ifstream timers("/proc/timer_list");
        std::string all;
        std::getline(timers, all, '\0');
        EXPECT_FALSE(all.empty());
        return all.find("rxe_qp_timer") != std::string::npos;
    };

    move(qp, IBV_QPS_ERR);
    const auto deadline = Clock::now() + patience;
    while (!quiet(far.cq) || has_timer())
        ASSERT_LT(Clock::now(), deadline);
    receive(qp, {}, 7);
    EXPECT_EQ(completion(far.cq, IBV_WC_WR_FLUSH_ERR).wr_id, 7U);
}

TEST_P(State, ErrorFlushesWhatIsPostedLater)
{
    move(qps.sender, IBV_QPS_ERR);
    execute(qps.sender, send, IBV_WC_WR_FLUSH_ERR);
    for (uint64_t id = 1; id <= 2; ++id) {
        std::this_thread::sleep_for(lull);
        receive(qps.sender, {near.memory.sge(0, 100)}, id);
        EXPECT_EQ(completion(near.cq, IBV_WC_WR_FLUSH_ERR).wr_id, id);
    }
}

TEST_P(State, ResetForgetsAllAndTheQpWorksAgain)
{
    exchange(qps);
    receive(qps.receiver, {far.memory.sge(5000, 1)});
    move(qps.sender, IBV_QPS_RESET);
    move(qps.receiver, IBV_QPS_RESET);
    EXPECT_TRUE(quiet(far.cq));
    exchange(join(qps.sender, qps.receiver, {.psn = 99}));
}

TEST_P(State, DrainedQueueHoldsSendsUntilItResumes)
{
    ibv_qp_attr drain{.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};

    ASSERT_EQ(ibv_modify_qp(qps.sender, &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
    EXPECT_TRUE(near.raises(IBV_EVENT_SQ_DRAINED));
    EXPECT_EQ(query(qps.sender).qp_state, IBV_QPS_SQD);
    EXPECT_FALSE(query(qps.sender).sq_draining);

    receive(qps.receiver, {far.memory.sge(0, 200)});
    post(qps.sender, send);
    EXPECT_TRUE(quiet(far.cq));
    move(qps.sender, IBV_QPS_RTS);
    completion(near.cq);
    completion(far.cq);
}

INSTANTIATE_TEST_SUITE_P(, State, testing::ValuesIn(transports), by_name);

using SendQueueError = State;

TEST_P(SendQueueError, StopsSendsButNotReceivesAndCanBeLeft)
{
    Work bad = send;

    bad.sges[0].lkey ^= 1;
    execute(qps.sender, bad, IBV_WC_LOC_PROT_ERR);
    ASSERT_EQ(query(qps.sender).qp_state, IBV_QPS_SQE);
    execute(qps.sender, send, IBV_WC_WR_FLUSH_ERR);

    receive(qps.sender, {near.memory.sge(0, 200)});
    execute(qps.receiver,
            {.ah = far.new_ah(near.gid(Family::ipv4).gid), .qpn = qps.sender->qp_num});
    EXPECT_EQ(completion(near.cq).opcode, IBV_WC_RECV);

    move(qps.sender, IBV_QPS_RTS);
    exchange(qps);
}

INSTANTIATE_TEST_SUITE_P(, SendQueueError, testing::Values(transports[1], transports[2]), by_name);

using Connected = Verbs;

TEST_F(Connected, QueryReturnsWhatWasSet)
{
    Pair qps = pair(IBV_QPT_RC, {.mtu = IBV_MTU_512,
                                 .psn = 77,
                                 .access = IBV_ACCESS_REMOTE_READ,
                                 .timeout = 18,
                                 .retries = 5,
                                 .rnr_timer = 9,
                                 .rnr_retries = 3,
                                 .reads = 4});
    ibv_qp_attr seen = query(qps.sender);
    ibv_gid peer = far.gid(Family::ipv4).gid;

    EXPECT_EQ(seen.qp_state, IBV_QPS_RTS);
    EXPECT_EQ(seen.path_mtu, IBV_MTU_512);
    EXPECT_EQ(seen.sq_psn, 77u);
    EXPECT_EQ(seen.rq_psn, 77u);
    EXPECT_EQ(seen.qp_access_flags, unsigned(IBV_ACCESS_REMOTE_READ));
    EXPECT_EQ(seen.timeout, 18);
    EXPECT_EQ(seen.retry_cnt, 5);
    EXPECT_EQ(seen.min_rnr_timer, 9);
    EXPECT_EQ(seen.rnr_retry, 3);
    EXPECT_EQ(seen.max_rd_atomic, 4);
    EXPECT_EQ(seen.max_dest_rd_atomic, 4);
    EXPECT_EQ(seen.dest_qp_num, qps.receiver->qp_num);
    EXPECT_TRUE(same(seen.ah_attr.grh.dgid.raw, peer.raw));
}

TEST_F(Connected, FirstPacketInRtrRaisesOneEvent)
{
    Pair qps{near.new_qp(), far.new_qp()};

    connect(qps.sender, near, far, qps.receiver->qp_num, {});
    connect(qps.receiver, far, near, qps.sender->qp_num, {.up_to = IBV_QPS_RTR});
    exchange(qps);
    EXPECT_TRUE(far.raises(IBV_EVENT_COMM_EST));
    exchange(qps);
    EXPECT_FALSE(far.raises(IBV_EVENT_COMM_EST, lull));
}

TEST_F(Connected, DrainingWaitsForWhatHasBegun)
{
    Pair qps = pair();
    ibv_qp_attr drain{.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};

    post(qps.sender, work(IBV_WR_SEND, 100));
    EXPECT_TRUE(quiet(near.cq));
    ASSERT_EQ(ibv_modify_qp(qps.sender, &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
    EXPECT_FALSE(near.raises(IBV_EVENT_SQ_DRAINED, lull));
    EXPECT_TRUE(query(qps.sender).sq_draining);
    receive(qps.receiver, {far.memory.sge(0, 100)});
    completion(near.cq);
    EXPECT_TRUE(near.raises(IBV_EVENT_SQ_DRAINED));
}

TEST_F(Connected, SilentPeerExhaustsTheRetriesAndNoSooner)
{
    constexpr auto timeout = 4096ns * (1 << 14);
    Pair qps = pair(IBV_QPT_RC, {.timeout = 14, .retries = 3});

    move(qps.receiver, IBV_QPS_RESET);
    auto start = Clock::now();
    post(qps.sender, work(IBV_WR_RDMA_WRITE, 100));
    post(qps.sender, work(IBV_WR_RDMA_WRITE, 100));
    completion(near.cq, IBV_WC_RETRY_EXC_ERR);
    EXPECT_GE((Clock::now() - start) / timeout, 4);
    completion(near.cq, IBV_WC_WR_FLUSH_ERR);
    EXPECT_EQ(query(qps.sender).qp_state, IBV_QPS_ERR);
}

TEST_F(Connected, SevenRetriesAreNotEndless)
{
    Pair qps = pair(IBV_QPT_RC, {.timeout = 10, .retries = 7});

    ASSERT_EQ(far.destroy(qps.receiver), 0);
    execute(qps.sender, work(IBV_WR_RDMA_READ, 100), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Connected, LatePeerIsReachedByARetry)
{
    Pair qps{near.new_qp(), far.new_qp()};

    connect(qps.sender, near, far, qps.receiver->qp_num, {});
    post(qps.sender, work(IBV_WR_RDMA_WRITE, 5000));
    EXPECT_TRUE(quiet(near.cq));
    connect(qps.receiver, far, near, qps.sender->qp_num, {});
    completion(near.cq);
    EXPECT_TRUE(same(far.memory.at(0, 5000), near.memory.at(0, 5000)));
}

TEST_F(Connected, NoReceiveExhaustsTheRnrRetriesAndNoSooner)
{
    constexpr auto delay = 40960us;
    Pair qps = pair(IBV_QPT_RC, {.rnr_timer = 24, .rnr_retries = 3});
    auto start = Clock::now();

    execute(qps.sender, work(IBV_WR_SEND, 5000), IBV_WC_RNR_RETRY_EXC_ERR);
    EXPECT_GE((Clock::now() - start) / delay, 3);
    EXPECT_EQ(query(qps.receiver).qp_state, IBV_QPS_RTS);
}

TEST_F(Connected, SevenRnrRetriesAreEndless)
{
    Pair qps = pair(IBV_QPT_RC, {.retries = 1, .rnr_retries = 7});

    post(qps.sender, work(IBV_WR_RDMA_WRITE_WITH_IMM, 5000));
    EXPECT_FALSE(poll(near.cq, 3 * lull));
    receive(qps.receiver, {});
    completion(near.cq);
    EXPECT_EQ(completion(far.cq).byte_len, 5000u);
    EXPECT_TRUE(same(far.memory.at(0, 5000), near.memory.at(0, 5000)));
}

} // namespace
