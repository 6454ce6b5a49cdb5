// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// SEND, WRITE and READ on connected QPs: the right bytes, in the right place, and no others.
#include "fixture.hpp"

#include <algorithm>

namespace {

struct Operation : Row {
    ibv_qp_type type;
    ibv_wr_opcode opcode;
    ibv_wc_opcode sent;
    std::optional<ibv_wc_opcode> received;
    bool immediate;
};

constexpr Operation operations[] = {
    {"RcSend", IBV_QPT_RC, IBV_WR_SEND, IBV_WC_SEND, IBV_WC_RECV, false},
    {"RcSendImmediate", IBV_QPT_RC, IBV_WR_SEND_WITH_IMM, IBV_WC_SEND, IBV_WC_RECV, true},
    {"RcWrite", IBV_QPT_RC, IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE, {}, false},
    {"RcWriteImmediate", IBV_QPT_RC, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE,
     IBV_WC_RECV_RDMA_WITH_IMM, true},
    {"RcRead", IBV_QPT_RC, IBV_WR_RDMA_READ, IBV_WC_RDMA_READ, {}, false},
    {"UcSend", IBV_QPT_UC, IBV_WR_SEND, IBV_WC_SEND, IBV_WC_RECV, false},
    {"UcSendImmediate", IBV_QPT_UC, IBV_WR_SEND_WITH_IMM, IBV_WC_SEND, IBV_WC_RECV, true},
    {"UcWrite", IBV_QPT_UC, IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE, {}, false},
    {"UcWriteImmediate", IBV_QPT_UC, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE,
     IBV_WC_RECV_RDMA_WITH_IMM, true},
};

struct Piece {
    size_t offset, length;
};

struct Transfer : VerbsTable<Operation> {
    static constexpr size_t remote_offset = 4093;
    static constexpr uint32_t immediate = 0xc0ffee42;

    // Move one message between pieces of near's memory and one run of far's.
    void transfer(Pair qps, const std::vector<Piece> &pieces)
    {
        const Operation &operation = GetParam();
        bool inward = operation.opcode == IBV_WR_RDMA_READ;

        randomize(inward ? far.memory.bytes : near.memory.bytes);
        std::vector<uint8_t> near_after = snapshot(near.memory.bytes);
        std::vector<uint8_t> far_after = snapshot(far.memory.bytes);
        Work request{operation.opcode,
                     {},
                     far.memory.address(remote_offset),
                     far.memory.mr->rkey,
                     IBV_SEND_SIGNALED,
                     7,
                     immediate};
        size_t length = 0;

        for (auto [offset, size] : pieces) {
            uint8_t *local = &near_after[offset], *remote = &far_after[remote_offset + length];

            std::copy_n(inward ? remote : local, size, inward ? local : remote);
            request.sges.push_back(near.memory.sge(offset, size));
            length += size;
        }
        SCOPED_TRACE(testing::Message() << length << " bytes");

        if (operation.received)
            receive(qps.receiver, {far.memory.sge(remote_offset, length + 100)}, 8);
        ibv_wc sent = execute(qps.sender, request);
        EXPECT_EQ(sent.wr_id, 7u);
        EXPECT_EQ(sent.opcode, operation.sent);
        EXPECT_EQ(sent.qp_num, qps.sender->qp_num);
        if (inward) {
            EXPECT_EQ(sent.byte_len, length);
        }
        await_arrival(qps, length);
        EXPECT_TRUE(same(near.memory.bytes, near_after));
        EXPECT_TRUE(same(far.memory.bytes, far_after));
    }

