// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Regions whose pages come on demand. The simulator moves their pages under random traffic; these
// are the cases that it would not know to be wrong.
#include "fixture.hpp"

#include <paging/fetch.hpp>
#include <support/kxx_host.hpp>

#include <cerrno>
#include <set>

namespace {

using namespace fake;
using Mapping = Space::Mapping;

constexpr u32 kPage = 4096;
constexpr u32 kLength = 5 * kPage + 123;
constexpr u32 kSize = 8 * kPage;
constexpr u64 kAligned = 0x7f00'0000'0000;

TEST(PageTable, AgreesWithAMapAndHoldsNoNodeForNothing)
{
    constexpr u64 kPages = 1ULL << 35;
    alignas(8) static u8 frames[64][8];

    const size_t before = support::live_allocations();
    Random random(1);
    rxe::PageTable table(kPages);
    std::map<u64, std::pair<u8 *, bool>> model;
    auto any_page = [&] {
        return random.pick<u64>({0, 500, (1 << 18) - 300, 1 << 27, kPages - 700}) +
               random.below(700);
    };
    auto remove = [&](rxe::PageRange range) {
        size_t expected = std::erase_if(model, [&](const auto &entry) {
            return entry.first >= range.first && entry.first < range.end;
        });
        while (!range.empty()) {
            rxe::PageTable::Spares emptied;
            expected -= table.remove_some(range, emptied);
        }
        EXPECT_EQ(expected, 0U);
    };

    for (u32 step = 0; step < 3000; step++) {
        const u64 page = any_page();
        if (random.percent(10)) {
            remove({page, random.percent(80) ? page + random.below(300) : any_page()});
        } else {
            u8 *frame = frames[page % 64];
            const bool writable = random.percent(50);
            rxe::PageTable::Spares spares;
            ASSERT_TRUE(spares.grow_to(table.lacks(page)));
            const bool gains = !model.contains(page) || (writable && !model[page].second);
            ASSERT_EQ(table.enter(page, {&frame, 1}, writable, spares), gains);
            ASSERT_EQ(spares.size(), 0U);
            model[page] = {frame, writable || model[page].second};
        }

        const u64 asked = any_page();
        const auto [frame, writable] =
            model.contains(asked) ? model[asked] : std::pair<u8 *, bool>();
        ASSERT_EQ(table.find(asked, false), frame);
        ASSERT_EQ(table.find(asked, true), writable ? frame : nullptr);
        ASSERT_EQ(table.find(kPages + asked, false), nullptr);
    }

    std::set<std::pair<u32, u64>> nodes;
    for (const auto &entry : model)
        for (const u32 shift : {9, 18, 27, 36})
            nodes.emplace(shift, entry.first >> shift);
    EXPECT_EQ(support::live_allocations() - before, nodes.size());
    remove({0, ~0ULL});
    EXPECT_EQ(support::live_allocations(), before);
}

TEST(Pagers, ProcessesThatSleepAllTheyMayLeaveRoomForOthers)
{
    const rxe::Fetch fault{};
    std::vector<u32> shares;
    for (u32 sleepers = 0; fault.may_sleep(sleepers, 0);) {
        u32 &own = shares.emplace_back();
        for (; fault.may_sleep(sleepers, own); own++)
            sleepers++;
    }

    std::vector<u32> expected(4, 64);
    expected.resize(4 + 128, 1);
    EXPECT_EQ(shares, expected);
}

class Paged : public Pair {
protected:
    Paged() { ours.write(0, noise); }

    Wr request(u32 opcode, u32 length = kLength) const
    {
        return {.opcode = opcode,
                .sges = {ours.sge(0, length)},
                .remote = theirs.sge(0, length),
                .compare_add = 1};
    }

    Wr request_for(u32 opcode)
    {
        if (opcode == RXE_WR_SEND)
            server->post_receive({theirs.all()});
        return request(opcode, opcode == RXE_WR_ATOMIC_FETCH_AND_ADD ? 8 : kLength);
    }

    // With one transport retry, of 17 ms.
    void open_impatiently()
    {
        create();
        client->attr.retry_count = 1;
        client->attr.timeout = server->attr.timeout = 12;
        connect(*client, *server);
    }

