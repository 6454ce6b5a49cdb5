// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Regions that follow their process's mappings. That each operation works on one is for the other
// tests to show, which run a second time with VERBS_ON_DEMAND set.
#include "fixture.hpp"
#include "paging.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#include <fstream>
#include <random>
#include <thread>

namespace {

constexpr size_t length = 3 * page + 77, odd = 1237;
constexpr int madv_collapse = 25, madv_soft_offline = 101;

void must(bool done, const char *what)
{
    check(done ? 0 : errno, what);
}

void advise_kernel(Bytes bytes, int advice)
{
    must(!madvise(bytes.data(), bytes.size(), advice), "madvise");
}

// In place of what is there: anonymous memory, or else a file from `offset` on.
void map_over(Bytes bytes, int file = -1, size_t offset = 0)
{
    const int flags = MAP_FIXED | (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);

    must(mmap(bytes.data(), bytes.size(), PROT_READ | PROT_WRITE, flags, file, off_t(offset)) !=
             MAP_FAILED,
         "mmap");
}

struct Paged : Verbs {
    Work to_target(ibv_wr_opcode opcode, size_t offset = odd) const
    {
        return {opcode, {near.memory.sge(5, length)}, target.address(offset), target.mr->rkey};
    }

    // The peer and the process must see the same bytes, whichever of them wrote.
    void expect_shared(size_t offset = odd)
    {
        randomize(near.memory.at(5, length));
        execute(qps.sender, to_target(IBV_WR_RDMA_WRITE, offset));
        EXPECT_TRUE(same(target.at(offset, length), near.memory.at(5, length)));
        randomize(target.at(offset, length));
        execute(qps.sender, to_target(IBV_WR_RDMA_READ, offset));
        EXPECT_TRUE(same(near.memory.at(5, length), target.at(offset, length)));
    }

    void expect_refusal(ibv_wr_opcode opcode)
    {
        execute(pair().sender, to_target(opcode), IBV_WC_REM_ACCESS_ERR);
    }

    uint64_t count(const std::string &name) const
    {
        uint64_t value = 0;

        std::this_thread::sleep_for(30ms); // the kernel keeps the last values for a while
        std::ifstream(far.context->device->ibdev_path + ("/ports/1/hw_counters/" + name)) >> value;
        return value;
    }

