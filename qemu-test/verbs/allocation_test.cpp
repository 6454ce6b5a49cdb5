// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The kernel memory behind the verbs: what happens when there is none, and who pays for it.
#include "fixture.hpp"
#include "paging.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

namespace {

// Needs failslab, set to include the allocations that may sleep.
struct FailedAllocation : Verbs {
    ~FailedAllocation() override { close(countdown); }

    // Repeat a verb with its first allocation failing, then its second, until none is left.
    void fail_each(const std::function<void()> &verb)
    {
        int refusals = 0;

        for (int nth = 1;; ++nth) {
            bool refused = false;

            arm(nth);
            try {
                verb();
            } catch (const std::system_error &) {
                refused = true;
            }
            refusals += refused;
            if (disarm()) {
                EXPECT_FALSE(refused) << "with no allocation failing";
                break;
            }
        }
        EXPECT_GT(refusals, 0);
        exchange(pair());
    }

    void arm(int nth) const
    {
        std::string text = std::to_string(nth);

        check(pwrite(countdown, text.data(), text.size(), 0) < 0 ? errno : 0, "fail-nth");
    }

    // Whether the failure was still to come.
    bool disarm() const
    {
        char left;

        check(pread(countdown, &left, 1, 0) < 0 ? errno : 0, "fail-nth");
        arm(0);
        return left != '0';
    }

    int countdown = open("/proc/thread-self/fail-nth", O_RDWR);
    ibv_gid peer = far.gid(Family::ipv4).gid;
};

TEST_F(FailedAllocation, Domain)
{
    fail_each([&] { near.new_pd(); });
}

TEST_F(FailedAllocation, Region)
{
    fail_each([&] { near.region(near.memory.bytes); });
}

TEST_F(FailedAllocation, Reregistration)
{
    ibv_mr *mr = near.region(near.memory.at(0, 100)).mr;

    fail_each([&] {
        check(reregister(mr, IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, near.memory.bytes, 0),
              "reregister");
    });
}

TEST_F(FailedAllocation, Window)
{
    fail_each([&] { near.own(ibv_alloc_mw(near.pd, IBV_MW_TYPE_2), ibv_dealloc_mw, "MW"); });
}

TEST_F(FailedAllocation, AddressHandle)
{
    ibv_ah_attr path = near.path_to(peer);

    fail_each([&] { near.own(ibv_create_ah(near.pd, &path), ibv_destroy_ah, "AH"); });
}

TEST_F(FailedAllocation, Cq)
{
    fail_each([&] { near.new_cq(16); });
}

TEST_F(FailedAllocation, CqResize)
{
    // If mapping the new ring fails, the provider is left with none: use each CQ only once.
    std::vector<ibv_cq *> cqs(100);

    for (ibv_cq *&cq : cqs)
        cq = near.new_cq(1);
    fail_each([&, next = 0]() mutable { check(ibv_resize_cq(cqs.at(next++), 100), "resize"); });
}

TEST_F(FailedAllocation, Srq)
{
    fail_each([&] { near.new_srq(16); });
}

TEST_F(FailedAllocation, PagedRegion)
{
    fail_each([&] { near.region(near.memory.bytes, paged_access); });
}

TEST_F(FailedAllocation, QpAndItsConnection)
{
    ibv_ah_attr path = near.path_to(peer);

    fail_each([&] { connect(near.new_qp({.depth = 4}), path, 100, {}); });
}

TEST_F(FailedAllocation, GroupMembership)
{
    ibv_qp *qp = near.new_qp({.type = IBV_QPT_UD});
    ibv_gid group;

    for (const char *address : {"::ffff:239.1.2.5", "ff0e::1:207"}) {
        inet_pton(AF_INET6, address, group.raw);
        fail_each([&] {
            check(ibv_attach_mcast(qp, &group, 0), "attach");
            check(ibv_detach_mcast(qp, &group, 0), "detach");
        });
    }
}

// Needs to run in the memory cgroup `charged`.
struct Charging : Verbs {
    static size_t charged()
    {
        size_t bytes = 0;

        std::ifstream("/sys/fs/cgroup/charged/memory.current") >> bytes;
        return bytes;
    }

    // `size` is the least that the rings can take.
    void expect_charge(size_t size, const std::function<void *()> &create)
    {
        constexpr size_t slack = MiB; // the kernel charges in batches
        size_t before = charged();
        void *object = create();

        EXPECT_GT(charged() + slack, before + size);
        ASSERT_EQ(near.destroy(object), 0);
    }

    static constexpr int entries = 100000;
};

TEST_F(Charging, Cq)
{
    expect_charge(entries * sizeof(ibv_wc), [&] { return near.new_cq(entries); });
}

TEST_F(Charging, Srq)
{
    expect_charge(entries * 64, [&] { return near.new_srq(entries); });
}

// A read of untouched memory finds the zero page, so little else is charged than the driver's table
// and the process's own, which are of one size.
TEST_F(Charging, PageTables)
{
    constexpr size_t leaves = 1024, leaf_covers = 512 * page;
    const Region region = near.region(near.map(leaves * leaf_covers, MAP_NORESERVE), paged_access);

    ASSERT_EQ(madvise(region.bytes.data(), region.bytes.size(), MADV_NOHUGEPAGE), 0);
    expect_charge(2 * leaves * page, [&] {
        for (size_t leaf = 0; leaf < leaves; ++leaf)
            check(advise(near.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, true,
                         {region.sge(leaf * leaf_covers, 1)}),
                  "prefetch");
        return region.mr;
    });
}

TEST_F(Charging, Qp)
{
    expect_charge(entries * (256 + 64), [&] { return near.new_qp({.depth = entries, .sges = 1}); });
}

} // namespace
