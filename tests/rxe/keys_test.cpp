// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// No key, address or length reaches memory outside its region, its PD or its rights.
#include "fixture.hpp"

#include <cerrno>

namespace {

using namespace fake;

constexpr u32 kRemoteOpcodes[] = {RXE_WR_RDMA_WRITE,           RXE_WR_RDMA_READ,
                                  RXE_WR_ATOMIC_FETCH_AND_ADD, RXE_WR_ATOMIC_CMP_AND_SWP,
                                  RXE_WR_ATOMIC_WRITE,         RXE_WR_FLUSH};

Wr touch(u32 opcode, const Mr &local, const Sge &remote)
{
    Wr wr{.opcode = opcode,
          .sges = {local.sge(0, remote.length)},
          .remote = remote,
          .compare_add = 1};
    if (opcode == RXE_WR_ATOMIC_WRITE)
        wr.bytes = Data(8);
    return wr;
}

Wr bind(u32 new_key, const Sge &range, u32 access = kRemoteRights)
{
    return {.opcode = RXE_WR_BIND_MW, .remote = range, .new_key = new_key, .access = access};
}

Wr fast_register(const Sge &range, u32 new_key, u32 access = kAllRights)
{
    return {.opcode = RXE_WR_REG_MR, .remote = range, .new_key = new_key, .access = access};
}

Wr invalidate(u32 key)
{
    return {.opcode = RXE_WR_LOCAL_INV, .immediate = key};
}

u32 run_on(Qp &qp, const Wr &wr)
{
    qp.post(wr);
    World::current().run(kMillisecond);
    return status(qp.cq);
}

ON_BOTH_PATHS(Keys);

TEST_P(Keys, ReachTheFirstAndTheLastByte)
{
    for (const u32 opcode : kRemoteOpcodes)
        for (const u32 offset : {0U, kBytes - 8})
            EXPECT_EQ(run(touch(opcode, local, remote.sge(offset, 8))), RXE_WC_SUCCESS) << opcode;
    EXPECT_TRUE(remote.is_blank_around());
}

TEST_P(Keys, RefuseRemoteRangesThatTheyDoNotGive)
{
    Mr &foreign = far.make<Mr>(far.make<Pd>(far), kBytes);
    Mr &gone = far.mr(kBytes);
    gone.deregister();
    Mr &top = far.make<Mr>(*far.pd, 4096, kAllRights, -4096ULL);
    const u64 start = remote.iova;
    const Sge ranges[] = {
        {start - 8, 8, remote.key},
        {start + kBytes, 8, remote.key},
        {start + (1ULL << 32), 8, remote.key},
        {0, 8, remote.key},
        {-8ULL, 8, remote.key},
        {start, 8, remote.key ^ 1},
        {start, 8, remote.key ^ 0x80000000},
        {start, 8, 0},
        {start, 8, ~0U},
        foreign.sge(0, 8),
        gone.sge(0, 8),
        {0, 8, top.key},
    };
    const Data before = local.read(0, kBytes);
    for (const u32 opcode : kRemoteOpcodes) {
        for (const Sge &range : ranges) {
            SCOPED_TRACE(testing::Message()
                         << "opcode " << opcode << ", range " << &range - ranges);
            EXPECT_EQ(attempt(touch(opcode, local, range)), RXE_WC_REM_ACCESS_ERR);
            EXPECT_EQ(server->events, Events{RXE_EVENT_QP_ACCESS_ERR});
        }
    }
    // These begin inside, and must not be carried out in part.
    for (const u32 opcode : {RXE_WR_RDMA_WRITE, RXE_WR_RDMA_READ, RXE_WR_FLUSH})
        for (const Sge &range : {remote.sge(1, kBytes), top.sge(0, 4097), top.sge(4088, 4096)})
            EXPECT_EQ(attempt(touch(opcode, local, range)), RXE_WC_REM_ACCESS_ERR);
    EXPECT_TRUE(remote.is_blank() && foreign.is_blank() && gone.is_blank() && top.is_blank());
    EXPECT_EQ(local.read(0, kBytes), before);
    EXPECT_EQ(attempt(touch(RXE_WR_RDMA_WRITE, local, top.all())), RXE_WC_SUCCESS);
}

TEST_P(Keys, NeedTheRightOnBothTheRegionAndTheQp)
{
    const u32 rights[] = {RXE_ACCESS_REMOTE_WRITE,  RXE_ACCESS_REMOTE_READ,
                          RXE_ACCESS_REMOTE_ATOMIC, RXE_ACCESS_REMOTE_ATOMIC,
                          RXE_ACCESS_REMOTE_WRITE,  RXE_ACCESS_FLUSH_GLOBAL};
    for (u32 i = 0; i < std::size(rights); i++) {
        Mr &lacking = far.mr(8, kAllRights & ~rights[i]);
        EXPECT_EQ(attempt(touch(kRemoteOpcodes[i], local, lacking.all())), RXE_WC_REM_ACCESS_ERR);
        EXPECT_TRUE(lacking.is_blank());

        open();
        server->modify({.access = kRemoteRights & ~rights[i]}, RXE_QP_ACCESS_FLAGS);
        EXPECT_EQ(run(touch(kRemoteOpcodes[i], local, remote.sge(0, 8))), RXE_WC_REM_INV_REQ_ERR);
    }
    EXPECT_TRUE(remote.is_blank());
}

Wr flush_to_persistence(const Sge &range)
{
    return {.opcode = RXE_WR_FLUSH, .remote = range, .placement = 2};
}

TEST_P(Keys, MakeWhatWasWrittenDurableByTheEndOfAFlush)
{
    remote.persistent = true;
    ASSERT_EQ(remote.reregister(*far.pd, kAllRights | RXE_ACCESS_FLUSH_PERSISTENT), 0);
    server->modify({.access = kRemoteRights | RXE_ACCESS_FLUSH_PERSISTENT}, RXE_QP_ACCESS_FLAGS);
    EXPECT_EQ(run(touch(RXE_WR_RDMA_WRITE, local, remote.sge(101, 9000))), RXE_WC_SUCCESS);
    u32 offset = 0;
    for (const u32 opcode : kRemoteOpcodes)
        EXPECT_EQ(run(touch(opcode, local, remote.sge(offset += 8, 8))), RXE_WC_SUCCESS);
    EXPECT_EQ(run(flush_to_persistence(remote.all())), RXE_WC_SUCCESS);
    EXPECT_FALSE(remote.is_blank());
    EXPECT_EQ(remote.read_durable(world.durable, 0, kBytes), remote.read(0, kBytes));
}

TEST_P(Keys, MakeWhatWasReceivedOrFetchedDurableToo)
{
    local.persistent = true;
    ASSERT_EQ(local.reregister(*near.pd, kAllRights), 0);
    remote.write(0, Data(kBytes, 0x11));
    local.write(0, Data(kBytes, 0x22));
    const Sges received{local.sge(3, 100), local.sge(200, 5000)};
    const Sges fetched{local.sge(5301, 50), local.sge(5400, 4500)};
    const Sges original{local.sge(9992, 8)};

    client->post_receive(received);
    EXPECT_EQ(run_on(*server, {.sges = {remote.sge(0, length_of(received))}}), RXE_WC_SUCCESS);
    EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);
    for (const auto &[opcode, sges] :
         {std::pair{RXE_WR_RDMA_READ, fetched}, std::pair{RXE_WR_ATOMIC_CMP_AND_SWP, original}})
        EXPECT_EQ(run({.opcode = opcode, .sges = sges, .remote = remote.sge(0, length_of(sges))}),
                  RXE_WC_SUCCESS);