    int prefetch(rxe_advice advice, const Sge &sge, const Pd *pd = nullptr)
    {
        rxe_core_prefetch *started = nullptr;
        int result = rxe_core_prefetch_start((pd ? pd : far.pd)->core, advice, &sge, &started);
        if (!result) {
            world.run(kSecond);
            support::as_rcu_reader([&] { result = rxe_core_prefetch_end(started); });
        }
        return -result;
    }

    static constexpr u32 kOpcodes[] = {RXE_WR_SEND, RXE_WR_RDMA_WRITE, RXE_WR_RDMA_READ,
                                       RXE_WR_ATOMIC_FETCH_AND_ADD};

    Mr &ours = near.make<Mr>(*near.pd, kSize, kPaged, kAligned);
    Mr &theirs = far.make<Mr>(*far.pd, kSize, kPaged, kAligned);
    const Data noise = world.random.data(kSize);
};

INSTANTIATE_TEST_SUITE_P(, Paged, testing::Values(Path::Wire, Path::SameDevice),
                         testing::PrintToStringParamName());

TEST_P(Paged, OnlyWhatIsUsedIsFetchedAndCounted)
{
    EXPECT_EQ(run(request(RXE_WR_RDMA_WRITE)), RXE_WC_SUCCESS);
    EXPECT_EQ(run(request(RXE_WR_RDMA_WRITE)), RXE_WC_SUCCESS);
    EXPECT_EQ(theirs.read(0, kLength), ours.read(0, kLength));
    EXPECT_EQ(ours.space->counts().faults, 6U);
    EXPECT_EQ(theirs.space->counts().faults, 6U);

    theirs.space->remap(4 * kPage, 4 * kPage, Mapping::Own);
    EXPECT_EQ(theirs.space->counts().invalidations, 2U);
    EXPECT_EQ(far.counters[RXE_PAGE_INVALIDATIONS], 2U);
    EXPECT_EQ(far.counters[RXE_SEND_RNR_ERR], 0U);
}

TEST_P(Paged, APageThatWasOnlyReadIsFetchedAgainToBeWritten)
{
    theirs.space->remap(0, kSize, Mapping::ReadOnly);
    EXPECT_EQ(run(request(RXE_WR_RDMA_READ)), RXE_WC_SUCCESS);
    ours.write(0, noise);
    EXPECT_EQ(run(request(RXE_WR_RDMA_WRITE)), RXE_WC_REM_ACCESS_ERR);
    EXPECT_TRUE(theirs.is_blank());
}

TEST_P(Paged, AHoleFailsAsABadKeyDoes)
{
    for (const u32 opcode : kOpcodes) {
        const u32 hole = opcode == RXE_WR_ATOMIC_FETCH_AND_ADD ? 0 : 3 * kPage;
        for (Mr *region : {&ours, &theirs}) {
            region->space->remap(hole, 1, Mapping::None);
            open();
            const u32 remote_status =
                opcode == RXE_WR_SEND ? RXE_WC_REM_OP_ERR : RXE_WC_REM_ACCESS_ERR;
            EXPECT_EQ(run(request_for(opcode)),
                      region == &ours ? u32{RXE_WC_LOC_PROT_ERR} : remote_status)
                << opcode;
            if (opcode == RXE_WR_SEND && region == &theirs) {
                EXPECT_EQ(status(server->cq), RXE_WC_LOC_PROT_ERR);
            }

            region->space->remap(hole, 1, Mapping::Own);
            open();
            EXPECT_EQ(run(request_for(opcode)), RXE_WC_SUCCESS) << opcode;
        }
    }
}

TEST_P(Paged, AFaultWithNoEndCostsNoRetryAndHoldsUpNoOtherQp)
{
    for (const u32 opcode : kOpcodes) {
        for (Mr *region : {&ours, &theirs}) {
            open_impatiently();
            Qp &waiting = *client;
            const u64 word = theirs.word(0);
            region->space->remap(0, 1, Mapping::Stuck);
            EXPECT_EQ(run(request_for(opcode)), kNoCompletion) << opcode;

            EXPECT_EQ(attempt({RXE_WR_RDMA_WRITE, {ours.sge(kPage, 9)}, theirs.sge(kPage, 9)}),
                      RXE_WC_SUCCESS);
            region->space->serve();
            world.run(kSecond);
            EXPECT_EQ(status(waiting.cq), RXE_WC_SUCCESS) << opcode;
            if (opcode == RXE_WR_ATOMIC_FETCH_AND_ADD) {
                EXPECT_EQ(ours.word(0), word);
                EXPECT_EQ(theirs.word(0), word + 1);
            }
            EXPECT_LT(waiting.runs, 200U) << "it has been spinning";
        }
    }
    EXPECT_EQ(near.counters[RXE_COMPLETER_RETRY_ERR], 0U);
}

TEST_P(Paged, SixRnrRetriesOutlastHalfASecond)
{
    create();
    client->attr.rnr_retry = 6;
    connect(*client, *server);
    far.set_faults("page delay=500ms");
    EXPECT_EQ(run({RXE_WR_RDMA_WRITE, {local.all()}, theirs.all()}), RXE_WC_SUCCESS);
}

TEST_P(Paged, APageThatKeepsGoingIsHadOnceItIsQuickToCome)
{
    far.set_faults("page delay=100ms times=1");
    client->post({RXE_WR_RDMA_WRITE, {local.all()}, theirs.all()});
    world.run(102 * kMillisecond);
    for (u32 round = 0; round < 500; round++) {
        theirs.space->remap(0, kSize, Mapping::Swapped);
        world.run(kMillisecond);
    }
    EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);
}