    void await_arrival(Pair qps, size_t length)
    {
        const Operation &operation = GetParam();

        if (!operation.received) {
            // Nothing tells of an unreliable WRITE's arrival but a later message's.
            if (operation.type == IBV_QPT_UC) {
                receive(qps.receiver, {});
                execute(qps.sender, {});
                completion(far.cq);
            }
            return;
        }
        ibv_wc received = completion(far.cq);
        EXPECT_EQ(received.wr_id, 8u);
        EXPECT_EQ(received.opcode, *operation.received);
        EXPECT_EQ(received.byte_len, length);
        EXPECT_EQ(received.qp_num, qps.receiver->qp_num);
        EXPECT_EQ(bool(received.wc_flags & IBV_WC_WITH_IMM), operation.immediate);
        if (operation.immediate) {
            EXPECT_EQ(received.imm_data, immediate);
        }
    }
};

TEST_P(Transfer, SizesAroundEachBoundary)
{
    Pair qps = pair(GetParam().type);

    transfer(qps, {});
    for (size_t size : {0, 1, 2, 3, 4, 1023, 1024, 1025, 2048, 4097, 65536, 100001})
        transfer(qps, {{5, size}});
}

TEST_P(Transfer, SeveralPieces)
{
    transfer(pair(GetParam().type), {{9000, 7}, {1, 1500}, {5000, 0}, {20479, 9001}});
}

TEST_P(Transfer, SmallestMtuAcrossThePsnWrap)
{
    transfer(pair(GetParam().type, {.mtu = IBV_MTU_256, .psn = 0xfffff0}), {{0, 20000}});
}

TEST_P(Transfer, Ipv6)
{
    transfer(pair(GetParam().type, {.family = Family::ipv6}), {{0, 70000}});
}

INSTANTIATE_TEST_SUITE_P(, Transfer, testing::ValuesIn(operations), by_name);

using Reliable = Verbs;

TEST_F(Reliable, ReceiveScattersOverItsPieces)
{
    Pair qps = pair();

    receive(qps.receiver,
            {far.memory.sge(8000, 3), far.memory.sge(0, 2000), far.memory.sge(9000, 4000)});
    execute(qps.sender, work(IBV_WR_SEND, 3000));
    EXPECT_EQ(completion(far.cq).byte_len, 3000u);
    EXPECT_TRUE(same(far.memory.at(8000, 3), near.memory.at(0, 3)));
    EXPECT_TRUE(same(far.memory.at(0, 2000), near.memory.at(3, 2000)));
    EXPECT_TRUE(same(far.memory.at(9000, 997), near.memory.at(2003, 997)));
}

TEST_F(Reliable, InlineDataNeedsNoKeyAndIsTakenAtOnce)
{
    Pair qps = pair();
    std::vector<uint8_t> message = snapshot(near.memory.at(0, 61));

    // With no receive posted yet, the message has to be sent again later.
    post(qps.sender, {.sges = {{uintptr_t(message.data()), 61, 0}},
                      .flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE});
    randomize(message);
    receive(qps.receiver, {far.memory.sge(0, 61)});
    completion(near.cq);
    EXPECT_EQ(completion(far.cq).byte_len, 61u);
    EXPECT_TRUE(same(far.memory.at(0, 61), near.memory.at(0, 61)));
}

TEST_F(Reliable, OnlySignaledRequestsComplete)
{
    Pair qps = pair();
    Work write = work(IBV_WR_RDMA_WRITE, 100);

    for (write.id = 1; write.id <= 400; ++write.id) {
        write.flags = write.id % 50 ? 0 : IBV_SEND_SIGNALED;
        post(qps.sender, write);
        if (write.flags) {
            EXPECT_EQ(completion(near.cq).wr_id, write.id);
        }
    }
    EXPECT_TRUE(quiet(near.cq));
}

TEST_F(Reliable, MixedRequestsCompleteInOrder)
{
    constexpr ibv_wr_opcode cycle[] = {IBV_WR_SEND, IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE};
    constexpr size_t count = 99, size = 9001;
    Region local = near.region(near.map(count * size)), remote = far.region(far.map(count * size));
    Pair qps = pair(IBV_QPT_RC, {.reads = 2});

    randomize(local.bytes);
    randomize(remote.bytes);
    for (size_t i = 0; i < count; i += 3)
        receive(qps.receiver, {remote.sge(i * size, size)}, i);
    for (size_t i = 0; i < count; ++i)
        post(qps.sender, {.opcode = cycle[i % 3],
                          .sges = {local.sge(i * size, size)},
                          .address = remote.address(i * size),
                          .rkey = remote.mr->rkey,
                          .id = i});
    for (size_t i = 0; i < count; ++i)
        ASSERT_EQ(completion(near.cq).wr_id, i);
    for (size_t i = 0; i < count; i += 3)
        ASSERT_EQ(completion(far.cq).wr_id, i);
    EXPECT_TRUE(same(local.bytes, remote.bytes));
}

TEST_F(Reliable, FenceWaitsForARead)
{
    constexpr size_t size = 60000;
    Pair qps = pair();
    std::vector<uint8_t> original = snapshot(far.memory.at(0, size));
    Work write_back = work(IBV_WR_RDMA_WRITE, size);

    write_back.address += size;
    write_back.flags |= IBV_SEND_FENCE;
    post(qps.sender, work(IBV_WR_RDMA_READ, size));
    post(qps.sender, write_back);
    completion(near.cq);
    completion(near.cq);
    EXPECT_TRUE(same(far.memory.at(size, size), original));
}

TEST_F(Reliable, CompareAndSwapSwapsOnlyOnAMatch)
{
    Pair qps = pair();
    Work swap = work(IBV_WR_ATOMIC_CMP_AND_SWP, 8);

    far.memory.word(0) = swap.compare_add = 0x0102030405060708;
    swap.swap = 0xf1f2f3f4f5f6f7f8;
    EXPECT_EQ(execute(qps.sender, swap).opcode, IBV_WC_COMP_SWAP);
    EXPECT_EQ(near.memory.word(0), 0x0102030405060708u);
    swap.swap = 1;
    execute(qps.sender, swap);
    EXPECT_EQ(near.memory.word(0), 0xf1f2f3f4f5f6f7f8u);
    EXPECT_EQ(far.memory.word(0), 0xf1f2f3f4f5f6f7f8u);
}

TEST_F(Reliable, EachFetchAndAddHappensOnce)
{
    constexpr uint64_t count = 300, first = 0xffffff80;
    const Pair qps[] = {pair(), pair(), pair()};
    Work add = work(IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
    std::vector<uint64_t> fetched;

    far.memory.word(0) = first;
    add.compare_add = 1;
    for (add.id = 0; add.id < count; ++add.id) {
        add.sges = {near.memory.sge(8 * add.id, 8)};
        post(qps[add.id % 3].sender, add);
    }
    while (fetched.size() < count) {
        ibv_wc done = completion(near.cq);
        ASSERT_EQ(done.opcode, IBV_WC_FETCH_ADD);
        fetched.push_back(near.memory.word(8 * done.wr_id));
    }
    std::ranges::sort(fetched);
    for (uint64_t i = 0; i < count; ++i)
        ASSERT_EQ(fetched[i], first + i);
    EXPECT_EQ(far.memory.word(0), first + count);
}

using Unreliable = Verbs;

TEST_F(Unreliable, MessageWithNoReceiveIsDroppedAndTheNextArrives)
{
    Pair qps = pair(IBV_QPT_UC);

    execute(qps.sender, work(IBV_WR_SEND, 5000));
    EXPECT_TRUE(quiet(far.cq));
    exchange(qps);
}

TEST_F(Unreliable, WriteWithAWrongKeyIsDroppedAndTheNextArrives)
{
    Pair qps = pair(IBV_QPT_UC);
    std::vector<uint8_t> before = snapshot(far.memory.bytes);
    Work write = work(IBV_WR_RDMA_WRITE, 5000);

    write.rkey ^= 1;
    execute(qps.sender, write);
    EXPECT_TRUE(quiet(far.cq));
    EXPECT_TRUE(same(far.memory.bytes, before));
    exchange(qps);
}

} // namespace