    Region target = far.region(far.map(16 * page), paged_access);
    Pair qps = pair();
};

TEST_F(Paged, IsAdvertised)
{
    constexpr uint32_t ud = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
    constexpr uint32_t rc = IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
    ibv_device_attr_ex device{};

    ASSERT_EQ(ibv_query_device_ex(far.context, nullptr, &device), 0);
    EXPECT_EQ(device.odp_caps.general_caps, IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT);
    EXPECT_EQ(device.odp_caps.per_transport_caps.rc_odp_caps & (ud | rc), ud | rc);
    EXPECT_EQ(device.odp_caps.per_transport_caps.uc_odp_caps, ud | IBV_ODP_SUPPORT_WRITE);
    EXPECT_EQ(device.odp_caps.per_transport_caps.ud_odp_caps, ud);
    EXPECT_EQ(device.xrc_odp_caps, 0U);
}

TEST_F(Paged, BringsInOnlyWhatIsUsed)
{
    const uint64_t faults = count("page_faults"), invalidations = count("page_invalidations");

    EXPECT_EQ(resident_pages(target.bytes), 0U);
    execute(qps.sender, to_target(IBV_WR_RDMA_WRITE));
    EXPECT_EQ(resident_pages(target.bytes), 4U);
    EXPECT_EQ(count("page_faults") - faults, 4U);
    advise_kernel(target.bytes, MADV_DONTNEED);
    EXPECT_EQ(count("page_invalidations") - invalidations, 4U);
}

TEST_F(Paged, NeedsNoLockedMemory)
{
    const rlimit none{0, RLIM_INFINITY};
    rlimit before;

    must(!getrlimit(RLIMIT_MEMLOCK, &before) && !setrlimit(RLIMIT_MEMLOCK, &none) && !seteuid(1),
         "give up locked memory");
    EXPECT_THROW(far.region(target.bytes), std::system_error);
    EXPECT_NO_THROW(far.region(target.bytes, paged_access));
    must(!seteuid(0) && !setrlimit(RLIMIT_MEMLOCK, &before), "take it back");
}

TEST_F(Paged, CanHaveATebibyte)
{
    target = far.region(far.map(1024 * GiB, MAP_NORESERVE), paged_access);
    for (size_t offset : {odd, 300 * GiB - 5, target.bytes.size() - length})
        expect_shared(offset);
}

TEST_F(Paged, BeyondTheAddressSpaceIsRefused)
{
    EXPECT_THROW(far.region({target.bytes.data(), SIZE_MAX / 2}, paged_access), std::system_error);
}

TEST_F(Paged, ImplicitReachesAllThatIsMapped)
{
    static uint8_t global[4 * page + odd];
    uint8_t stack[sizeof(global)];
    ibv_mr *all = far.own(ibv_reg_mr(far.pd, nullptr, SIZE_MAX, paged_access), ibv_dereg_mr, "MR");

    for (Bytes bytes : {Bytes(global), Bytes(stack), far.map(sizeof(global))}) {
        target = {all, bytes};
        expect_shared();
    }
    for (uint64_t nowhere : {0UL, 1UL << 47, 0xffffffff81000000UL, 0xffff888000100000UL})
        execute(pair().sender, {IBV_WR_RDMA_READ, {near.memory.sge(0, 8)}, nowhere, all->rkey},
                IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Paged, FollowsDiscardingAndANewMapping)
{
    expect_shared();
    advise_kernel(target.at(page, page), MADV_DONTNEED);
    execute(qps.sender, to_target(IBV_WR_RDMA_READ, page));
    EXPECT_TRUE(same(near.memory.at(5, page), std::vector<uint8_t>(page)));
    expect_shared();
    map_over(target.bytes);
    expect_shared();
}

TEST_F(Paged, AHoleIsRefusedUntilItIsFilled)
{
    const Bytes hole = target.at(2 * page, page);

    expect_shared();
    must(!munmap(hole.data(), hole.size()), "munmap");
    // New rings would be mapped into the hole.
    execute(qps.sender, to_target(IBV_WR_RDMA_WRITE), IBV_WC_REM_ACCESS_ERR);
    map_over(hole);
    qps = pair();
    expect_shared();
}

TEST_F(Paged, LeavesPagesThatMoveAway)
{
    const Bytes elsewhere = far.map(target.bytes.size());

    expect_shared();
    must(mremap(target.bytes.data(), elsewhere.size(), elsewhere.size(),
                MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere.data()) != MAP_FAILED,
         "mremap");
    map_over(target.bytes);
    const std::vector<uint8_t> moved = snapshot(elsewhere);
    expect_shared();
    EXPECT_TRUE(same(elsewhere, moved));
}

TEST_F(Paged, HeedsProtection)
{
    auto protect = [&](int rights) {
        must(!mprotect(&target.bytes[page], page, rights), "protect");
    };

    expect_shared();
    protect(PROT_READ);
    execute(qps.sender, to_target(IBV_WR_RDMA_READ));
    expect_refusal(IBV_WR_RDMA_WRITE);
    const Pair back = pair();
    execute(back.receiver,
            {IBV_WR_RDMA_READ, {target.sge(page, 8)}, near.memory.address(), near.memory.mr->rkey},
            IBV_WC_LOC_PROT_ERR);
    protect(PROT_NONE);
    expect_refusal(IBV_WR_RDMA_READ);
    protect(PROT_READ | PROT_WRITE);
    expect_shared();
}

TEST_F(Paged, AChildKeepsItsOwnCopy)
{
    int ends[2];
    char nothing;

    expect_shared();
    const std::vector<uint8_t> before = snapshot(target.bytes);
    must(!pipe(ends), "pipe");
    const pid_t child = fork();
    close(ends[child == 0]);
    if (child == 0)
        _exit(read(ends[0], &nothing, 1) != 0 || !same(target.bytes, before));

    expect_shared();
    close(ends[1]);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
}

TEST_F(Paged, FollowsHugePagesAsTheyFormAndSplit)
{
    const Bytes room = far.map(4 * MiB);

    target = far.region(room.subspan(-uintptr_t(room.data()) % (2 * MiB), 2 * MiB), paged_access);
    advise_kernel(target.bytes, MADV_NOHUGEPAGE);
    expect_shared();
    const uint64_t invalidations = count("page_invalidations");
    advise_kernel(target.bytes, MADV_HUGEPAGE);
    advise_kernel(target.bytes, madv_collapse);
    EXPECT_GT(count("page_invalidations"), invalidations);
    expect_shared();
    advise_kernel(target.at(page, page), MADV_DONTNEED);
    expect_shared();

    target = far.region(far.map(4 * MiB, MAP_HUGETLB), paged_access);
    expect_shared(2 * MiB - odd);
}

TEST_F(Paged, FollowsAFilesLength)
{
    const int file = memfd_create("target", 0);

    must(!ftruncate(file, off_t(target.bytes.size())), "extend");
    map_over(target.bytes, file);
    expect_shared();
    must(!ftruncate(file, page), "truncate");
    expect_refusal(IBV_WR_RDMA_READ);
    must(!ftruncate(file, off_t(target.bytes.size())), "extend");
    expect_shared();
    close(file);
}

TEST_F(Paged, IsPinnedAndUnpinnedByReregistration)
{
    ASSERT_EQ(reregister(target.mr, IBV_REREG_MR_CHANGE_ACCESS, nullptr, {}, all_access), 0);
    EXPECT_EQ(resident_pages(target.bytes), 16U);
    ASSERT_EQ(reregister(target.mr, IBV_REREG_MR_CHANGE_ACCESS, nullptr, {}, paged_access), 0);
    map_over(target.bytes);
    expect_shared();
    target.bytes = far.map(8 * page).subspan(11);
    ASSERT_EQ(reregister(target.mr, IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, target.bytes, 0), 0);
    expect_shared();
}

TEST_F(Paged, PrefetchesAtOnceOrInTheBackground)
{
    const uint64_t faults = count("page_faults"), prefetched = count("page_prefetch");

    target.bytes[0] = 1;
    ASSERT_EQ(
        advise(far.pd, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, true, {target.sge(0, 9 * page)}), 0);
    EXPECT_EQ(resident_pages(target.bytes), 1U);
    ASSERT_EQ(advise(far.pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, true,
                     {target.sge(page, 1), target.sge(2 * page, 2 * page)}),
              0);
    EXPECT_EQ(resident_pages(target.bytes), 4U);
    expect_shared();
    EXPECT_EQ(count("page_faults"), faults);

    ASSERT_EQ(advise(far.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, false, {target.sge(0, 16 * page)}), 0);
    for (auto end = Clock::now() + patience; count("page_prefetch") - prefetched != 16;)
        ASSERT_LT(Clock::now(), end);

    must(!munmap(&target.bytes[15 * page], page), "munmap");
    EXPECT_EQ(advise(far.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, true, {target.sge(0, 16 * page)}),
              EFAULT);
    EXPECT_EQ(advise(far.pd, ibv_advise_mr_advice(3), true, {target.sge(0, 1)}), EOPNOTSUPP);
}

TEST_F(Paged, ALongFaultStallsOnlyItsQpAndCostsNoRetry)
{
    const Connection impatient{.timeout = 15, .retries = 0}; // 134 ms

    for (ibv_wr_opcode opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}) {
        map_over(target.bytes);
        const Userfault fault(target.at(12 * page, 4 * page));
        ibv_cq *own = near.new_cq(4);
        const Pair stalled = join(near.new_qp({.cq = own}), far.new_qp(), impatient);

        post(stalled.sender, to_target(opcode, 12 * page));
        ASSERT_TRUE(fault.is_asked());
        expect_shared();
        EXPECT_FALSE(poll(own, 1s));
        fault.serve();
        completion(own);
        EXPECT_TRUE(same(target.at(12 * page, length), near.memory.at(5, length)));
    }
}

TEST_F(Paged, MoreStalledQpsThanMaySleepHoldUpNoOther)
{
    constexpr int stalled = 80;
    const Userfault fault(target.at(12 * page, 4 * page));
    ibv_cq *own = near.new_cq(stalled);

    for (int i = 0; i < stalled; ++i)
        post(join(near.new_qp({.cq = own, .depth = 1}), far.new_qp({.depth = 1}), {.timeout = 20})
                 .sender,
             to_target(IBV_WR_RDMA_WRITE, 12 * page));
    expect_shared();
    fault.serve();
    for (int i = 0; i < stalled; ++i)
        completion(own);
}

TEST_F(Paged, ALongFaultEndsWithItsRegionOrItsMapping)
{
    const Userfault fault(target.bytes);

    post(qps.sender, to_target(IBV_WR_RDMA_WRITE, 12 * page));
    ASSERT_TRUE(fault.is_asked());
    map_over(target.at(12 * page, 4 * page));
    completion(near.cq);

    post(qps.sender, to_target(IBV_WR_RDMA_WRITE));
    ASSERT_TRUE(fault.is_asked());
    ASSERT_EQ(far.destroy(target.mr), 0);
    completion(near.cq, IBV_WC_REM_ACCESS_ERR);
}

// Both sides are files, so their bytes outlast whatever is done to their mappings.
TEST_F(Paged, MovesTheRightBytesWhileAThreadRemapsAndDiscards)
{
    constexpr size_t pages = 96, size = pages * page;
    const int file = memfd_create("both", 0);
    const Bytes both = far.map(2 * size);
    const Region source = near.region(both.first(size), paged_access);
    std::mt19937 random;

    must(!ftruncate(file, 2 * size), "extend");
    map_over(both, file);
    target = far.region(both.last(size), paged_access);
    const uint64_t invalidations = count("page_invalidations");
    const std::jthread meddler([&](const std::stop_token &stop) {
        for (std::mt19937 own; !stop.stop_requested(); std::this_thread::sleep_for(500us)) {
            const size_t offset = own() % (2 * pages) * page;
            const Bytes some =
                both.subspan(offset, std::min((1 + own() % 30) * page, 2 * size - offset));
            if (own() % 2)
                map_over(some, file, offset);
            else
                advise_kernel(some, own() % 2 ? MADV_DONTNEED : MADV_PAGEOUT);
        }
    });

    for (int round = 0; round < 150; ++round) {
        const size_t bytes = 1 + random() % (size / 3);
        const size_t here = random() % (size - bytes), there = random() % (size - bytes);
        const bool writes = round % 2;
        randomize(writes ? source.at(here, bytes) : target.at(there, bytes));
        execute(qps.sender, {writes ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
                             {source.sge(here, bytes)},
                             target.address(there),
                             target.mr->rkey});
        ASSERT_TRUE(same(target.at(there, bytes), source.at(here, bytes))) << round;
    }
    EXPECT_GT(count("page_invalidations") - invalidations, 150U);
    close(file);
}

// Needs a file system on a disk at /mnt, and swap.
struct PagedOnDisk : Paged {};

TEST_F(PagedOnDisk, WhatAPeerWroteReachesTheDisk)
{
    const int file = open("/mnt/target", O_RDWR | O_CREAT | O_TRUNC, 0600);
    const int disk = open("/mnt/target", O_RDONLY | O_DIRECT);
    const Bytes found = far.map(target.bytes.size());

    must(!ftruncate(file, off_t(found.size())), "extend");
    map_over(target.bytes, file);
    // Each round finds its pages clean, and the process itself never writes to them.
    for (int round = 0; round < 3; ++round) {
        randomize(near.memory.at(5, length));
        execute(qps.sender, to_target(IBV_WR_RDMA_WRITE));
        must(!fsync(file) && pread(disk, found.data(), found.size(), 0) > 0, "read the disk");
        EXPECT_TRUE(same(found.subspan(odd, length), near.memory.at(5, length))) << round;
    }
    advise_kernel(target.bytes, MADV_DONTNEED);
    check(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED), "drop the cache");
    EXPECT_EQ(resident_pages(target.bytes), 0U) << "something pins them";
    expect_shared();
    close(disk);
    close(file);
}

