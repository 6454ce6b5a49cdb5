// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// An injected fault is whole: each test looks at both ends.
#include "fixture.hpp"

#include <algorithm>
#include <cerrno>

namespace {

using namespace fake;

using Ids = std::vector<u64>;

Ids completed(Cq &cq)
{
    Ids ids;
    while (const auto completion = cq.poll())
        ids.push_back(completion->wr_id);
    return ids;
}

class Faulty : public Pair {
protected:
    Wr write(u64 id = 0) const
    {
        return {
            .opcode = RXE_WR_RDMA_WRITE, .sges = {local.all()}, .remote = remote.all(), .id = id};
    }
    Wr send(u64 id = 0) const { return {.sges = {local.sge(0, 100)}, .id = id}; }
    bool has_arrived() const { return remote.read(0, kBytes) == local.read(0, kBytes); }

    // A new connection and blank memory, with no rule but this.
    void under(Node &node, const std::string &rule, u32 type = RXE_QPT_RC)
    {
        near.clear_faults();
        far.clear_faults();
        world.run(kMillisecond);
        remote.blank({remote.all()});
        open(type);
        node.set_faults(rule);
    }

    // The ids of four messages, in the order in which they arrive.
    Ids datagrams()
    {
        for (u32 i = 0; i < 8; i++)
            server->post_receive({remote.all()});
        const u32 ah = near.make<Ah>(*near.pd, client->attr.address).number;
        for (u32 id = 1; id <= 4; id++)
            client->enqueue(
                {.opcode = RXE_WR_SEND_WITH_IMM, .immediate = id, .ah = ah, .qpn = server->qpn});
        check(rxe_core_qp_doorbell(client->core));
        world.run(kSecond);
        Ids ids;
        while (const auto completion = server->cq.poll())
            ids.push_back(completion->immediate);
        return ids;
    }
};

INSTANTIATE_TEST_SUITE_P(, Faulty, testing::Values(Path::Wire, Path::SameDevice),
                         testing::PrintToStringParamName());

TEST_P(Faulty, SinglePacketsMeetTheirFateEitherWay)
{
    const std::pair<std::string, Ids> fates[] = {
        {"drop", {1, 3, 4}},         {"corrupt", {1, 3, 4}},
        {"delay=5ms", {1, 3, 4, 2}}, {"duplicate", {1, 2, 2, 3, 4}},
        {"reorder", {1, 3, 4, 2}},
    };
    for (const auto &[action, expected] : fates) {
        for (Node *node : {&near, &far}) {
            const std::string way = node == &near ? " out" : " in";
            under(*node, "packet nth=2 " + action + way, RXE_QPT_UD);
            Ids ids = datagrams();
            if (action == "duplicate")
                std::ranges::sort(ids);
            // How many overtake it depends on how soon the injector runs.
            if (action == "reorder" && ids == Ids{1, 3, 2, 4})
                continue;
            EXPECT_EQ(ids, expected) << action << way;
        }
    }
    EXPECT_EQ(far.counters[RXE_DROP_BAD_ICRC], 2U);
}

TEST_P(Faulty, APacketThatNothingOvertakesStillArrives)
{
    under(near, "packet reorder nth=4", RXE_QPT_UD);
    EXPECT_EQ(datagrams(), (Ids{1, 2, 3, 4}));
}

TEST_P(Faulty, ADelayedPacketOutlivesItsQp)
{
    under(near, "packet out delay=2s", RXE_QPT_UD);
    EXPECT_EQ(datagrams(), Ids{});
    client->destroy();
    world.run(2 * kSecond);
    EXPECT_EQ(completed(server->cq).size(), 4U);
}

TEST_P(Faulty, PacketsAreMatchedByPeerQpAndOpcode)
{
    auto matched = [&](const std::function<std::string()> &match) {
        under(near, "");
        near.set_faults("packet drop nth=1000 " + match());
        EXPECT_EQ(run(write()), RXE_WC_SUCCESS);
        return near.faults()[0].matched;
    };
    auto text = [](std::string match) { return [match] { return match; }; };

    EXPECT_EQ(matched(text("")), 11U);
    EXPECT_EQ(matched(text("opcode=write")), 10U);
    EXPECT_EQ(matched(text("opcode=7")), 8U);
    EXPECT_EQ(matched(text("opcode=ack")), 1U);
    EXPECT_EQ(matched(text("opcode=nak")), 0U);
    EXPECT_EQ(matched(text("peer=10.0.0.9")), 0U);
    EXPECT_EQ(matched(text("peer=fd00::9,10.0.0." + std::to_string(far.number))), 11U);
    EXPECT_EQ(matched([&] { return "out qp=" + std::to_string(client->qpn); }), 10U);
    EXPECT_EQ(matched([&] { return "in qp=" + std::to_string(client->qpn); }), 1U);
}

TEST_P(Faulty, RcRecoversFromALossAndThenRunsAsBefore)
{
    under(near, "packet out opcode=write drop nth=4");
    EXPECT_EQ(run(write()), RXE_WC_SUCCESS);
    EXPECT_TRUE(has_arrived());
    EXPECT_EQ(near.counters[RXE_RESENT_PKTS], 1U);
    EXPECT_EQ(near.counters[RXE_DROP_INJECTED], 1U);

    EXPECT_EQ(run(write()), RXE_WC_SUCCESS);
    EXPECT_GT(near.counters[&near == &far ? RXE_SAME_DEVICE_PKTS : RXE_SENT_BATCHES], 0U);
}

TEST_P(Faulty, ACutIsSurvivedIfItIsShort)
{
    under(far, "packet drop for=200ms");
    EXPECT_EQ(run(write()), RXE_WC_SUCCESS);
    under(far, "packet drop for=10s");
    EXPECT_EQ(run(write()), RXE_WC_RETRY_EXC_ERR);
    EXPECT_TRUE(remote.is_blank());
    under(near, "packet in drop opcode=ack");
    EXPECT_EQ(run(write()), RXE_WC_RETRY_EXC_ERR);
    EXPECT_TRUE(has_arrived());
}

TEST_P(Faulty, ASendFailsWithAllThatFollows)
{
    const struct {
        const char *name;
        u32 status;
        bool arrives;
        Events at_the_peer;
    } cases[] = {
        {"loc_len_err", RXE_WC_LOC_LEN_ERR, false, {}},
        {"loc_qp_op_err", RXE_WC_LOC_QP_OP_ERR, false, {}},
        {"loc_prot_err", RXE_WC_LOC_PROT_ERR, false, {}},
        {"bad_resp_err", RXE_WC_BAD_RESP_ERR, true, {}},
        {"retry_exc_err", RXE_WC_RETRY_EXC_ERR, false, {}},
        {"rem_inv_req_err", RXE_WC_REM_INV_REQ_ERR, false, {RXE_EVENT_QP_REQ_ERR}},
        {"rem_op_err", RXE_WC_REM_OP_ERR, false, {RXE_EVENT_QP_REQ_ERR}},
        {"rem_access_err", RXE_WC_REM_ACCESS_ERR, false, {RXE_EVENT_QP_ACCESS_ERR}},
    };
    for (const auto &each : cases) {
        SCOPED_TRACE(each.name);
        under(near, std::string("send wr_id=2 status=") + each.name);
        client->enqueue({.opcode = RXE_WR_RDMA_WRITE, .id = 1});
        client->enqueue(write(2));
        EXPECT_EQ(run({.opcode = RXE_WR_RDMA_WRITE, .id = 3}), RXE_WC_SUCCESS);
        EXPECT_EQ(status(client->cq), each.status);
        EXPECT_EQ(status(client->cq), RXE_WC_WR_FLUSH_ERR);
        EXPECT_EQ(client->state(), RXE_QPS_ERR);
        EXPECT_TRUE(each.arrives ? has_arrived() : remote.is_blank());
        EXPECT_EQ(server->events, each.at_the_peer);
        EXPECT_EQ(server->state(), each.at_the_peer.empty() ? RXE_QPS_RTS : RXE_QPS_ERR);
    }
}

TEST_P(Faulty, EachOpcodeCanBeRefusedOrLost)
{
    for (const u32 opcode : {RXE_WR_RDMA_READ, RXE_WR_ATOMIC_FETCH_AND_ADD, RXE_WR_FLUSH}) {
        const Wr wr{opcode, {local.sge(0, 8)}, remote.sge(0, 8)};
        under(near, "send status=rem_access_err");
        EXPECT_EQ(run(wr), RXE_WC_REM_ACCESS_ERR);
        under(near, "send status=rem_inv_req_err");
        EXPECT_EQ(run(wr), RXE_WC_REM_INV_REQ_ERR);
        under(near, "send status=retry_exc_err");
        EXPECT_EQ(run(wr), RXE_WC_RETRY_EXC_ERR);
    }
    const Mw &window = near.make<Mw>(*near.pd, 2);
    under(near, "send status=mw_bind_err");
    EXPECT_EQ(run(write()), RXE_WC_SUCCESS);
    EXPECT_EQ(run({.opcode = RXE_WR_BIND_MW, .remote = local.all(), .new_key = window.key}),
              RXE_WC_MW_BIND_ERR);
    EXPECT_EQ(near.faults()[0].fired, 1U);
}

TEST_P(Faulty, RetriesRunOutInTheirOwnTime)
{
    under(near, "send status=retry_exc_err");
    client->post(write());
    world.run(8 * 67 * kMillisecond);
    EXPECT_EQ(status(client->cq), kNoCompletion);
    world.run(3 * kSecond);
    EXPECT_EQ(status(client->cq), RXE_WC_RETRY_EXC_ERR);
    EXPECT_EQ(near.counters[RXE_COMPLETER_RETRY_ERR], 7U);
}

TEST_P(Faulty, NothingHappensThatCouldNot)
{
    under(near, "send status=rem_access_err\nsend status=retry_exc_err", RXE_QPT_UC);
    EXPECT_EQ(run(write()), RXE_WC_SUCCESS);

    under(near, "send status=rnr_retry_exc_err\nsend status=rem_access_err\n"
                "send status=loc_prot_err");
    server->post_receive({remote.all()});
    EXPECT_EQ(run({.bytes = Data(8, 1)}), RXE_WC_SUCCESS);
    for (const rxe_rule_report &rule : near.faults())
        EXPECT_EQ(rule.matched, 0U) << rule.text;
}

TEST_P(Faulty, AnUnreliableQpStillReceivesAfterASendError)
{
    under(near, "send status=loc_prot_err", RXE_QPT_UD);
    EXPECT_EQ(run(send()), RXE_WC_LOC_PROT_ERR);
    EXPECT_EQ(client->state(), RXE_QPS_SQE);
}

TEST_P(Faulty, RnrNaksAreDrawnAtEitherEnd)
{
    for (const bool at_sender : {true, false}) {
        under(at_sender ? near : far,
              at_sender ? "send rnr wr_id=2" : "receive rnr wr_id=12 times=1");
        const u64 before = near.counters[RXE_RCVD_RNR_ERR];
        for (u64 id = 1; id <= 3; id++) {
            server->post_receive({remote.all()}, 10 + id);
            client->post(send(id));
        }
        world.run(kMillisecond);
        EXPECT_EQ(completed(server->cq), Ids{11});
        world.run(kSecond);
        EXPECT_EQ(completed(server->cq), (Ids{12, 13}));
        EXPECT_EQ(completed(client->cq), (Ids{1, 2, 3}));
        EXPECT_EQ(near.counters[RXE_RCVD_RNR_ERR] - before, 1U);
    }

    for (const bool at_sender : {true, false}) {
        under(at_sender ? near : far, at_sender ? "send status=rnr_retry_exc_err" : "receive rnr");
        create();
        client->attr.rnr_retry = 3;
        connect(*client, *server);
        server->post_receive({remote.all()});
        EXPECT_EQ(run(send()), RXE_WC_RNR_RETRY_EXC_ERR);
        EXPECT_EQ(status(server->cq), kNoCompletion);
    }
}

TEST_P(Faulty, AReceiveFailsAndItsSenderHearsOfIt)
{
    const struct {
        const char *name;
        u32 opcode, status, at_the_sender;
    } cases[] = {
        {"loc_len_err", RXE_WR_SEND, RXE_WC_LOC_LEN_ERR, RXE_WC_REM_INV_REQ_ERR},
        {"loc_prot_err", RXE_WR_SEND, RXE_WC_LOC_PROT_ERR, RXE_WC_REM_OP_ERR},
        {"loc_qp_op_err", RXE_WR_SEND, RXE_WC_LOC_QP_OP_ERR, RXE_WC_REM_OP_ERR},
        {"rem_inv_req_err", RXE_WR_SEND, RXE_WC_REM_INV_REQ_ERR, RXE_WC_REM_INV_REQ_ERR},
        {"wr_flush_err", RXE_WR_SEND, RXE_WC_WR_FLUSH_ERR, RXE_WC_RETRY_EXC_ERR},
        {"loc_access_err", RXE_WR_RDMA_WRITE_WITH_IMM, RXE_WC_LOC_ACCESS_ERR,
         RXE_WC_REM_ACCESS_ERR},
    };
    for (const auto &each : cases) {
        SCOPED_TRACE(each.name);
        under(far, std::string("receive status=") + each.name);
        server->post_receive({remote.all()});
        server->post_receive({remote.all()});
        EXPECT_EQ(run({each.opcode, {local.sge(0, 100)}, remote.all()}), each.at_the_sender);
        EXPECT_EQ(status(server->cq), each.status);
        EXPECT_EQ(status(server->cq), RXE_WC_WR_FLUSH_ERR);
        EXPECT_TRUE(remote.is_blank());
    }
}

TEST_P(Faulty, APeersRequestIsRefused)
{
    const std::tuple<std::string, u32, rxe_event> cases[] = {
        {"rem_access_err", RXE_WC_REM_ACCESS_ERR, RXE_EVENT_QP_ACCESS_ERR},
        {"rem_inv_req_err", RXE_WC_REM_INV_REQ_ERR, RXE_EVENT_QP_REQ_ERR},
        {"rem_op_err", RXE_WC_REM_OP_ERR, RXE_EVENT_QP_FATAL},
    };
    for (const auto &[name, expected, event] : cases) {
        under(far, "remote opcode=write status=" + name);
        EXPECT_EQ(run({RXE_WR_RDMA_READ, {}, remote.all()}), RXE_WC_SUCCESS);
        EXPECT_EQ(run(write()), expected);
        EXPECT_EQ(server->events, Events{event});
        EXPECT_TRUE(remote.is_blank());
    }
}

TEST_P(Faulty, ALateCompletionHoldsBackThoseBehindItAndNothingElse)
{
    for (const bool at_sender : {true, false}) {
        under(at_sender ? near : far,
              std::string(at_sender ? "send" : "receive") + " late=50ms wr_id=2 times=1");
        for (u64 id = 1; id <= 3; id++) {
            server->post_receive({remote.all()}, id);
            client->post(send(id));
        }
        world.run(49 * kMillisecond);
        Cq &late = (at_sender ? client : server)->cq;
        EXPECT_EQ(completed(late), Ids{1});
        EXPECT_EQ(completed((at_sender ? server : client)->cq), (Ids{1, 2, 3}));
        world.run(2 * kMillisecond);
        EXPECT_EQ(completed(late), (Ids{2, 3}));
    }

    under(near, "send late=60s");
    EXPECT_EQ(run(write()), kNoCompletion);
    client->destroy();
    EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);
}

