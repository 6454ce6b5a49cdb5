// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Traffic that keeps a QP busy from several threads, and verbs that change or end it meanwhile.
// A program's memory is watched too: a byte that is touched after its completion is a race.
#include "fixture.hpp"

namespace {

using namespace threads;

constexpr u32 kRounds = 60;
constexpr u32 kMostBytes = 70'000;

// One end of a connection. In each round it WRITEs and READs back, counts, and trades a SEND.
struct Program {
    Program(Node &own, Node &other, const QpOptions &options, u32 access = kAllRights)
        : qp(own.qp(options)), source(own.mr(kMostBytes, access)), echo(own.mr(kMostBytes, access)),
          small(own.mr(16, access)), remote(other.mr(kMostBytes, access))
    {
    }

    void run(const Mr &counter)
    {
        for (u32 round = 0; round < kRounds; round++) {
            const u32 most = threads::random().pick({64U, kMostBytes});
            const Data data = threads::random().data(threads::random().between(1, most));
            source.write(0, data);
            qp.post_receive({small.sge(8, 8)});
            qp.post({RXE_WR_RDMA_WRITE, {source.sge(0, data.size())}, remote.all()});
            qp.post({RXE_WR_RDMA_READ, {echo.sge(0, data.size())}, remote.all()});
            qp.post({.opcode = RXE_WR_ATOMIC_FETCH_AND_ADD,
                     .sges = {small.sge(0, 8)},
                     .remote = counter.all(),
                     .compare_add = 1});
            qp.post({.bytes = Data(8, round)});
            for (u32 i = 0; i < 5; i++)
                ASSERT_EQ(next_completion(qp.cq).status, RXE_WC_SUCCESS);
            ASSERT_EQ(echo.read(0, data.size()), data);
            ASSERT_EQ(small.read(8, 8), Data(8, round));
        }
    }