    for (const Sges &sges : {received, fetched, original})
        for (const Sge &sge : sges)
            EXPECT_EQ(local.read_durable(world.durable, u32(sge.address - local.iova), sge.length),
                      Data(sge.length, 0x11));
}

TEST_P(Keys, PromiseNoPersistenceOfVolatileMemory)
{
    constexpr u32 kPersistent = kRemoteRights | RXE_ACCESS_FLUSH_PERSISTENT;
    EXPECT_EQ(error_of([&] { far.mr(8, kAllRights | kPersistent); }), EINVAL);
    EXPECT_EQ(run(flush_to_persistence(remote.all())), RXE_WC_REM_INV_REQ_ERR);

    open();
    server->modify({.access = kPersistent}, RXE_QP_ACCESS_FLAGS);
    EXPECT_EQ(run(flush_to_persistence(remote.all())), RXE_WC_REM_ACCESS_ERR);

    open();
    const Mw &window = far.make<Mw>(*far.pd, 2);
    EXPECT_EQ(run_on(*server, bind(window.key, remote.all(), kPersistent)), RXE_WC_MW_BIND_ERR);
    open();
    EXPECT_EQ(run_on(*server, bind(window.key, remote.all())), RXE_WC_SUCCESS);
}

TEST_P(Keys, RefuseLocalRangesThatTheyDoNotGive)
{
    Mr &foreign = near.make<Mr>(near.make<Pd>(near), kBytes);
    Mr &read_only = near.mr(8, 0);
    const Sge ranges[] = {local.sge(1, kBytes),
                          {local.iova - 1, 8, local.key},
                          {-4ULL, 8, local.key},
                          {local.iova, 8, local.key + 1},
                          foreign.sge(0, 8)};
    for (const Sge &range : ranges) {
        for (const u32 opcode : {RXE_WR_RDMA_WRITE, RXE_WR_RDMA_READ})
            EXPECT_EQ(attempt({opcode, {local.sge(0, 8), range}, remote.all()}),
                      RXE_WC_LOC_PROT_ERR);

        open();
        client->post_receive({range});
        EXPECT_EQ(run_on(*server, {.sges = {remote.sge(0, 8)}}), RXE_WC_REM_OP_ERR);
        EXPECT_EQ(status(client->cq), RXE_WC_LOC_PROT_ERR);
    }
    EXPECT_EQ(attempt({RXE_WR_RDMA_READ, {read_only.all()}, remote.all()}), RXE_WC_LOC_PROT_ERR);
    EXPECT_TRUE(remote.is_blank() && foreign.is_blank());
}