TEST_P(Faulty, TooManyLateCompletionsComeEarlyAndInOrder)
{
    constexpr u32 kMany = RXE_MAX_LATE_COMPLETIONS + 1;
    near.set_faults("receive late=60s nth=1");
    Qp &qp = near.qp({.user = false, .depth = kMany});
    qp.bring_up(RXE_QPS_INIT);
    for (u32 id = 0; id < kMany; id++)
        qp.post_receive({}, id);
    check(qp.move_to(RXE_QPS_ERR));
    world.run(kSecond);
    const Ids ids = completed(qp.cq);
    EXPECT_EQ(ids.size(), kMany);
    EXPECT_TRUE(std::ranges::is_sorted(ids));
}

TEST_P(Faulty, AQpFailsAtAMomentOrAtARequest)
{
    server->process = {7, "server"};
    server->post_receive({remote.all()});
    far.set_faults("qp fatal process=server after=1s");
    world.run(999 * kMillisecond);
    EXPECT_EQ(server->state(), RXE_QPS_RTS);
    EXPECT_EQ(far.faults()[0].fired, 0U);
    world.run(2 * kMillisecond);
    EXPECT_EQ(server->events, Events{RXE_EVENT_QP_FATAL});
    EXPECT_EQ(status(server->cq), RXE_WC_WR_FLUSH_ERR);
    EXPECT_EQ(run(write()), RXE_WC_RETRY_EXC_ERR);

    for (const char *rule : {"qp fatal", "send status=wr_flush_err"}) {
        under(near, "");
        near.set_faults(std::string(rule) + " nth=2 qp=" + std::to_string(client->qpn));
        EXPECT_EQ(run(write()), RXE_WC_SUCCESS);
        EXPECT_EQ(run(write()), RXE_WC_WR_FLUSH_ERR);
        EXPECT_EQ(client->events, Events{RXE_EVENT_QP_FATAL});
    }
}

