// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Operations, queues and states between two QPs of ours.
#include "fixture.hpp"

#include <cerrno>
#include <utility>

namespace {

using namespace fake;

ON_BOTH_PATHS(Transfer);

TEST_P(Transfer, MovesEveryLengthOnEveryService)
{
    for (const u32 type : {RXE_QPT_RC, RXE_QPT_UC, RXE_QPT_UD}) {
        open(type);
        const u32 grh = type == RXE_QPT_UD ? 40 : 0;
        for (const u32 bytes : {0, 1, 2, 3, 1023, 1024, 1025, 2048, 4096}) {
            SCOPED_TRACE(testing::Message() << "type " << type << ", " << bytes << " bytes");
            remote.blank({remote.all()});
            server->post_receive({remote.sge(0, 7), remote.sge(7, 0), remote.sge(7, 5000)}, 5);
            EXPECT_EQ(
                run({.opcode = RXE_WR_SEND_WITH_IMM,
                     .sges = {local.sge(0, bytes / 3), local.sge(bytes / 3, bytes - bytes / 3)},
                     .immediate = 77}),
                RXE_WC_SUCCESS);
            const Completion got = server->cq.poll().value();
            EXPECT_EQ(std::tuple(got.wr_id, got.status, got.length, got.immediate, got.qpn,
                                 got.source_qpn),
                      std::tuple(5U, 0U, grh + bytes, 77U, server->qpn, client->qpn));
            EXPECT_EQ(remote.read(grh, bytes), local.read(0, bytes));
            EXPECT_EQ(remote.read(grh + bytes, 8), Data(8, Memory::kBlank));
        }
    }
}

TEST_P(Transfer, ShowsADatagramsIpHeader)
{
    for (const bool ipv6 : {false, true}) {
        create({.type = RXE_QPT_UD}, {.type = RXE_QPT_UD});
        connect(*client, *server, ipv6);
        server->post_receive({remote.all()});
        run({});
        EXPECT_EQ(server->cq.poll().value().sl, ipv6 ? RXE_NETWORK_IPV6 : RXE_NETWORK_IPV4);
        const Data grh = remote.read(0, 40);
        EXPECT_EQ(grh[ipv6 ? 0 : 20] >> 4, ipv6 ? 6 : 4);
        EXPECT_EQ(grh[ipv6 ? 23 : 35], near.number);
        u32 sum = 0;
        for (u32 at = 20; at < 40; at += 2)
            sum += grh[at] << 8 | grh[at + 1];
        EXPECT_TRUE(ipv6 || sum % 0xffff == 0);
    }
}

TEST_P(Transfer, UsesPacketsOnlyOnAWire)
{
    world.tracing = true;
    run({RXE_WR_RDMA_WRITE, {local.all()}, remote.all()});
    const bool wire = GetParam() == Path::Wire;
    EXPECT_EQ(near.counters[RXE_SENT_PKTS], wire ? 10U : 0U);
    EXPECT_EQ(near.traced_packets, wire ? 11U : 0U);
    EXPECT_EQ(near.counters[RXE_SAME_DEVICE_BYTES], wire ? 0 : kBytes);
}

TEST_P(Transfer, FailsAConnectionForAMessageThatIsTooLongForItsReceive)
{
    server->post_receive({remote.sge(0, 99)});
    EXPECT_EQ(run({.sges = {local.sge(0, 100)}}), RXE_WC_REM_INV_REQ_ERR);
    EXPECT_EQ(status(server->cq), RXE_WC_LOC_LEN_ERR);
    EXPECT_EQ(server->state(), RXE_QPS_ERR);
    EXPECT_TRUE(remote.is_blank());
}

TEST_P(Transfer, KeepsTheReceiveFromAnUnreliableMessageThatIsTooLong)
{
    for (const u32 type : {RXE_QPT_UC, RXE_QPT_UD}) {
        open(type);
        const u64 drops = far.counters[RXE_DROP_BAD_LENGTH];
        server->post_receive({remote.sge(0, 99)}, 7);
        EXPECT_EQ(run({.sges = {local.sge(0, 100)}}), RXE_WC_SUCCESS);
        EXPECT_EQ(status(server->cq), kNoCompletion);
        EXPECT_EQ(far.counters[RXE_DROP_BAD_LENGTH], drops + 1);

        post({.sges = {local.sge(0, 59)}});
        const Completion got = server->cq.poll().value_or(Completion{});
        EXPECT_EQ(std::tuple(got.wr_id, got.status), std::tuple(7U, RXE_WC_SUCCESS));
    }
}

TEST_P(Transfer, LeavesASharedReceiveToOtherQpsWhenADatagramIsTooLong)
{
    Srq &srq = far.make<Srq>(*far.pd, 3);
    srq.ring.post_receive(7, {remote.sge(0, 99)});
    for (const u32 bytes : {60, 59}) {
        create({.type = RXE_QPT_UD}, {.type = RXE_QPT_UD, .srq = &srq});
        connect(*client, *server);
        post({.sges = {local.sge(0, bytes)}});
        EXPECT_EQ(status(server->cq), bytes == 59 ? u32{RXE_WC_SUCCESS} : kNoCompletion);
    }
}

TEST_P(Transfer, TellsTheReceiveOfAWriteWithImmediateThatItsKeyIsBad)
{
    Sge bad = remote.sge(0, 100);
    bad.key++;
    server->post_receive({}, 7);
    server->post_receive({}, 8);
    EXPECT_EQ(run({RXE_WR_RDMA_WRITE_WITH_IMM, {local.sge(0, 100)}, bad}), RXE_WC_REM_ACCESS_ERR);
    const Completion got = server->cq.poll().value();
    EXPECT_EQ(std::tuple(got.wr_id, got.status), std::tuple(7U, RXE_WC_LOC_ACCESS_ERR));
    EXPECT_EQ(status(server->cq), RXE_WC_WR_FLUSH_ERR);
    EXPECT_EQ(server->events, Events{RXE_EVENT_QP_ACCESS_ERR});

    EXPECT_EQ(attempt({RXE_WR_RDMA_WRITE_WITH_IMM, {local.sge(0, 100)}, bad}),
              RXE_WC_REM_ACCESS_ERR);
}

TEST_P(Transfer, CopiesBetweenAllAlignments)
{
    for (u32 trial = 0; trial < 600; trial++) {
        const u32 bytes = world.random.pick({1, 16, 700, 5000}) + world.random.below(9);
        auto scatter = [&](const Mr &region) {
            const u32 at = world.random.below(4200);
            const u32 first = world.random.below(bytes + 1);
            return Sges{region.sge(at, first), region.sge(at + first + 3, bytes - first)};
        };
        const Sges from = scatter(local);
        const Sges to = scatter(remote);
        world.piece_bytes = world.random.pick({3, 333, 4096});
        world.has_fast_strings = trial % 2;
        remote.blank({remote.all()});
        server->post_receive(to);
        client->post({.sges = from});
        world.run(kMillisecond);

        ASSERT_EQ(status(client->cq), RXE_WC_SUCCESS);
        ASSERT_EQ(status(server->cq), RXE_WC_SUCCESS);
        ASSERT_EQ(remote.read(to), local.read(from)) << trial;
        remote.blank(to);
        ASSERT_TRUE(remote.is_blank()) << trial;
    }
}

TEST_P(Transfer, WaitsForAReceiveAsOftenAsItMay)
{
    EXPECT_EQ(run({}), kNoCompletion);
    server->post_receive({});
    world.run(10 * kMillisecond);
    EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);

