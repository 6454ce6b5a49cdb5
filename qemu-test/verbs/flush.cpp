// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Posts FLUSH through the provider, which takes rdma-core 45 or later.
//
//     flush DEVICE DEVICE global|persistent FILE REGION-SIZE [OFFSET LENGTH]...
//
// The remote region is a mapping of the file. For each range of it, this WRITEs random bytes and
// prints the status with which their FLUSH completes.
#include "qp.hpp"

#include <algorithm>
#include <cstdio>
#include <fcntl.h>
#include <sys/mman.h>

namespace {

using namespace std::string_literals;

constexpr unsigned writable = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

unsigned access_for(ibv_placement_type placement)
{
    return writable |
           (placement == IBV_FLUSH_GLOBAL ? IBV_ACCESS_FLUSH_GLOBAL : IBV_ACCESS_FLUSH_PERSISTENT);
}

Bytes map(const char *file, size_t size)
{
    void *start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, open(file, O_RDWR), 0);

    check(start == MAP_FAILED ? errno : 0, file);
    return {static_cast<uint8_t *>(start), size};
}

// On a new connection, since a failure ends one.
ibv_wc_status flush(Node &near, Node &far, ibv_placement_type placement, const Region &region,
                    size_t offset, size_t length)
{
    ibv_qp *sender =
        near.new_qp({.extended_ops = IBV_QP_EX_WITH_FLUSH | IBV_QP_EX_WITH_RDMA_WRITE});
    ibv_qp *receiver = far.new_qp();
    ibv_qp_ex *qp = ibv_qp_to_qp_ex(sender);
    const size_t written = std::min({length, region.bytes.size() - offset, 16 * KiB});

    connect(sender, near, far, receiver->qp_num, {});
    connect(receiver, far, near, sender->qp_num, {.access = access_for(placement)});
    ibv_wr_start(qp);
    qp->wr_flags = 0;
    ibv_wr_rdma_write(qp, region.mr->rkey, region.address(offset));
    ibv_wr_set_sge(qp, near.memory.mr->lkey, near.memory.address(), written);
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_flush(qp, region.mr->rkey, region.address(offset), length, placement, IBV_FLUSH_RANGE);
    check(ibv_wr_complete(qp), "post a FLUSH");

    std::optional<ibv_wc> done = poll(near.cq);

    if (!done)
        throw std::runtime_error("the FLUSH did not complete");
    if (!std::ranges::equal(region.at(offset, written), near.memory.at(0, written)))
        throw std::runtime_error("the bytes are not there");
    return done->status;
}

} // namespace

void program(int argc, char **argv)
{
    if (argc < 6 || argc % 2)
        throw std::runtime_error(
            "usage: flush DEVICE DEVICE global|persistent FILE REGION-SIZE [OFFSET LENGTH]...");

    const auto placement = argv[3] == "global"s ? IBV_FLUSH_GLOBAL : IBV_FLUSH_PERSISTENT;
    Node near(argv[1]), far(argv[2]);
    Region region = far.region(map(argv[4], std::stoul(argv[5])), access_for(placement));

    for (int i = 6; i < argc; i += 2)
        std::puts(ibv_wc_status_str(
            flush(near, far, placement, region, std::stoul(argv[i]), std::stoul(argv[i + 1]))));
}