TEST_P(Faulty, Qp1IsSparedUnlessItIsNamed)
{
    Qp &gsi = near.qp({.type = RXE_QPT_GSI, .user = false});
    gsi.bring_up();
    near.set_faults("qp fatal");
    world.run(kMillisecond);
    EXPECT_EQ(gsi.state(), RXE_QPS_RTS);
    EXPECT_EQ(client->state(), RXE_QPS_ERR);
    near.set_faults("qp fatal qp=1");
    world.run(kMillisecond);
    EXPECT_EQ(gsi.state(), RXE_QPS_ERR);
}

TEST_P(Faulty, AnOverrunCqTakesItsQpsWithIt)
{
    near.set_faults("cq overrun qp=" + std::to_string(client->qpn));
    world.run(kMillisecond);
    EXPECT_EQ(client->cq.events, Events{RXE_EVENT_CQ_ERR});
    EXPECT_EQ(run(write()), kNoCompletion);
    EXPECT_EQ(client->events, Events{RXE_EVENT_QP_FATAL});
    EXPECT_EQ(client->cq.events.size(), 1U);
    EXPECT_EQ(near.faults()[0].fired, 1U);
}

TEST_P(Faulty, AnSrqReachesItsLimitIfItHasOneAndFails)
{
    Srq &srq = far.make<Srq>(*far.pd, 7);
    create({}, {.srq = &srq});
    connect(*client, *server);
    for (u32 i = 0; i < 4; i++)
        server->post_receive({remote.all()});
    far.set_faults("srq limit nth=1");
    EXPECT_EQ(run(send()), RXE_WC_SUCCESS);
    EXPECT_EQ(srq.events, Events{});
    const u32 limit = 1;
    check(rxe_core_srq_modify(srq.core, nullptr, &limit));
    EXPECT_EQ(run(send()), RXE_WC_SUCCESS);
    EXPECT_EQ(rxe_core_srq_limit(srq.core), 0U);

    far.set_faults("srq fatal");
    world.run(kMillisecond);
    EXPECT_EQ(run(send()), RXE_WC_REM_OP_ERR);
    EXPECT_EQ(srq.events, (Events{RXE_EVENT_SRQ_LIMIT_REACHED, RXE_EVENT_SRQ_ERR}));
    EXPECT_EQ(server->events, (Events{RXE_EVENT_QP_FATAL, RXE_EVENT_QP_LAST_WQE_REACHED}));
}

