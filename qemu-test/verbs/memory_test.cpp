// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Regions and windows: where they lead, and when they stop leading there.
#include "fixture.hpp"

#include <sys/mman.h>

namespace {

struct Memory : Verbs {
    // WRITE to an address and key, and expect the bytes to land in `place`.
    void expect_reach(ibv_qp *qp, uint64_t address, uint32_t rkey, Bytes place)
    {
        randomize(near.memory.at(0, place.size()));
        execute(qp, {IBV_WR_RDMA_WRITE, {near.memory.sge(0, place.size())}, address, rkey});
        EXPECT_TRUE(same(place, near.memory.at(0, place.size())));
    }

    void expect_refusal(ibv_qp *qp, uint64_t address, uint32_t rkey)
    {
        execute(qp, {IBV_WR_RDMA_WRITE, {near.memory.sge(0, 8)}, address, rkey},
                IBV_WC_REM_ACCESS_ERR);
    }
};

TEST_F(Memory, RegionAtAnAddressOfItsOwn)
{
    constexpr uint64_t iova = 0x7000000000000123;
    Bytes bytes = far.memory.at(0x123, 20000);
    ibv_mr *mr = far.own(ibv_reg_mr_iova(far.pd, bytes.data(), bytes.size(), iova, all_access),
                         ibv_dereg_mr, "MR");
    Pair qps = pair();

    expect_reach(qps.sender, iova + 5000, mr->rkey, bytes.subspan(5000, 15000));
    expect_refusal(qps.sender, uintptr_t(bytes.data()), mr->rkey);
}

TEST_F(Memory, EmptyRegionAnywhereInAPage)
{
    for (size_t offset : {0, 16, 4095}) {
        Region empty = far.region(far.memory.at(offset, 0));
        ASSERT_EQ(reregister(empty.mr, IBV_REREG_MR_CHANGE_ACCESS, nullptr, {}, all_access), 0);
        Pair qps = pair();

        execute(qps.sender, {IBV_WR_RDMA_WRITE, {}, empty.address(), empty.mr->rkey});
        expect_refusal(qps.sender, empty.address(), empty.mr->rkey);
    }
}

TEST_F(Memory, HugePages)
{
    Region huge = far.region(far.map(4 * MiB, MAP_HUGETLB).subspan(12345));
    size_t offset = 2 * MiB - 50000;

    expect_reach(pair().sender, huge.address(offset), huge.mr->rkey, huge.at(offset, 100000));
}

TEST_F(Memory, RemoteWriteNeedsLocalWrite)
{
    EXPECT_THROW(far.region(far.memory.bytes, IBV_ACCESS_REMOTE_WRITE), std::system_error);
}

TEST_F(Memory, ReregisteredWithOtherRights)
{
    Region region = far.region(far.memory.bytes, IBV_ACCESS_LOCAL_WRITE);
    Pair qps = pair();

    ASSERT_EQ(reregister(region.mr, IBV_REREG_MR_CHANGE_ACCESS, nullptr, {}, all_access), 0);
    expect_reach(qps.sender, region.address(), region.mr->rkey, region.at(0, 100));
    ASSERT_EQ(
        reregister(region.mr, IBV_REREG_MR_CHANGE_ACCESS, nullptr, {}, IBV_ACCESS_LOCAL_WRITE), 0);
    expect_refusal(qps.sender, region.address(), region.mr->rkey);
}

TEST_F(Memory, ReregisteredInAnotherDomain)
{
    ibv_pd *other = far.new_pd();
    Region region = far.region(far.memory.bytes, all_access, other);

    ASSERT_EQ(reregister(region.mr, IBV_REREG_MR_CHANGE_PD, far.pd, {}, 0), 0);
    EXPECT_EQ(far.destroy(other), 0);
    expect_reach(pair().sender, region.address(), region.mr->rkey, region.at(0, 100));
}

TEST_F(Memory, ReregisteredOverOtherPages)
{
    Bytes moved = far.map(64 * KiB);
    Region region = far.region(far.memory.bytes);
    Pair qps = pair();

    ASSERT_EQ(reregister(region.mr, IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, moved, 0), 0);
    expect_reach(qps.sender, uintptr_t(moved.data()), region.mr->rkey, moved);
    expect_refusal(qps.sender, region.address(), region.mr->rkey);
}

// A window onto 1000 bytes of a region that has no remote rights of its own.
struct Window : Memory {
    static constexpr size_t offset = 5000, length = 1000;

    ibv_mw *new_window(ibv_mw_type type)
    {
        return far.own(ibv_alloc_mw(far.pd, type), ibv_dealloc_mw, "MW");
    }

