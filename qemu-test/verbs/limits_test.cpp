// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The limits that a device reports are true: each can be reached, and none can be passed.
#include "fixture.hpp"

#include <arpa/inet.h>

namespace {

int errno_of(const std::function<void()> &attempt)
{
    try {
        attempt();
    } catch (const std::system_error &error) {
        return error.code().value();
    }
    return 0;
}

using Limits = Verbs;

TEST_F(Limits, PiecesOfARequest)
{
    uint32_t most = near.limits.max_sge;
    Pair qps = join(near.new_qp({.sges = most}), far.new_qp({.sges = most}));
    std::vector<ibv_sge> out, in;

    for (size_t i = 0; i < most; ++i) {
        out.push_back(near.memory.sge(100 * i, 100));
        in.push_back(far.memory.sge(101 * i, 101));
    }
    receive(qps.receiver, in);
    execute(qps.sender, {.sges = out});
    EXPECT_EQ(completion(far.cq).byte_len, 100 * most);
    EXPECT_TRUE(same(far.memory.at(0, 100 * most), near.memory.at(0, 100 * most)));
    EXPECT_EQ(errno_of([&] { near.new_qp({.sges = most + 1}); }), EINVAL);
}

TEST_F(Limits, QueuesOnePastTheirLargest)
{
    ibv_srq_init_attr wide{.attr = {1, uint32_t(near.limits.max_srq_sge) + 1}};

    EXPECT_EQ(errno_of([&] { near.new_qp({.depth = uint32_t(near.limits.max_qp_wr) + 1}); }),
              EINVAL);
    EXPECT_EQ(errno_of([&] { near.new_cq(near.limits.max_cqe + 1); }), EINVAL);
    EXPECT_EQ(errno_of([&] { near.new_srq(near.limits.max_srq_wr + 1); }), EINVAL);
    EXPECT_EQ(errno_of([&] { near.own(ibv_create_srq(near.pd, &wide), ibv_destroy_srq, "SRQ"); }),
              EINVAL);
    EXPECT_EQ(ibv_resize_cq(near.cq, near.limits.max_cqe + 1), EINVAL);
}

TEST_F(Limits, OutstandingReads)
{
    uint8_t most = near.limits.max_qp_rd_atom;
    Pair qps = pair(IBV_QPT_RC, {.reads = most});

    for (int i = 0; i < most; ++i)
        post(qps.sender, work(IBV_WR_RDMA_READ, 100));
    for (int i = 0; i < most; ++i)
        completion(near.cq);
    EXPECT_EQ(errno_of([&] { pair(IBV_QPT_RC, {.reads = uint8_t(most + 1)}); }), EINVAL);
}

TEST_F(Limits, QueuesHoldWhatTheySayAndNoMore)
{
    Pair qps = join(near.new_qp({.depth = 10}), far.new_qp());
    ibv_qp_cap size = query(qps.sender).cap;

    ASSERT_GE(size.max_send_wr, 10u);
    ASSERT_GE(size.max_recv_wr, 10u);
    for (uint32_t i = 0; i < size.max_send_wr; ++i)
        post(qps.sender, {}); // none can complete: the peer has no receive
    EXPECT_NE(try_post(qps.sender, {}), 0);
    for (uint32_t i = 0; i < size.max_recv_wr; ++i)
        receive(qps.sender, {});
    EXPECT_NE(try_receive(qps.sender, {}), 0);
}

TEST_F(Limits, PKeyTable)
{
    ibv_port_attr table;
    __be16 pkey;

    ASSERT_EQ(ibv_query_port(near.context, port, &table), 0);
    ASSERT_EQ(ibv_query_pkey(near.context, port, 0, &pkey), 0);
    EXPECT_EQ(pkey, 0xffff);

    ibv_qp_attr init{.qp_state = IBV_QPS_INIT, .pkey_index = table.pkey_tbl_len, .port_num = port};
    EXPECT_NE(ibv_modify_qp(near.new_qp(), &init,
                            IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
              0);
}

TEST_F(Limits, MembersOfAGroup)
{
    std::vector<ibv_qp *> members;
    ibv_gid group;

    inet_pton(AF_INET6, "ff0e::1:206", group.raw);
    while (std::ssize(members) < near.limits.max_mcast_qp_attach) {
        members.push_back(near.new_qp({.type = IBV_QPT_UD, .depth = 1}));
        ASSERT_EQ(ibv_attach_mcast(members.back(), &group, 0), 0) << members.size();
    }
    EXPECT_NE(ibv_attach_mcast(near.new_qp({.type = IBV_QPT_UD}), &group, 0), 0);
    for (ibv_qp *qp : members)
        EXPECT_EQ(ibv_detach_mcast(qp, &group, 0), 0);
}

// These need a guest with 6 GiB of memory.
using Largest = Verbs;

TEST_F(Largest, Queues)
{
    ibv_cq *cq = far.new_cq(far.limits.max_cqe);
    ibv_qp *sender = near.new_qp({.depth = uint32_t(near.limits.max_qp_wr), .sges = 1});

    exchange(join(sender, far.new_qp({.cq = cq, .srq = far.new_srq(far.limits.max_srq_wr)})));
}

TEST_F(Largest, Message)
{
    constexpr size_t size = 2 * GiB;
    Region local = near.region(near.map(size + 1)), remote = far.region(far.map(size + 1));
    Pair qps = pair(IBV_QPT_RC, {.timeout = 20});

    receive(qps.receiver, {remote.sge(0, size)});
    for (ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE}) {
        for (size_t offset = 0; offset < size; offset += 4 * KiB)
            randomize(local.at(offset, 8));
        randomize(local.at(size - 8, 8));
        post(qps.sender, {opcode, {local.sge(0, size)}, remote.address(), remote.mr->rkey});
        ASSERT_EQ(poll(near.cq, 300s).value().status, IBV_WC_SUCCESS) << opcode;
        EXPECT_TRUE(same(remote.bytes, local.bytes)) << opcode;
    }
    EXPECT_EQ(completion(far.cq).byte_len, size);
    execute(qps.sender,
            {IBV_WR_RDMA_WRITE,
             {local.sge(0, size), local.sge(size, 1)},
             remote.address(),
             remote.mr->rkey},
            IBV_WC_LOC_LEN_ERR);
}

} // namespace
