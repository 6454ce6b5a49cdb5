// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Requests that must fail: each gets its status and its event, and touches no memory.
#include "fixture.hpp"

namespace {

struct Access : Row {
    ibv_wr_opcode opcode;
    size_t length;
    unsigned right;
};

constexpr Access accesses[] = {
    {"Write", IBV_WR_RDMA_WRITE, 3000, IBV_ACCESS_REMOTE_WRITE},
    {"Read", IBV_WR_RDMA_READ, 3000, IBV_ACCESS_REMOTE_READ},
    {"FetchAndAdd", IBV_WR_ATOMIC_FETCH_AND_ADD, 8, IBV_ACCESS_REMOTE_ATOMIC},
    {"CompareAndSwap", IBV_WR_ATOMIC_CMP_AND_SWP, 8, IBV_ACCESS_REMOTE_ATOMIC},
};

struct Protection : VerbsTable<Access> {
    Protection()
    {
        request.address = target.address();
        request.rkey = target.mr->rkey;
        request.compare_add = target.word(0);
    }

    void expect_untouched_after(const std::function<void()> &attempt)
    {
        std::vector<uint8_t> near_before = snapshot(near.memory.bytes);
        std::vector<uint8_t> far_before = snapshot(far.memory.bytes);

        attempt();
        EXPECT_TRUE(same(near.memory.bytes, near_before));
        EXPECT_TRUE(same(far.memory.bytes, far_before));
    }

    void expect_refusal()
    {
        Pair qps = pair();

        expect_untouched_after([&] { execute(qps.sender, request, IBV_WC_REM_ACCESS_ERR); });
        EXPECT_TRUE(far.raises(IBV_EVENT_QP_ACCESS_ERR));
        EXPECT_EQ(query(qps.sender).qp_state, IBV_QPS_ERR);
        EXPECT_EQ(query(qps.receiver).qp_state, IBV_QPS_ERR);
    }

    void expect_local_error()
    {
        Pair qps = pair();
        std::vector<uint8_t> before = snapshot(near.memory.bytes);

        execute(qps.sender, request, IBV_WC_LOC_PROT_ERR);
        EXPECT_TRUE(same(near.memory.bytes, before));
        EXPECT_EQ(query(qps.sender).qp_state, IBV_QPS_ERR);
    }

