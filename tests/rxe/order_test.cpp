// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A link that loses nothing, but splits and merges as a NIC does, costs no message and no resend.
#include "fixture.hpp"

namespace {

using namespace fake;

class Gro : public Pair {
protected:
    // Batches and lone packets in turn.
    static constexpr u32 kLengths[] = {4096, 8, 1024, 3000, 0, 2049, 100, 9000};

    Gro() { world.has_gro = true; }
};

INSTANTIATE_TEST_SUITE_P(, Gro, testing::Values(Path::Wire), testing::PrintToStringParamName());

TEST_P(Gro, DeliversEveryMessageOfEveryServiceInOrder)
{
    for (const u32 batch_limit : {64, 1}) {
        world.batch_limit = batch_limit;
        for (const u32 type : {RXE_QPT_RC, RXE_QPT_UC, RXE_QPT_UD}) {
            SCOPED_TRACE(testing::Message() << "type " << type << ", batches of " << batch_limit);
            open(type);
            const u32 ah =
                type == RXE_QPT_UD ? near.make<Ah>(*near.pd, client->attr.address).number : 0;
            for (u32 id = 0; const u32 length : kLengths) {
                server->post_receive({remote.all()});
                client->enqueue({.opcode = RXE_WR_SEND_WITH_IMM,
                                 .sges = {local.sge(0, ah ? length / 3 : length)},
                                 .immediate = id++,
                                 .ah = ah,
                                 .qpn = server->qpn});
            }
            check(rxe_core_qp_doorbell(client->core));
            world.run(kMillisecond);

            for (u32 id = 0; id < std::size(kLengths); id++)
                EXPECT_EQ(server->cq.poll().value_or(Completion{.immediate = ~0U}).immediate, id);
            EXPECT_EQ(far.counters[RXE_OUT_OF_SEQ_REQUEST], 0U);
            EXPECT_EQ(near.counters[RXE_RESENT_PKTS], 0U);
        }
    }
    EXPECT_GT(far.counters[RXE_RCVD_BATCHES], 0U);
}

TEST_P(Gro, CostsAReadNoSecondRequest)
{
    for (const u32 length : kLengths)
        EXPECT_EQ(run({RXE_WR_RDMA_READ, {local.sge(0, length)}, remote.all()}), RXE_WC_SUCCESS);
    EXPECT_EQ(far.counters[RXE_DUPLICATE_REQUEST], 0U);
}

TEST_P(Gro, SeesNoChecksumWithoutBatches)
{
    world.batch_limit = 1;
    world.tap = [](const Frame &frame) { EXPECT_FALSE(frame.has_checksum()); };
    EXPECT_EQ(run({RXE_WR_RDMA_WRITE, {local.all()}, remote.all()}), RXE_WC_SUCCESS);
}

} // namespace