    client->modify({.rnr_retry = 3}, RXE_QP_RNR_RETRY);
    const u64 before = far.counters[RXE_SEND_RNR_ERR];
    EXPECT_EQ(run({}), RXE_WC_RNR_RETRY_EXC_ERR);
    EXPECT_EQ(far.counters[RXE_SEND_RNR_ERR] - before, 4U);
}

TEST_P(Transfer, RunsOutOfRetriesWhenThePeerIsGone)
{
    server->destroy();
    EXPECT_EQ(run({}), RXE_WC_RETRY_EXC_ERR);
    EXPECT_EQ(near.counters[RXE_COMPLETER_RETRY_ERR], 7U);
}

TEST_P(Transfer, RefusesRequestsThatTheServiceLacks)
{
    for (const auto &[type, opcode] : {std::pair<u32, u32>{RXE_QPT_UC, RXE_WR_RDMA_READ},
                                       {RXE_QPT_UD, RXE_WR_RDMA_WRITE},
                                       {RXE_QPT_RC, 99}}) {
        open(type);
        EXPECT_EQ(run({.opcode = opcode}), RXE_WC_LOC_QP_OP_ERR);
        open(type, false);
        EXPECT_EQ(error_of([&, opcode = opcode] { post({.opcode = opcode}); }), EINVAL);
    }
    EXPECT_EQ(attempt({.opcode = RXE_WR_RDMA_READ, .bytes = Data(8)}), RXE_WC_LOC_QP_OP_ERR);
    EXPECT_EQ(attempt({RXE_WR_ATOMIC_FETCH_AND_ADD, {local.sge(0, 7)}}), RXE_WC_LOC_LEN_ERR);
    EXPECT_EQ(attempt({.sges = {local.sge(0, 1U << 31), local.sge(0, 1U << 31)}}),
              RXE_WC_LOC_LEN_ERR);

    open(RXE_QPT_UD);
    const Ah &foreign = near.make<Ah>(near.make<Pd>(near), client->attr.address);
    EXPECT_EQ(run({.ah = foreign.number}), RXE_WC_LOC_QP_OP_ERR);
}