TEST_P(Keys, MeanNothingWhenNoBytesMove)
{
    EXPECT_EQ(run({RXE_WR_RDMA_WRITE, {{1, 0, 2}}, {3, 0, 4}}), RXE_WC_SUCCESS);
    EXPECT_EQ(run({RXE_WR_RDMA_READ, {}, {3, 0, 4}}), RXE_WC_SUCCESS);
    open(RXE_QPT_RC, false);
    EXPECT_EQ(run({RXE_WR_RDMA_WRITE, {{}}, {}, RXE_SEND_SIGNALED | RXE_SEND_INLINE}),
              RXE_WC_SUCCESS);
}

TEST_P(Keys, FollowAReregistration)
{
    const Wr write = touch(RXE_WR_RDMA_WRITE, local, remote.all());
    EXPECT_EQ(remote.reregister(*far.pd, RXE_ACCESS_REMOTE_READ), 0);
    EXPECT_EQ(remote.reregister(*far.pd, kAllRights | 1 << 12), -EOPNOTSUPP);
    EXPECT_EQ(attempt(write), RXE_WC_REM_ACCESS_ERR);
    EXPECT_EQ(remote.reregister(*far.pd, kAllRights | RXE_ACCESS_ZERO_BASED), 0);
    EXPECT_EQ(attempt(write), RXE_WC_REM_ACCESS_ERR);
    EXPECT_EQ(attempt(touch(RXE_WR_RDMA_WRITE, local, {0, kBytes, remote.key})), RXE_WC_SUCCESS);
    EXPECT_EQ(remote.read(0, kBytes), local.read(0, kBytes));
}

TEST_P(Keys, AreNotGivenForRangesThatWrapOrLackPages)
{
    EXPECT_EQ(error_of([&] { far.make<Mr>(*far.pd, 4097, kAllRights, -4096ULL); }), EINVAL);
    const rxe_pages pages = remote.pages();
    const rxe_registration longer{far.pd->core, remote.iova, (pages.count << 12) - pages.offset + 1,
                                  0};
    EXPECT_EQ(rxe_core_mr_register(remote.core, &longer, &pages), -EINVAL);
}