    uint32_t bind(ibv_mw *window, ibv_wc_status status = IBV_WC_SUCCESS)
    {
        uint32_t rkey = ibv_inc_rkey(window->rkey);

        if (window->type == IBV_MW_TYPE_1) {
            ibv_mw_bind request{.send_flags = IBV_SEND_SIGNALED, .bind_info = view};

            check(ibv_bind_mw(qps.receiver, window, &request), "bind");
            rkey = window->rkey;
        } else {
            ibv_send_wr request{.opcode = IBV_WR_BIND_MW, .send_flags = IBV_SEND_SIGNALED};
            ibv_send_wr *bad;

            request.bind_mw = {window, rkey, view};
            check(ibv_post_send(qps.receiver, &request, &bad), "bind");
            window->rkey = rkey;
        }
        ibv_wc bound = completion(far.cq, status);
        EXPECT_TRUE(status != IBV_WC_SUCCESS || bound.opcode == IBV_WC_BIND_MW);
        return rkey;
    }

    Region region = far.region(far.memory.bytes, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
    Bytes inside = region.at(offset, length);
    uint64_t start = region.address(offset);
    ibv_mw_bind_info view{region.mr, start, length, IBV_ACCESS_REMOTE_WRITE};
    Pair qps = pair();
};

struct WindowType : Row {
    ibv_mw_type type;
};

constexpr WindowType window_types[] = {{"Type1", IBV_MW_TYPE_1}, {"Type2", IBV_MW_TYPE_2}};

struct AnyWindow : Window, testing::WithParamInterface<WindowType> {
    ibv_mw *window = new_window(GetParam().type);
};

TEST_P(AnyWindow, OpensItsRangeAndNoMore)
{
    uint32_t rkey = bind(window);

    expect_reach(qps.sender, start, rkey, inside);
    expect_refusal(qps.sender, start + length - 7, rkey);
}

TEST_P(AnyWindow, GivesItsRightsAndNoOthers)
{
    execute(qps.sender, {IBV_WR_RDMA_READ, {near.memory.sge(0, 8)}, start, bind(window)},
            IBV_WC_REM_ACCESS_ERR);
}

TEST_P(AnyWindow, LeadsNowhereUntilBound)
{
    expect_refusal(qps.sender, start, window->rkey);
}

TEST_P(AnyWindow, CannotExceedItsRegion)
{
    view.length = region.bytes.size();
    bind(window, IBV_WC_MW_BIND_ERR);
}

TEST_P(AnyWindow, NeedsARegionThatAllowsIt)
{
    view.mr = far.region(far.memory.bytes, IBV_ACCESS_LOCAL_WRITE).mr;
    bind(window, IBV_WC_MW_BIND_ERR);
}

TEST_P(AnyWindow, PinsItsRegionUntilItGoes)
{
    uint32_t rkey = bind(window);

    ASSERT_NE(far.destroy(region.mr), 0);
    ASSERT_EQ(far.destroy(window), 0);
    expect_refusal(qps.sender, start, rkey);
    EXPECT_EQ(far.destroy(region.mr), 0);
}

INSTANTIATE_TEST_SUITE_P(, AnyWindow, testing::ValuesIn(window_types), by_name);

TEST_F(Window, Type1ServesEveryQpAndForgetsItsOldKey)
{
    ibv_mw *window = new_window(IBV_MW_TYPE_1);
    uint32_t old_key = bind(window), new_key = bind(window);

    expect_reach(pair().sender, start, new_key, inside);
    expect_refusal(qps.sender, start, old_key);
}

TEST_F(Window, Type2ServesOnlyItsQp)
{
    expect_refusal(pair().sender, start, bind(new_window(IBV_MW_TYPE_2)));
}

TEST_F(Window, Type2CanStartAtZero)
{
    view.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
    expect_reach(qps.sender, 10, bind(new_window(IBV_MW_TYPE_2)), inside.subspan(10));
}

TEST_F(Window, Type2IsInvalidatedLocallyAndBoundAgain)
{
    ibv_mw *window = new_window(IBV_MW_TYPE_2);
    uint32_t old_key = bind(window);

    EXPECT_EQ(execute(qps.receiver, {.opcode = IBV_WR_LOCAL_INV, .immediate = old_key}).opcode,
              IBV_WC_LOCAL_INV);
    expect_reach(qps.sender, start, bind(window), inside);
    expect_refusal(qps.sender, start, old_key);
}

TEST_F(Window, Type2IsInvalidatedByThePeer)
{
    uint32_t rkey = bind(new_window(IBV_MW_TYPE_2));
    Work send = work(IBV_WR_SEND_WITH_INV, 2000);

    send.immediate = rkey;
    receive(qps.receiver, {far.memory.sge(0, 2000)});
    execute(qps.sender, send);

    ibv_wc received = completion(far.cq);
    EXPECT_TRUE(received.wc_flags & IBV_WC_WITH_INV);
    EXPECT_EQ(received.invalidated_rkey, rkey);
    expect_refusal(qps.sender, start, rkey);
}

} // namespace