TEST_P(Transfer, GivesEachMemberOfAGroupEachDatagramOnce)
{
    open(RXE_QPT_UD);
    Qp &outsider = *server;
    open(RXE_QPT_UD);
    rxe_address group = client->attr.address;
    group.destination[12] = 239;
    group.local_link = 0;
    for (Qp *qp : {client, server, server})
        check(rxe_core_qp_attach(qp->core, group.destination));
    for (Qp *qp : {server, server, &outsider})
        qp->post_receive({remote.all()});
    client->post_receive({local.all()});

    const Wr wr{.flags = 0, .ah = near.make<Ah>(*near.pd, group).number, .qpn = 0xffffff};
    EXPECT_EQ(run(wr), RXE_WC_SUCCESS); // the sender's own copy
    EXPECT_EQ(status(server->cq), RXE_WC_SUCCESS);
    EXPECT_EQ(status(server->cq), kNoCompletion);
    EXPECT_EQ(status(outsider.cq), kNoCompletion);

    for (const int result : {0, 0, -EINVAL})
        EXPECT_EQ(rxe_core_qp_detach(server->core, group.destination), result);
    post(wr);
    EXPECT_EQ(status(server->cq), kNoCompletion);
    EXPECT_TRUE(rxe_core_group_has_members(near.core, group.destination));
    check(rxe_core_qp_detach(client->core, group.destination));
    EXPECT_FALSE(rxe_core_group_has_members(near.core, group.destination));
}

TEST_P(Transfer, StaysWithinItsPartition)
{
    auto talk = [&](u16 near_key, u16 far_key) {
        open(RXE_QPT_UC);
        for (const auto &[qp, key] : {std::pair{client, near_key}, {server, far_key}}) {
            bool changed;
            check(rxe_core_pkey_get(qp->node.core, key, &changed));
            u16 index = 0;
            while (rxe_core_pkey(qp->node.core, index) != key)
                index++;
            check(qp->modify({.pkey_index = index}, RXE_QP_PKEY_INDEX));
        }
        server->post_receive({});
        post({});
        return status(server->cq) == RXE_WC_SUCCESS;
    };
    EXPECT_TRUE(talk(0x8001, 0x8001));
    EXPECT_TRUE(talk(0x0001, 0x8001));
    EXPECT_FALSE(talk(0x0001, 0x0001));
    EXPECT_FALSE(talk(0x8002, 0x8001));
}

ON_BOTH_PATHS(States);

TEST_P(States, BeforeRtsNothingIsSentNowOrLater)
{
    for (const bool user : {false, true}) {
        create({.user = user});
        client->aim_at(far.number, server->qpn);
        server->aim_at(near.number, client->qpn);
        server->bring_up();
        server->post_receive({});
        for (const rxe_qp_state state : {RXE_QPS_RESET, RXE_QPS_INIT, RXE_QPS_RTR}) {
            client->bring_up(state);
            EXPECT_EQ(error_of([&] { post({}); }), EINVAL);
        }
        client->bring_up();
        world.run(kSecond);
        EXPECT_EQ(status(server->cq), kNoCompletion);
    }
}

TEST_P(States, RtrReceivesAndTellsOfTheFirstPacket)
{
    server->move_to(RXE_QPS_RESET);
    server->bring_up(RXE_QPS_INIT);
    client->post({RXE_WR_RDMA_WRITE, {local.all()}, remote.all()});
    world.run(kMillisecond);
    EXPECT_TRUE(remote.is_blank());
    server->bring_up(RXE_QPS_RTR);
    world.run(kSecond);
    EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);
    EXPECT_EQ(server->events, Events{RXE_EVENT_COMM_EST});
}