TEST_P(Faulty, APortThatIsDownCarriesNothing)
{
    using News = std::vector<rxe_fault_news>;
    const News outage{RXE_NEWS_PORT_DOWN, RXE_NEWS_PORT_UP};
    for (const char *rule : {"port down for=1us", "port down for=100ms", "port down nth=1 for=9ms",
                             "port down\nport up after=0.1s"}) {
        under(far, rule);
        EXPECT_EQ(run(write()), RXE_WC_SUCCESS) << rule;
        EXPECT_EQ(std::exchange(far.news, {}), outage) << rule;
    }

    under(far, "port down");
    world.run(kMillisecond);
    EXPECT_EQ(run(write()), RXE_WC_RETRY_EXC_ERR);
    EXPECT_TRUE(remote.is_blank());
    under(far, "");
    EXPECT_EQ(far.news, outage);
    EXPECT_EQ(run(write()), RXE_WC_SUCCESS);
}

TEST_P(Faulty, AnOutageBeginsWithTheRequestThatCausesIt)
{
    under(near, "port down nth=1");
    EXPECT_EQ(run({RXE_WR_RDMA_WRITE, {local.sge(0, 8)}, remote.all()}), RXE_WC_RETRY_EXC_ERR);
    EXPECT_TRUE(remote.is_blank());
    under(near, "device fatal nth=1");
    EXPECT_EQ(run({RXE_WR_RDMA_WRITE, {local.sge(0, 8)}, remote.all()}), RXE_WC_WR_FLUSH_ERR);
    EXPECT_TRUE(remote.is_blank());
}