TEST_F(PagedOnDisk, FollowsMigration)
{
    expect_shared();
    const uint64_t invalidations = count("page_invalidations");
    advise_kernel(target.at(page, page), madv_soft_offline);
    EXPECT_GT(count("page_invalidations"), invalidations);
    expect_shared();
}

TEST_F(PagedOnDisk, TwiceTheMemoryGoesThroughOneRegion)
{
    struct sysinfo system;

    must(!sysinfo(&system), "sysinfo");
    const size_t pieces = 2 * system.totalram * system.mem_unit / MiB + 1;
    const Region piece = near.region(near.map(MiB));
    target = far.region(far.map(pieces * MiB + odd, MAP_NORESERVE), paged_access);
    auto move = [&](ibv_wr_opcode opcode, size_t index) {
        post(qps.sender,
             {opcode, {piece.sge(0, MiB)}, target.address(index * MiB + odd), target.mr->rkey});
        const std::optional<ibv_wc> done = poll(near.cq, 60s);
        ASSERT_TRUE(done && done->status == IBV_WC_SUCCESS) << index;
    };
    auto stamp = [](Bytes bytes, size_t index) {
        for (size_t offset = 0; offset < bytes.size(); offset += page / 2)
            *reinterpret_cast<uint64_t *>(&bytes[offset]) = index * MiB + offset;
    };

    randomize(piece.bytes);
    std::vector<uint8_t> expected = snapshot(piece.bytes);
    for (size_t index = 0; index < pieces && !HasFailure(); ++index) {
        stamp(piece.bytes, index);
        move(IBV_WR_RDMA_WRITE, index);
    }
    for (size_t index = 0; index < pieces && !HasFailure(); ++index) {
        stamp(expected, index);
        move(IBV_WR_RDMA_READ, index);
        ASSERT_TRUE(same(piece.bytes, expected)) << index;
    }
}

} // namespace