TEST_P(States, SqdFinishesWhatHasBegunAndHoldsTheRest)
{
    post({});
    client->move_to(RXE_QPS_SQD);
    EXPECT_EQ(client->modify(client->attr, RXE_QP_AV), -EBUSY);
    server->post_receive({});
    server->post_receive({});
    EXPECT_EQ(client->events, Events{});
    EXPECT_EQ(run({}), RXE_WC_SUCCESS);
    EXPECT_EQ(status(client->cq), kNoCompletion);
    EXPECT_EQ(client->events, Events{RXE_EVENT_SQ_DRAINED});
    client->move_to(RXE_QPS_RTS);
    world.run(kMillisecond);
    EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);
}

TEST_P(States, SqeFlushesSendsAndStillReceives)
{
    open(RXE_QPT_UC);
    EXPECT_EQ(run({.sges = {{0, 8, 0}}}), RXE_WC_LOC_PROT_ERR);
    EXPECT_EQ(client->state(), RXE_QPS_SQE);
    EXPECT_EQ(run({}), RXE_WC_WR_FLUSH_ERR);
    client->post_receive({});
    server->post({});
    world.run(kMillisecond);
    EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);
    client->move_to(RXE_QPS_RTS);
    EXPECT_EQ(run({}), RXE_WC_SUCCESS);
}

TEST_P(States, ErrFlushesAllThatIsPostedBeforeOrAfter)
{
    for (const bool user : {false, true}) {
        open(RXE_QPT_RC, user);
        client->post({.flags = 0});
        client->post_receive({});
        client->move_to(RXE_QPS_ERR);
        post({});
        client->post_receive({});
        world.run(kSecond);
        for (int i = 0; i < 4; i++)
            EXPECT_EQ(status(client->cq), RXE_WC_WR_FLUSH_ERR);
        EXPECT_EQ(status(client->cq), kNoCompletion);
    }
}

TEST_P(States, ErrCostsNoWorkUntilAReceiveIsPosted)
{
    client->move_to(RXE_QPS_ERR);
    for (int late = 0; late < 2; late++) {
        world.run(kSecond);
        const u64 runs = client->runs;
        world.run(60 * kSecond);
        EXPECT_EQ(client->runs, runs);

        client->post_receive({});
        world.run(kSecond / 2);
        EXPECT_EQ(status(client->cq), RXE_WC_WR_FLUSH_ERR);
    }
}

TEST_P(States, ResetForgetsEverything)
{
    client->post({});
    client->post_receive({});
    world.run(kMillisecond);
    client->move_to(RXE_QPS_RESET);
    server->move_to(RXE_QPS_RESET);
    world.run(kSecond);
    client->attr.sq_psn = 1000;
    connect(*client, *server);
    server->post_receive({});
    post({.id = 2});
    EXPECT_EQ(client->cq.poll().value().wr_id, 2U);
    EXPECT_EQ(status(client->cq), kNoCompletion);

    rxe_qp_attr attr;
    rxe_core_qp_query(client->core, &attr);
    EXPECT_EQ(attr.sq_psn, 1001U);
}

ON_BOTH_PATHS(Queues);

TEST_P(Queues, ACqNotifiesOnceForEachArming)
{
    Cq &cq = server->cq;
    auto notified = [&](u32 flags) {
        server->post_receive({});
        post({.flags = flags});
        return cq.notifications.exchange(0);
    };
    EXPECT_FALSE(rxe_core_cq_arm(cq.core, true));
    EXPECT_EQ(notified(0), 0U);
    EXPECT_EQ(notified(RXE_SEND_SOLICITED), 1U);
    EXPECT_EQ(notified(RXE_SEND_SOLICITED), 0U);
    EXPECT_TRUE(rxe_core_cq_arm(cq.core, false));
    rxe_core_cq_arm(cq.core, true);
    EXPECT_EQ(notified(0), 1U);
}

TEST_P(Queues, ACqKeepsItsEntriesWhenResizedAndFailsItsQpOnOverrun)
{
    Cq &cq = near.make<Cq>(near, 3);
    create({.cq = &cq});
    connect(*client, *server);
    for (u64 id = 0; id < 8; id++) {
        post({.opcode = RXE_WR_RDMA_WRITE, .id = id});
        if (id == 2) {
            EXPECT_EQ(error_of([&] { cq.resize(1); }), EINVAL);
            cq.resize(7);
        }
    }
    EXPECT_EQ(cq.events, Events{RXE_EVENT_CQ_ERR});
    EXPECT_EQ(client->events, Events{RXE_EVENT_QP_FATAL});
    for (u64 id = 0; id < 7; id++)
        EXPECT_EQ(cq.poll().value().wr_id, id);
}