// A look takes longer than an RC responder stays silent, and no long range is ever all there.
TEST_P(Paged, LongRequestsEndWhilePagesGoAsFastAsTheyCome)
{
    constexpr u32 kLong = 1 << 20;
    Mr &here = near.mr(kLong, kPaged);
    Mr &there = far.mr(kLong, kPaged);
    here.space->fault_time = there.space->fault_time = 10 * kMillisecond;
    for (const u32 opcode : {RXE_WR_RDMA_WRITE, RXE_WR_RDMA_READ}) {
        (opcode == RXE_WR_RDMA_READ ? there : here).write(0, world.random.data(kLong));
        client->post({opcode, {here.all()}, there.all()});
        u32 result = kNoCompletion;
        for (u32 round = 0; round < 5000 && result == kNoCompletion; round++) {
            for (Mr *region : {&here, &there})
                region->space->remap(world.random.below(kLong - 40'000), 40'000, Mapping::Swapped);
            world.run(3 * kMillisecond);
            result = status(client->cq);
        }
        ASSERT_EQ(result, RXE_WC_SUCCESS) << opcode;
        EXPECT_TRUE(here.read(0, kLong) == there.read(0, kLong));
    }
}

TEST_P(Paged, AUcMessageIsServedByTheFaultOfOneThatWasLost)
{
    open(RXE_QPT_UC);
    far.set_faults("page delay=1500ms");
    client->post({RXE_WR_RDMA_WRITE, {local.all()}, theirs.all()});
    post({RXE_WR_RDMA_WRITE, {local.all()}, theirs.all()});
    EXPECT_EQ(theirs.read(0, kBytes), local.read(0, kBytes));
}

TEST_P(Paged, ARowOfShortFaultsIsNoTimeout)
{
    open_impatiently();
    const Mr &source = near.mr(1 << 20);
    Mr &inbox = far.mr(1 << 20, kPaged);
    inbox.space->fault_time = 3 * kMillisecond;
    Sges sges;
    for (u32 i = 0; i < Qp::kSges; i++)
        sges.push_back(inbox.sge(i * 100'000, 100'000));
    server->post_receive(sges);
    EXPECT_EQ(run({RXE_WR_SEND, {source.sge(0, length_of(sges))}}), RXE_WC_SUCCESS);
    EXPECT_EQ(near.counters[RXE_COMPLETER_RETRY_ERR], 0U);
}

TEST_P(Paged, PagesThatGoInTheMiddleOfAReadCostNoRetry)
{
    constexpr u32 kLong = 600'000;
    for (const bool is_source : {true, false}) {
        open_impatiently();
        Mr &sink = near.mr(kLong, kPaged);
        Mr &source = far.mr(kLong, kPaged);
        const Data data = world.random.data(kLong);
        source.write(0, data);
        client->post({RXE_WR_RDMA_READ, {sink.all()}, source.all()});
        client->post({RXE_WR_RDMA_WRITE, {local.all()}, remote.all()});
        while (sink.is_blank())
            ASSERT_TRUE(world.step(world.now + kSecond));

        Space &space = *(is_source ? source : sink).space;
        space.remap(kLong - 1, 1, Mapping::Stuck);
        world.run(3 * kSecond);
        EXPECT_EQ(status(client->cq), kNoCompletion);
        space.serve();
        world.run(kSecond);
        EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);
        EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);
        EXPECT_EQ(sink.read(0, kLong), data);
    }
    EXPECT_EQ(near.counters[RXE_COMPLETER_RETRY_ERR], 0U);
}