TEST_P(Faulty, ClearingARuleEndsOnlyItsOwnOutage)
{
    near.set_faults("port down for=1ms\nport down after=5ms");
    world.run(kSecond);
    near.clear_faults(1);
    world.run(kSecond);
    EXPECT_EQ(near.news.back(), RXE_NEWS_PORT_DOWN);
    near.clear_faults(2);
    world.run(kSecond);
    EXPECT_EQ(near.news.back(), RXE_NEWS_PORT_UP);
}

TEST_P(Faulty, NoCompletionIsHeldPastADrainOrAReset)
{
    for (const rxe_qp_state state : {RXE_QPS_SQD, RXE_QPS_RESET}) {
        under(near, "send late=60s");
        EXPECT_EQ(run(write()), kNoCompletion);
        check(client->move_to(state));
        EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);
    }

    under(far, "receive late=60s");
    create({}, {.srq = &far.make<Srq>(*far.pd, 7)});
    connect(*client, *server);
    server->post_receive({remote.all()});
    EXPECT_EQ(run(send()), RXE_WC_SUCCESS);
    check(server->move_to(RXE_QPS_ERR));
    EXPECT_EQ(server->events, Events{RXE_EVENT_QP_LAST_WQE_REACHED});
    EXPECT_EQ(status(server->cq), RXE_WC_SUCCESS);
}

