// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "fixture.hpp"

#include <algorithm>

testing::AssertionResult quiet(ibv_cq *cq)
{
    if (std::optional<ibv_wc> polled = poll(cq, lull))
        return testing::AssertionFailure() << "request " << polled->wr_id << " completed with "
                                           << ibv_wc_status_str(polled->status);
    return testing::AssertionSuccess();
}

testing::AssertionResult same(std::span<const uint8_t> seen, std::span<const uint8_t> expected)
{
    if (std::ranges::equal(seen, expected))
        return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "byte " << std::ranges::mismatch(seen, expected).in1 - seen.begin() << " of "
           << expected.size() << " differs";
}

std::vector<uint8_t> snapshot(Bytes bytes)
{
    return {bytes.begin(), bytes.end()};
}

Pair Verbs::join(ibv_qp *sender, ibv_qp *receiver, const Connection &how)
{
    connect(sender, near, far, receiver->qp_num, how);
    connect(receiver, far, near, sender->qp_num, how);
    return {sender, receiver};
}

Pair Verbs::pair(ibv_qp_type type, const Connection &how)
{
    return join(near.new_qp({.type = type}), far.new_qp({.type = type}), how);
}

Work Verbs::work(ibv_wr_opcode opcode, size_t length) const
{
    return {opcode, {near.memory.sge(0, length)}, far.memory.address(), far.memory.mr->rkey};
}

Work Verbs::datagram(const ibv_qp *to, size_t length, Family family)
{
    return {.sges = {near.memory.sge(0, length)},
            .ah = near.new_ah(far.gid(family).gid),
            .qpn = to->qp_num};
}

ibv_wc Verbs::execute(ibv_qp *qp, const Work &work, ibv_wc_status status)
{
    post(qp, work);
    return completion(qp->send_cq, status);
}

void Verbs::exchange(Pair qps)
{
    constexpr size_t length = 300;
    bool connected = qps.sender->qp_type != IBV_QPT_UD;
    size_t header = connected ? 0 : grh_size;

    randomize(near.memory.at(0, length));
    receive(qps.receiver, {far.memory.sge(0, header + length)});
    execute(qps.sender, connected ? work(IBV_WR_SEND, length) : datagram(qps.receiver, length));
    EXPECT_EQ(completion(qps.receiver->recv_cq).byte_len, header + length);
    EXPECT_TRUE(same(far.memory.at(header, length), near.memory.at(0, length)));
}

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    if (argc != 3) {
        std::fprintf(stderr, "usage: %s [GoogleTest options] DEVICE DEVICE\n", argv[0]);
        return 2;
    }
    Verbs::near_device = argv[1];
    Verbs::far_device = argv[2];
    return RUN_ALL_TESTS();
}