    Region target = far.region(far.memory.at(4096, 8192));
    Work request = work(GetParam().opcode, GetParam().length);
};

TEST_P(Protection, TheLastBytesOfARegionAreInside)
{
    request.address += target.bytes.size() - GetParam().length;
    execute(pair().sender, request);
    EXPECT_FALSE(far.raises(IBV_EVENT_QP_ACCESS_ERR, 0s));
}

TEST_P(Protection, WrongKey)
{
    request.rkey ^= 1;
    expect_refusal();
}

TEST_P(Protection, KeyOfADeregisteredRegion)
{
    ASSERT_EQ(far.destroy(target.mr), 0);
    expect_refusal();
}

TEST_P(Protection, KeyOfAnotherDomain)
{
    request.rkey = far.region(target.bytes, all_access, far.new_pd()).mr->rkey;
    expect_refusal();
}

TEST_P(Protection, RegionWithoutTheRight)
{
    request.rkey = far.region(target.bytes, all_access & ~GetParam().right).mr->rkey;
    expect_refusal();
}

TEST_P(Protection, BeforeTheStart)
{
    request.address -= 8;
    expect_refusal();
}

TEST_P(Protection, PastTheEnd)
{
    request.address += target.bytes.size() - GetParam().length + 8;
    expect_refusal();
}

TEST_P(Protection, AddressThatWraps)
{
    request.address = -uint64_t(8);
    expect_refusal();
}

TEST_P(Protection, QpWithoutTheRight)
{
    Pair qps = pair(IBV_QPT_RC, {.access = remote_access & ~GetParam().right});

    expect_untouched_after([&] {
        post(qps.sender, request);
        ibv_wc_status status = poll(near.cq).value().status;
        EXPECT_TRUE(status == IBV_WC_REM_INV_REQ_ERR || status == IBV_WC_REM_ACCESS_ERR) << status;
    });
}

TEST_P(Protection, WrongLocalKey)
{
    request.sges[0].lkey ^= 1;
    expect_local_error();
}

TEST_P(Protection, LocalKeyOfAnotherDomain)
{
    request.sges[0].lkey = near.region(near.memory.bytes, all_access, near.new_pd()).mr->lkey;
    expect_local_error();
}

TEST_P(Protection, LocalRegionTooShort)
{
    request.sges[0].lkey = near.region(near.memory.at(0, 4)).mr->lkey;
    expect_local_error();
}

INSTANTIATE_TEST_SUITE_P(, Protection, testing::ValuesIn(accesses), by_name);

using BadRequest = Verbs;

TEST_F(BadRequest, ReadIntoAReadOnlyRegion)
{
    Work read = work(IBV_WR_RDMA_READ, 100);
    std::vector<uint8_t> before = snapshot(near.memory.bytes);

    read.sges[0].lkey = near.region(near.memory.bytes, 0).mr->lkey;
    execute(pair().sender, read, IBV_WC_LOC_PROT_ERR);
    EXPECT_TRUE(same(near.memory.bytes, before));
}

TEST_F(BadRequest, SendLargerThanTheReceive)
{
    Pair qps = pair();
    std::vector<uint8_t> beyond = snapshot(far.memory.at(2999, 4096));

    receive(qps.receiver, {far.memory.sge(0, 2999)});
    execute(qps.sender, work(IBV_WR_SEND, 3000), IBV_WC_REM_INV_REQ_ERR);
    completion(far.cq, IBV_WC_LOC_LEN_ERR);
    EXPECT_TRUE(same(far.memory.at(2999, 4096), beyond));
}

TEST_F(BadRequest, WriteWithImmediateAndAWrongKey)
{
    Pair qps = pair();
    Work write = work(IBV_WR_RDMA_WRITE_WITH_IMM, 100);
    write.rkey++;

    receive(qps.receiver, {}, 7);
    execute(qps.sender, write, IBV_WC_REM_ACCESS_ERR);
    EXPECT_EQ(completion(far.cq, IBV_WC_LOC_ACCESS_ERR).wr_id, 7U);
}

TEST_F(BadRequest, ReceiveIntoAReadOnlyRegion)
{
    Pair qps = pair();
    std::vector<uint8_t> before = snapshot(far.memory.bytes);

    receive(qps.receiver, {far.region(far.memory.bytes, 0).sge(0, 100)});
    execute(qps.sender, work(IBV_WR_SEND, 100), IBV_WC_REM_OP_ERR);
    completion(far.cq, IBV_WC_LOC_PROT_ERR);
    EXPECT_TRUE(same(far.memory.bytes, before));
}

TEST_F(BadRequest, ReadOnAnUnreliableQp)
{
    execute(pair(IBV_QPT_UC).sender, work(IBV_WR_RDMA_READ, 100), IBV_WC_LOC_QP_OP_ERR);
}

TEST_F(BadRequest, CompletesThoughUnsignaledAndFlushesWhatFollows)
{
    Pair qps = pair();
    Work good = work(IBV_WR_RDMA_WRITE, 100), bad = good;

    bad.sges[0].lkey ^= 1;
    bad.flags = 0;
    bad.id = 1;
    post(qps.sender, good);
    post(qps.sender, bad);
    post(qps.sender, good);
    EXPECT_EQ(completion(near.cq).wr_id, 0u);
    EXPECT_EQ(completion(near.cq, IBV_WC_LOC_PROT_ERR).wr_id, 1u);
    completion(near.cq, IBV_WC_WR_FLUSH_ERR);
}

TEST_F(BadRequest, EmptyAccessNeedsNoKey)
{
    Pair qps = pair();

    EXPECT_EQ(execute(qps.sender, {IBV_WR_RDMA_WRITE, {}, 1, 1}).opcode, IBV_WC_RDMA_WRITE);
    EXPECT_EQ(execute(qps.sender, {IBV_WR_RDMA_READ, {}, 1, 1}).opcode, IBV_WC_RDMA_READ);
}

} // namespace