TEST_P(Faulty, AKernelConsumerLosesNoCompletionToAnOverrun)
{
    open(RXE_QPT_RC, false);
    near.set_faults("cq overrun nth=1");
    EXPECT_EQ(run(write()), RXE_WC_WR_FLUSH_ERR);
    EXPECT_EQ(client->events, Events{RXE_EVENT_QP_FATAL});
    EXPECT_EQ(client->cq.events, Events{RXE_EVENT_CQ_ERR});
}

TEST_P(Faulty, ADeadDeviceFlushesAllAndCanOnlyBeTakenApart)
{
    open(RXE_QPT_RC, false);
    server->post_receive({remote.all()});
    far.set_faults("device fatal");
    world.run(kMillisecond);
    far.clear_faults();
    EXPECT_EQ(far.news, std::vector{RXE_NEWS_DEVICE_FATAL});
    EXPECT_EQ(status(server->cq), RXE_WC_WR_FLUSH_ERR);
    EXPECT_EQ(run(write()), &near == &far ? RXE_WC_WR_FLUSH_ERR : RXE_WC_RETRY_EXC_ERR);
    EXPECT_EQ(rxe_core_verb_fault(far.core, RXE_VERB_CREATE_QP, nullptr), -EIO);

    server->post(send());
    EXPECT_EQ(status(server->cq), RXE_WC_WR_FLUSH_ERR);
    check(server->move_to(RXE_QPS_RESET));
    EXPECT_EQ(error_of([&] { server->bring_up(); }), EIO);
}

TEST_P(Faulty, AVerbThatFailsDoesNothingAndADrainNeverFails)
{
    open(RXE_QPT_RC, false);
    near.set_faults("verb errno=EAGAIN");
    EXPECT_EQ(error_of([&] { post(write()); }), EAGAIN);
    EXPECT_EQ(error_of([&] { client->post_receive({}); }), EAGAIN);
    EXPECT_EQ(client->move_to(RXE_QPS_SQD), -EAGAIN);
    EXPECT_EQ(client->state(), RXE_QPS_RTS);

    check(client->move_to(RXE_QPS_ERR));
    post(write(5));
    EXPECT_EQ(completed(client->cq), Ids{5});
    EXPECT_TRUE(remote.is_blank());
}

} // namespace