TEST(PagedResend, WaitsForItsPageWithNoTimerRunning)
{
    World world;
    Node &near = world.add_node();
    Node &far = world.add_node();
    Qp &client = near.qp();
    client.attr.retry_count = 1;
    connect(client, far.qp());
    Mr &source = near.mr(kLength, kPaged);
    const Mr &target = far.mr(kLength);

    far.set_faults("packet in drop times=1");
    client.post({RXE_WR_RDMA_WRITE, {source.all()}, target.all()});
    while (near.counters[RXE_SENT_PKTS] == 0)
        ASSERT_TRUE(world.step(world.now + kSecond));
    source.space->remap(0, kLength, Mapping::Stuck);
    world.run(100 * kSecond);
    source.space->serve();
    world.run(kSecond);
    EXPECT_EQ(status(client.cq), RXE_WC_SUCCESS);
}

TEST_P(Paged, UnreliableMessagesWaitInOrderAndTheirSenderDoesNot)
{
    constexpr u32 kMessages = 6;
    for (const u32 type : {RXE_QPT_UD, RXE_QPT_UC}) {
        open(type);
        ours.space->remap(0, kSize, Mapping::Swapped);
        theirs.space->remap(0, kSize, Mapping::Own);
        theirs.space->remap(0, 1, Mapping::Stuck);
        const u32 ah = near.make<Ah>(*near.pd, client->attr.address).number;
        for (u32 i = 0; i < kMessages; i++) {
            server->post_receive({theirs.sge(i * kPage, kPage)});
            client->post({.sges = {ours.sge(i * kPage, 100)}, .ah = ah, .qpn = server->qpn});
        }
        world.run(500 * kMillisecond);
        EXPECT_EQ(status(server->cq), kNoCompletion);
        for (u32 i = 0; i < kMessages && type == RXE_QPT_UD; i++)
            EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);

        theirs.space->serve();
        world.run(kSecond);
        for (u32 i = 0; i < kMessages; i++) {
            EXPECT_EQ(status(server->cq), RXE_WC_SUCCESS);
            EXPECT_EQ(theirs.read(i * kPage + (type == RXE_QPT_UD ? 40 : 0), 100),
                      ours.read(i * kPage, 100));
        }
    }
}

TEST_P(Paged, WhatGathersBehindAFaultWithNoEndHasALimit)
{
    open(RXE_QPT_UC);
    const Mr &source = near.mr(1 << 20);
    const Mr &target = far.mr(1 << 20, kPaged);
    target.space->remap(0, 1, Mapping::Stuck);
    for (u32 i = 0; i < 10; i++)
        EXPECT_EQ(run({RXE_WR_RDMA_WRITE, {source.all()}, target.all()}), RXE_WC_SUCCESS);
    EXPECT_GT(far.counters[RXE_DROP_NO_PAGE], 0U);
    EXPECT_EQ(far.counters[RXE_DROP_BACKLOG], 0U);
}

TEST_P(Paged, NothingWaitsForAFaultThatIsNoLongerWanted)
{
    const std::function<void(Mr &)> ends[] = {
        [](Mr &target) { check(target.deregister()); },
        [](Mr &target) { target.space->remap(0, 1, Mapping::None); },
        [this](Mr &) { server->destroy(); },
        [this](Mr &) { check(server->move_to(RXE_QPS_RESET)); },
    };
    for (const auto &end : ends) {
        open();
        Mr &target = far.mr(8, kPaged);
        target.space->remap(0, 1, Mapping::Stuck);
        EXPECT_EQ(run({RXE_WR_RDMA_WRITE, {local.sge(0, 8)}, target.all()}), kNoCompletion);
        EXPECT_EQ(target.space->fetches, 1U);
        end(target);
        world.run(10 * kSecond);
        const u32 result = status(client->cq);
        EXPECT_TRUE(result == RXE_WC_REM_ACCESS_ERR || result == RXE_WC_RETRY_EXC_ERR) << result;
        EXPECT_EQ(target.space->fetches, 0U);
    }
}

