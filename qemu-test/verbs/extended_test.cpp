// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The ibv_wr_* and ibv_start_poll interfaces.
#include "fixture.hpp"

#include <thread>

namespace {

struct Extended : Verbs {
    // Open a batch on a new QP that is connected to `receiver`.
    ibv_qp_ex *start(ibv_qp *receiver, uint64_t operations)
    {
        ibv_qp *sender = near.new_qp({.type = receiver->qp_type, .extended_ops = operations});
        ibv_qp_ex *qp = ibv_qp_to_qp_ex(join(sender, receiver).sender);

        ibv_wr_start(qp);
        qp->wr_flags = IBV_SEND_SIGNALED;
        return qp;
    }

    void set_sge(ibv_qp_ex *qp, size_t offset, size_t length)
    {
        ibv_wr_set_sge(qp, near.memory.mr->lkey, near.memory.address(offset), length);
    }

    ibv_qp *receiver = far.new_qp();
};

TEST_F(Extended, SendWithAListOfPieces)
{
    const ibv_sge pieces[] = {near.memory.sge(0, 7), near.memory.sge(7, 1500),
                              near.memory.sge(1507, 100)};
    ibv_qp_ex *qp = start(receiver, IBV_QP_EX_WITH_SEND);

    receive(receiver, {far.memory.sge(0, 4000)});
    ibv_wr_send(qp);
    ibv_wr_set_sge_list(qp, std::size(pieces), pieces);
    ASSERT_EQ(ibv_wr_complete(qp), 0);
    completion(near.cq);
    EXPECT_EQ(completion(far.cq).byte_len, 1607u);
    EXPECT_TRUE(same(far.memory.at(0, 1607), near.memory.at(0, 1607)));
}

TEST_F(Extended, WriteAndReadWithListsOfPieces)
{
    const ibv_sge out[] = {near.memory.sge(0, 3000), near.memory.sge(3000, 5)};
    const ibv_sge in[] = {near.memory.sge(8000, 1), near.memory.sge(8001, 3004)};
    ibv_qp_ex *qp = start(receiver, IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ);

    ibv_wr_rdma_write(qp, far.memory.mr->rkey, far.memory.address());
    ibv_wr_set_sge_list(qp, std::size(out), out);
    ibv_wr_rdma_read(qp, far.memory.mr->rkey, far.memory.address());
    ibv_wr_set_sge_list(qp, std::size(in), in);
    ASSERT_EQ(ibv_wr_complete(qp), 0);
    completion(near.cq);
    EXPECT_EQ(completion(near.cq).byte_len, 3005u);
    EXPECT_TRUE(same(near.memory.at(8000, 3005), near.memory.at(0, 3005)));
}

TEST_F(Extended, InlineDataWithoutTheInlineFlag)
{
    ibv_qp_ex *qp = start(receiver, IBV_QP_EX_WITH_SEND_WITH_IMM);

    receive(receiver, {far.memory.sge(0, 4000)});
    ibv_wr_send_imm(qp, 42);
    ibv_wr_set_inline_data(qp, near.memory.bytes.data(), 50);
    ASSERT_EQ(ibv_wr_complete(qp), 0);
    completion(near.cq);

    ibv_wc received = completion(far.cq);
    EXPECT_EQ(received.byte_len, 50u);
    EXPECT_EQ(received.imm_data, 42u);
    EXPECT_TRUE(same(far.memory.at(0, 50), near.memory.at(0, 50)));
}

TEST_F(Extended, Atomics)
{
    ibv_qp_ex *qp =
        start(receiver, IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP);

    far.memory.word(0) = 10;
    ibv_wr_atomic_fetch_add(qp, far.memory.mr->rkey, far.memory.address(), 5);
    set_sge(qp, 0, 8);
    ibv_wr_atomic_cmp_swp(qp, far.memory.mr->rkey, far.memory.address(), 15, 99);
    set_sge(qp, 8, 8);
    ASSERT_EQ(ibv_wr_complete(qp), 0);
    completion(near.cq);
    completion(near.cq);
    EXPECT_EQ(near.memory.word(0), 10u);
    EXPECT_EQ(near.memory.word(8), 15u);
    EXPECT_EQ(far.memory.word(0), 99u);
}

// Only this interface lets such a request reach the driver.
TEST_F(Extended, MisalignedAtomicIsRefused)
{
    ibv_qp_ex *qp = start(receiver, IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD);
    std::vector<uint8_t> before = snapshot(far.memory.bytes);

    ibv_wr_atomic_fetch_add(qp, far.memory.mr->rkey, far.memory.address(4), 1);
    set_sge(qp, 0, 8);
    ASSERT_EQ(ibv_wr_complete(qp), 0);
    completion(near.cq, IBV_WC_REM_INV_REQ_ERR);
    EXPECT_TRUE(far.raises(IBV_EVENT_QP_REQ_ERR));
    EXPECT_TRUE(same(far.memory.bytes, before));
}

// A suite of its own, since Linux 6.1 lacks the operation.
using AtomicWrite = Extended;

TEST_F(AtomicWrite, StoresEightBytes)
{
    ibv_qp_ex *qp = start(receiver, IBV_QP_EX_WITH_ATOMIC_WRITE);
    uint64_t value = 0x1122334455667788, next = far.memory.word(16);

    ibv_wr_atomic_write(qp, far.memory.mr->rkey, far.memory.address(8), &value);
    ASSERT_EQ(ibv_wr_complete(qp), 0);
    EXPECT_EQ(completion(near.cq).opcode, IBV_WC_ATOMIC_WRITE);
    EXPECT_EQ(far.memory.word(8), value);
    EXPECT_EQ(far.memory.word(16), next);
}

TEST_F(Extended, Datagram)
{
    ibv_qp *listener = far.new_qp({.type = IBV_QPT_UD});
    ibv_qp_ex *qp = start(listener, IBV_QP_EX_WITH_SEND);

    receive(listener, {far.memory.sge(0, 4000)});
    ibv_wr_send(qp);
    ibv_wr_set_ud_addr(qp, near.new_ah(far.gid(Family::ipv4).gid), listener->qp_num, qkey);
    set_sge(qp, 0, 500);
    ASSERT_EQ(ibv_wr_complete(qp), 0);
    EXPECT_EQ(completion(far.cq).byte_len, grh_size + 500);
    EXPECT_TRUE(same(far.memory.at(grh_size, 500), near.memory.at(0, 500)));
}

TEST_F(Extended, AbortedBatchSendsNothing)
{
    ibv_qp_ex *qp = start(receiver, IBV_QP_EX_WITH_SEND);

    receive(receiver, {far.memory.sge(0, 4000)});
    ibv_wr_send(qp);
    set_sge(qp, 0, 500);
    ibv_wr_abort(qp);
    EXPECT_TRUE(quiet(far.cq));
}

TEST_F(Extended, PollingReadsEachField)
{
    ibv_cq_init_attr_ex init{.cqe = 16,
                             .wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM |
                                         IBV_WC_EX_WITH_QP_NUM};
    ibv_cq_ex *cq = ibv_create_cq_ex(far.context, &init);
    ibv_cq *plain = far.own(ibv_cq_ex_to_cq(cq), ibv_destroy_cq, "CQ");
    Pair qps = join(near.new_qp(), far.new_qp({.cq = plain}));
    ibv_poll_cq_attr none{};

    // Enough to go round the ring.
    for (uint32_t i = 0; i < 40; ++i) {
        Work send = work(IBV_WR_SEND_WITH_IMM, i);
        auto deadline = Clock::now() + patience;

        send.immediate = i + 100;
        receive(qps.receiver, {far.memory.sge(0, 100)}, i);
        execute(qps.sender, send);
        while (ibv_start_poll(cq, &none) == ENOENT) {
            ASSERT_LT(Clock::now(), deadline);
            std::this_thread::yield();
        }
        EXPECT_EQ(cq->status, IBV_WC_SUCCESS);
        EXPECT_EQ(cq->wr_id, i);
        EXPECT_EQ(ibv_wc_read_opcode(cq), IBV_WC_RECV);
        EXPECT_EQ(ibv_wc_read_byte_len(cq), i);
        EXPECT_EQ(ibv_wc_read_imm_data(cq), i + 100);
        EXPECT_EQ(ibv_wc_read_qp_num(cq), qps.receiver->qp_num);
        ibv_end_poll(cq);
    }
}

} // namespace
