// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Posts FLUSH through the provider, which takes rdma-core 45 or later.
//
//     flush DEVICE DEVICE REGION-SIZE [OFFSET LENGTH]...
//
// It prints the status with which the FLUSH of each range of a remote region completes.
#include "qp.hpp"

#include <cstdio>

namespace {

constexpr unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_FLUSH_GLOBAL;

// On a new connection, since a failure ends one.
ibv_wc_status flush(Node &near, Node &far, const Region &region, size_t offset, size_t length)
{
    ibv_qp *sender = near.new_qp({.extended_ops = IBV_QP_EX_WITH_FLUSH}), *receiver = far.new_qp();
    ibv_qp_ex *qp = ibv_qp_to_qp_ex(sender);

    connect(sender, near, far, receiver->qp_num, {});
    connect(receiver, far, near, sender->qp_num, {.access = access});
    ibv_wr_start(qp);
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_flush(qp, region.mr->rkey, region.address(offset), length, IBV_FLUSH_GLOBAL,
                 IBV_FLUSH_RANGE);
    check(ibv_wr_complete(qp), "post a FLUSH");

    std::optional<ibv_wc> done = poll(near.cq);

    if (!done)
        throw std::runtime_error("the FLUSH did not complete");
    return done->status;
}

} // namespace

void program(int argc, char **argv)
{
    if (argc < 4 || argc % 2)
        throw std::runtime_error("usage: flush DEVICE DEVICE REGION-SIZE [OFFSET LENGTH]...");

    Node near(argv[1]), far(argv[2]);
    Region region = far.region(far.map(std::stoul(argv[3])), access);

    for (int i = 4; i < argc; i += 2)
        std::puts(ibv_wc_status_str(
            flush(near, far, region, std::stoul(argv[i]), std::stoul(argv[i + 1]))));
}