TEST_P(Keys, OfADmaRegionStandForEveryAddress)
{
    Mr &dma = near.make<Mr>(*near.pd, 0, 0, 0, RXE_MR_DMA);
    const rxe_registration everything{near.pd->core, 0, ~0ULL, RXE_ACCESS_LOCAL_WRITE};
    const rxe_pages none{};
    check(rxe_core_mr_register(dma.core, &everything, &none));
    const Data data = world.random.data(5000);
    EXPECT_EQ(run({RXE_WR_RDMA_WRITE, {{u64(data.data()), 5000, dma.key}}, remote.all()}),
              RXE_WC_SUCCESS);
    EXPECT_EQ(remote.read(0, 5000), data);
}

ON_BOTH_PATHS(Windows);

TEST_P(Windows, OfType1GiveTheirRangeUntilRebound)
{
    const u32 key = far.make<Mw>(*far.pd, 1).key;
    auto write = [&](u32 offset, u32 bytes, u32 with) {
        return attempt(touch(RXE_WR_RDMA_WRITE, local, {remote.iova + offset, bytes, with}));
    };
    EXPECT_EQ(write(100, 50, key), RXE_WC_REM_ACCESS_ERR);
    open();
    ASSERT_EQ(run_on(*server, bind(key, remote.sge(100, 50), RXE_ACCESS_REMOTE_WRITE)),
              RXE_WC_SUCCESS);
    EXPECT_EQ(write(99, 50, key), RXE_WC_REM_ACCESS_ERR);
    EXPECT_EQ(write(100, 51, key), RXE_WC_REM_ACCESS_ERR);
    EXPECT_EQ(attempt(touch(RXE_WR_RDMA_READ, local, {remote.iova + 100, 8, key})),
              RXE_WC_REM_ACCESS_ERR);
    EXPECT_TRUE(remote.is_blank());
    EXPECT_EQ(write(100, 50, key), RXE_WC_SUCCESS);
    EXPECT_EQ(remote.read(100, 50), local.read(0, 50));

    EXPECT_EQ(remote.deregister(), -EBUSY);
    EXPECT_EQ(remote.reregister(*far.pd, 0), -EBUSY);
    EXPECT_EQ(run_on(*server, bind(key ^ 1, remote.sge(100, 50))), RXE_WC_SUCCESS);
    EXPECT_EQ(write(100, 50, key), RXE_WC_REM_ACCESS_ERR);
    EXPECT_EQ(write(100, 50, key ^ 1), RXE_WC_SUCCESS);
    EXPECT_EQ(run_on(*server, bind(key, {})), RXE_WC_SUCCESS);
    EXPECT_EQ(remote.deregister(), 0);
}

TEST_P(Windows, OfType2WorkThroughOneQpUntilInvalidated)
{
    const u32 key = far.make<Mw>(*far.pd, 2).key;
    const Wr write = touch(RXE_WR_RDMA_WRITE, local, {0, 50, key});
    const Wr binding = bind(key, remote.sge(5000, 50), kRemoteRights | RXE_ACCESS_ZERO_BASED);
    ASSERT_EQ(run_on(*server, binding), RXE_WC_SUCCESS);
    Qp *const pair[] = {client, server};
    EXPECT_EQ(attempt(write), RXE_WC_REM_ACCESS_ERR);
    open();
    server->post_receive({});
    EXPECT_EQ(run({.opcode = RXE_WR_SEND_WITH_INV, .immediate = key}), RXE_WC_REM_ACCESS_ERR);
    open();
    EXPECT_EQ(run_on(*server, binding), RXE_WC_MW_BIND_ERR);

    client = pair[0];
    server = pair[1];
    EXPECT_EQ(run(write), RXE_WC_SUCCESS);
    EXPECT_EQ(remote.read(5000, 50), local.read(0, 50));
    server->post_receive({});
    EXPECT_EQ(run({.opcode = RXE_WR_SEND_WITH_INV, .immediate = key}), RXE_WC_SUCCESS);
    const Completion completion = server->cq.poll().value();
    EXPECT_EQ(completion.flags, RXE_WC_WITH_INV);
    EXPECT_EQ(completion.immediate, key);
    EXPECT_EQ(run(write), RXE_WC_REM_ACCESS_ERR);
}