TEST_P(Queues, AKernelCqForgetsADestroyedQp)
{
    open(RXE_QPT_RC, false);
    post({.opcode = RXE_WR_RDMA_WRITE});
    EXPECT_TRUE(rxe_core_cq_arm(client->cq.core, false));
    client->destroy();
    EXPECT_EQ(status(client->cq), kNoCompletion);
}

TEST_P(Queues, AnSrqServesManyQpsAndOutlivesTheirErrors)
{
    Srq &srq = far.make<Srq>(*far.pd, 3);
    for (u64 id = 0; id < 3; id++)
        check(rxe_core_srq_post(srq.core, id, nullptr, 0));
    EXPECT_EQ(rxe_core_srq_post(srq.core, 3, nullptr, 0), -ENOMEM);
    EXPECT_EQ(error_of([&] { srq.resize(1); }), EINVAL);
    srq.resize(7);
    for (const auto &[limit, result] : {std::pair{8U, -EINVAL}, {2U, 0}})
        EXPECT_EQ(rxe_core_srq_modify(srq.core, nullptr, &limit), result);

    for (u64 id = 0; id < 3; id++) {
        create({}, {.srq = &srq});
        connect(*client, *server);
        post({});
        EXPECT_EQ(server->cq.poll().value().wr_id, id);
        EXPECT_EQ(srq.events, id ? Events{RXE_EVENT_SRQ_LIMIT_REACHED} : Events{});
        EXPECT_EQ(rxe_core_srq_limit(srq.core), id ? 0U : 2U);
        server->move_to(RXE_QPS_ERR);
        EXPECT_EQ(server->events, Events{RXE_EVENT_QP_LAST_WQE_REACHED});
    }
}

ON_BOTH_PATHS(HostileRings);

TEST_P(HostileRings, HaveTheirIndicesMaskedAndTheirShapeIgnored)
{
    server->post_receive({remote.all()});
    client->enqueue({.sges = {local.all()}});
    for (Ring *ring : {&client->sends, &server->receives}) {
        rxe_abi_ring &header = ring->header();
        header = {.slot_log2 = 31, .index_mask = ~0U, .producer = 0xabcd0001, .consumer = 7};
    }
    client->cq.ring.header().producer = 9999;
    rxe_core_qp_doorbell(client->core);
    world.run(kMillisecond);
    EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);
    EXPECT_EQ(status(client->cq), kNoCompletion);
    EXPECT_EQ(remote.read(0, kBytes), local.read(0, kBytes));
}

TEST_P(HostileRings, CannotOverrunASlot)
{
    for (const rxe_abi_list list : {rxe_abi_list{.sge_count = Qp::kSges + 1},
                                    {.sge_count = 1 << 28},
                                    {.inline_length = 65}}) {
        open();
        client->enqueue({});
        reinterpret_cast<rxe_abi_send *>(client->sends.slot(0))->list = list;
        EXPECT_EQ(run({}), list.sge_count ? RXE_WC_LOC_QP_OP_ERR : RXE_WC_LOC_LEN_ERR);
    }
    for (const u32 type : {RXE_QPT_RC, RXE_QPT_UD}) {
        open(type);
        server->post_receive({});
        reinterpret_cast<rxe_abi_receive *>(server->receives.slot(0))->list.sge_count = ~0U;
        post({});
        EXPECT_EQ(status(server->cq), RXE_WC_LOC_QP_OP_ERR);
    }
}

TEST_P(HostileRings, CannotChangeARequestThatHasBegun)
{
    post({.sges = {local.all()}, .id = 1});
    std::fill_n(client->sends.slot(0), sizeof(rxe_abi_send) + sizeof(Sge), 0xff);
    client->sends.header().producer = 0;
    server->post_receive({remote.all()});
    world.run(kSecond);
    EXPECT_EQ(client->cq.poll().value().wr_id, 1U);
    EXPECT_EQ(remote.read(0, kBytes), local.read(0, kBytes));
}

TEST_P(HostileRings, SurviveAConsumerThatIsOnePastTheProducer)
{
    client->cq.ring.header().consumer = 1;
    EXPECT_EQ(run({.opcode = RXE_WR_RDMA_WRITE}), RXE_WC_SUCCESS);
    EXPECT_EQ(client->cq.events, Events{});
}

} // namespace