TEST_P(Paged, RulesMakeAFaultSlowOrFail)
{
    const Wr write{RXE_WR_RDMA_WRITE, {local.all()}, theirs.all()};
    far.set_faults("page delay=4s qp=" + std::to_string(server->qpn) +
                   "\nremote status=rem_op_err nth=2");
    EXPECT_EQ(run(write), kNoCompletion);
    world.run(2 * kSecond);
    EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS) << "the request met the rules at each try";

    far.clear_faults();
    far.set_faults("page fail");
    EXPECT_EQ(run(write), RXE_WC_SUCCESS);
    theirs.space->remap(kPage, 1, Mapping::Own);
    EXPECT_EQ(run(write), RXE_WC_REM_ACCESS_ERR);
    EXPECT_EQ(far.faults().at(0).fired, 1U);
}

TEST_P(Paged, APrefetchSparesTheFaults)
{
    EXPECT_EQ(prefetch(RXE_PREFETCH, theirs.sge(1, 2 * kPage)), 0);
    EXPECT_EQ(theirs.space->counts().prefetch, 3U);
    EXPECT_EQ(run(request(RXE_WR_RDMA_READ, 3 * kPage)), RXE_WC_SUCCESS);

    for (u32 page = 0; page < 6; page++) {
        const Sge sge = theirs.sge(page * kPage, 1);
        check(rxe_core_prefetch_start(far.pd->core, RXE_PREFETCH_WRITE, &sge, nullptr));
    }
    world.run(kSecond);
    EXPECT_EQ(run(request(RXE_WR_RDMA_WRITE)), RXE_WC_SUCCESS);
    EXPECT_EQ(theirs.space->counts().faults, 0U);
}

TEST_P(Paged, APrefetchWithoutFaultsTakesWhatIsThere)
{
    theirs.space->remap(kPage, 1, Mapping::Own);
    theirs.space->remap(2 * kPage, 1, Mapping::Stuck);
    theirs.space->remap(3 * kPage, 1, Mapping::Shared);
    theirs.space->remap(4 * kPage, 1, Mapping::None);
    EXPECT_EQ(prefetch(RXE_PREFETCH_NO_FAULT, theirs.all()), 0);
    EXPECT_EQ(theirs.space->counts().prefetch, 2U);
    EXPECT_EQ(run({RXE_WR_RDMA_WRITE, {local.sge(0, 8)}, theirs.sge(kPage, 8)}), RXE_WC_SUCCESS);
    EXPECT_EQ(run({RXE_WR_RDMA_READ, {local.sge(0, 8)}, theirs.sge(3 * kPage, 8)}), RXE_WC_SUCCESS);
    EXPECT_EQ(theirs.space->counts().faults, 0U);
}

TEST_P(Paged, BadAdviceIsRefused)
{
    const Mr &read_only = far.mr(8, RXE_ACCESS_ON_DEMAND);
    theirs.space->remap(kPage, 1, Mapping::None);
    theirs.space->remap(2 * kPage, 1, Mapping::Stuck);
    EXPECT_EQ(prefetch(RXE_PREFETCH, {theirs.iova, 8, theirs.key ^ 1}), ENOENT);
    EXPECT_EQ(prefetch(RXE_PREFETCH, theirs.all(), &far.make<Pd>(far)), EPERM);
    EXPECT_EQ(prefetch(RXE_PREFETCH_WRITE, read_only.all()), EPERM);
    EXPECT_EQ(prefetch(RXE_PREFETCH, remote.all()), EINVAL);
    EXPECT_EQ(prefetch(RXE_PREFETCH, theirs.sge(kSize - 1, 2)), EFAULT);
    EXPECT_EQ(prefetch(RXE_PREFETCH, theirs.sge(0, kPage + 1)), EFAULT);
    EXPECT_EQ(prefetch(RXE_PREFETCH, theirs.sge(0, 0)), 0);

    const Sge stuck = theirs.sge(2 * kPage, 1);
    EXPECT_EQ(prefetch(RXE_PREFETCH, stuck), EINTR);
    for (u32 i = 0; i < RXE_MAX_PREFETCHES; i++)
        check(rxe_core_prefetch_start(far.pd->core, RXE_PREFETCH, &stuck, nullptr));
    EXPECT_EQ(rxe_core_prefetch_start(far.pd->core, RXE_PREFETCH, &stuck, nullptr), -ENOMEM);
}

} // namespace