TEST_P(Windows, CannotGiveWhatTheirRegionLacks)
{
    Pd &other = near.make<Pd>(near);
    const u32 key = near.make<Mw>(*near.pd, 1).key;
    const Wr binds[] = {
        bind(key, local.sge(1, kBytes)),
        bind(key, {-4ULL, 8, local.key}),
        bind(key, {local.iova, 8, local.key ^ 1}),
        bind(key, near.mr(8, kAllRights & ~RXE_ACCESS_MW_BIND).all()),
        bind(key, near.mr(8, RXE_ACCESS_MW_BIND).all(), RXE_ACCESS_REMOTE_WRITE),
        bind(key, near.make<Mr>(other, 8).all()),
        bind(key, local.all(), RXE_ACCESS_ZERO_BASED),
        bind(near.make<Mw>(other, 1).key, local.all()),
        bind(local.key, local.all()),
        invalidate(key),
        invalidate(local.key),
    };
    for (const Wr &wr : binds)
        EXPECT_EQ(attempt(wr), RXE_WC_MW_BIND_ERR) << &wr - binds;
    EXPECT_EQ(error_of([&] { near.make<Mw>(other, 3); }), EINVAL);

    // Nor is a window's key good for local access.
    EXPECT_EQ(attempt(bind(key, local.all())), RXE_WC_SUCCESS);
    EXPECT_EQ(run({.sges = {{local.iova, 8, key}}}), RXE_WC_LOC_PROT_ERR);
}

ON_BOTH_PATHS(FastRegions);

TEST_P(FastRegions, AreValidFromRegistrationToInvalidation)
{
    Mr &fast = far.make<Mr>(*far.pd, kBytes, 0, Memory::kDefaultIova, RXE_MR_FAST);
    EXPECT_EQ(attempt(touch(RXE_WR_RDMA_WRITE, local, fast.all())), RXE_WC_REM_ACCESS_ERR);

    for (const bool remotely : {false, true}) {
        open(RXE_QPT_RC, false);
        fast.key ^= 1;
        ASSERT_EQ(run_on(*server, fast_register(fast.all(), fast.key)), RXE_WC_SUCCESS);
        const Wr write = touch(RXE_WR_RDMA_WRITE, local, fast.all());
        EXPECT_EQ(run(write), RXE_WC_SUCCESS);
        EXPECT_EQ(fast.read(0, kBytes), local.read(0, kBytes));

        server->post_receive({});
        EXPECT_EQ(remotely ? run({.opcode = RXE_WR_SEND_WITH_INV, .immediate = fast.key})
                           : run_on(*server, invalidate(fast.key)),
                  RXE_WC_SUCCESS);
        EXPECT_EQ(run(write), RXE_WC_REM_ACCESS_ERR);
    }
}

TEST_P(FastRegions, RefuseWhatIsNotTheirs)
{
    Mr &fast = near.make<Mr>(*near.pd, kBytes, 0, Memory::kDefaultIova, RXE_MR_FAST);
    const Wr right = fast_register(fast.all(), fast.key);
    EXPECT_EQ(attempt(right), RXE_WC_LOC_QP_OP_ERR); // from a process

    for (const Wr &wr :
         {fast_register(fast.sge(0, 1 << 20), fast.key), fast_register(fast.all(), local.key),
          fast_register(local.all(), local.key), invalidate(fast.key ^ 1)}) {
        open(RXE_QPT_RC, false);
        EXPECT_EQ(run(wr), RXE_WC_MW_BIND_ERR);
    }
    open(RXE_QPT_RC, false);
    EXPECT_EQ(run(right), RXE_WC_SUCCESS);
    EXPECT_EQ(run({RXE_WR_RDMA_READ_WITH_INV, {fast.all()}, remote.all()}), RXE_WC_SUCCESS);
    EXPECT_EQ(run(right), RXE_WC_SUCCESS);
    EXPECT_EQ(run(right), RXE_WC_MW_BIND_ERR);
}

} // namespace