    Qp &qp;
    Mr &source, &echo, &small, &remote;
};

// Two connections, one of processes and one of kernel consumers. `meddle` is called over and over
// while they run.
void converse(Node &near, Node &far, const std::function<void(Qp &)> &meddle = nullptr)
{
    const Mr &near_counter = near.mr(8);
    const Mr &far_counter = far.mr(8);
    const u64 blank = near_counter.word(0);
    Program programs[] = {{near, far, {.user = true}},
                          {far, near, {.user = true}},
                          {near, far, {.user = false}},
                          {far, near, {.user = false}}};
    connect(programs[0].qp, programs[1].qp);
    connect(programs[2].qp, programs[3].qp);

    const std::jthread meddler([&](const std::stop_token &stop) {
        for (u32 turn = 0; meddle && !stop.stop_requested(); turn++)
            meddle(programs[turn % std::size(programs)].qp);
    });
    in_parallel({[&] { programs[0].run(far_counter); }, [&] { programs[1].run(near_counter); },
                 [&] { programs[2].run(far_counter); }, [&] { programs[3].run(near_counter); }});
    EXPECT_EQ(near_counter.word(0) - blank, 2 * kRounds);
    EXPECT_EQ(far_counter.word(0) - blank, 2 * kRounds);
}

ON_BOTH_PATHS(Traffic);

TEST_P(Traffic, GoesBothWays)
{
    converse(near, far);
}

TEST(Traffic, SurvivesLossAndASlowNic)
{
    Machine machine;
    machine.percent_lost = 2;
    machine.nic_delay = 100 * kMicrosecond;
    converse(machine.near, machine.far);
    EXPECT_GT(count(machine.near, RXE_RESENT_PKTS), 0U);
}

TEST_P(Traffic, GoesOnWhileItsObjectsChange)
{
    converse(near, far, [](Qp &qp) {
        rxe_qp_attr attr;
        check(qp.move_to(RXE_QPS_SQD));
        rxe_core_qp_query(qp.core, &attr);
        EXPECT_EQ(attr.state, RXE_QPS_SQD);
        check(qp.move_to(RXE_QPS_RTS));
        if (!qp.user)
            qp.cq.resize(threads::random().between(8, 200));
        const Mr passing(*qp.node.pd, 8);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    });
}

TEST_P(Traffic, GoesOnWhileFaultsComeAndGo)
{
    converse(near, far, [](Qp &qp) {
        qp.node.set_faults(threads::random().pick(
            {"packet drop chance=1%", "packet delay=100us chance=5%", "packet reorder chance=5%",
             "packet duplicate chance=5%", "packet corrupt chance=1%", "receive rnr chance=20%",
             "send rnr chance=20%", "send late=200us", "receive late=200us",
             "port down for=50us"}));
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        qp.node.clear_faults();
        std::this_thread::sleep_for(std::chrono::milliseconds(3));
    });
}

TEST_P(Traffic, GoesOnWhileItsPagesMove)
{
    Mr &counter = far.mr(8, kPaged);
    const u64 blank = counter.word(0);
    Program one(near, far, {}, kPaged);
    Program other(far, near, {}, kPaged);
    connect(one.qp, other.qp);
    const Mr &others_counter = near.mr(8, kPaged);

    auto shuffle = [&](const std::stop_token &stop) {
        while (!stop.stop_requested()) {
            Program &program = threads::random().percent(50) ? one : other;
            threads::random()
                .pick({&program.source, &program.echo, &program.small, &program.remote, &counter})
                ->space->shuffle(threads::random());
            std::this_thread::sleep_for(std::chrono::microseconds(300));
        }
    };
    {
        const std::jthread shufflers[] = {std::jthread(shuffle), std::jthread(shuffle)};
        in_parallel({[&] { one.run(counter); }, [&] { other.run(others_counter); }});
    }
    EXPECT_EQ(counter.word(0) - blank, kRounds);
    EXPECT_GT(count(far, RXE_PAGE_INVALIDATIONS), kRounds);
}

// WRITEs stream until `end` makes one fail. Each must complete, whatever its status.
void end_under_traffic(Node &near, Node &far, const std::function<void(Qp &, Qp &, Mr &)> &end)
{
    constexpr u32 kDepth = 4;
    const Mr &local = near.mr(kMostBytes);
    for (u32 trial = 0; trial < 20; trial++) {
        Qp &client = near.qp({.user = trial % 2 == 0});
        Qp &server = far.qp({.user = trial % 2 == 0});
        Mr &remote = far.mr(kMostBytes, trial % 4 ? kAllRights : kPaged);
        client.attr.retry_count = 0;
        client.attr.timeout = 12;
        connect(client, server);

        auto stream = [&] {
            for (bool failed = false; !failed;) {
                for (u32 i = 0; i < kDepth; i++)
                    client.post({RXE_WR_RDMA_WRITE, {local.all()}, remote.all()});
                for (u32 i = 0; i < kDepth; i++)
                    failed |= next_completion(client.cq).status != RXE_WC_SUCCESS;
            }
        };
        auto interrupt = [&] {
            std::this_thread::sleep_for(std::chrono::microseconds(threads::random().below(5000)));
            if (remote.space)
                remote.space->remap(0, kMostBytes, Space::Mapping::Swapped);
            end(client, server, remote);
        };
        in_parallel({stream, interrupt});
        EXPECT_EQ(client.state(), RXE_QPS_ERR);
        EXPECT_FALSE(client.cq.poll());
        client.destroy();
    }
}

ON_BOTH_PATHS(End);

TEST_P(End, OfARegionReturnsItsMemory)
{
    end_under_traffic(near, far, [](Qp &, Qp &, Mr &remote) {
        check(remote.deregister());
        remote.blank({remote.all()});
    });
}

TEST_P(End, OfThePeerReturnsItsMemory)
{
    end_under_traffic(near, far, [](Qp &, Qp &server, Mr &remote) {
        server.destroy();
        remote.blank({remote.all()});
    });
}

TEST_P(End, ByAResetOfThePeerReturnsItsMemory)
{
    end_under_traffic(near, far, [](Qp &, Qp &server, Mr &remote) {
        check(server.move_to(RXE_QPS_RESET));
        remote.blank({remote.all()});
    });
}

TEST_P(End, ByAnAbortFlushesEachRequest)
{
    machine.nic_delay = kMillisecond;
    end_under_traffic(near, far, [](Qp &client, Qp &, Mr &) { rxe_core_qp_abort(client.core); });
}

} // namespace
