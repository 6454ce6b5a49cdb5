// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Whoever gives a QP work must either run it, or be sure that another will. These tests use the
// services that have no timers, so a wake-up that is lost stays lost. Each round is a new race.
#include "fixture.hpp"

#include <barrier>

namespace {

using namespace threads;

constexpr u32 kRounds = 500;
constexpr u32 kRacers = 3;

// In each round the racers act at once, and then `settle` waits for what they began.
void race(const std::function<void(u32 racer)> &act, const std::function<void()> &settle)
{
    std::barrier end_of_round(kRacers, [&]() noexcept { settle(); });
    std::vector<std::function<void()>> racers;
    for (u32 racer = 0; racer < kRacers; racer++)
        racers.emplace_back([&, racer] {
            for (u32 round = 0; round < kRounds; round++) {
                act(racer);
                end_of_round.arrive_and_wait();
            }
        });
    in_parallel(racers);
}

void expect_completions(Cq &cq, u32 count, rxe_wc_status status = RXE_WC_SUCCESS)
{
    for (u32 i = 0; i < count; i++)
        EXPECT_EQ(next_completion(cq).status, status);
}

ON_BOTH_PATHS(Handshake);

TEST_P(Handshake, LosesNoDoorbell)
{
    Qp &client = near.qp({.type = RXE_QPT_UC, .user = false});
    connect(client, far.qp({.type = RXE_QPT_UC}));
    const Mr &local = near.mr(2000);
    const Mr &remote = far.mr(2000);

    race(
        [&](u32) {
            const u32 bytes = threads::random().pick({8, 2000});
            client.post({RXE_WR_RDMA_WRITE, {local.sge(0, bytes)}, remote.all()});
        },
        [&] { expect_completions(client.cq, kRacers); });
}

TEST_P(Handshake, LosesNoDatagram)
{
    Qp &server = far.qp({.type = RXE_QPT_UD, .user = false});
    server.bring_up();
    const Mr &remote = far.mr(kRacers * 64);
    const Ah &ah = near.make<Ah>(*near.pd, near.address_of(far.number));
    std::vector<Qp *> clients;
    for (u32 racer = 0; racer < kRacers; racer++)
        clients.emplace_back(&near.qp({.type = RXE_QPT_UD}))->bring_up();

    race(
        [&](u32 racer) {
            server.post_receive({remote.sge(racer * 64, 64)});
            clients[racer]->post({.bytes = Data(8, racer), .ah = ah.number, .qpn = server.qpn});
            expect_completions(clients[racer]->cq, 1);
        },
        [&] { expect_completions(server.cq, kRacers); });
}

TEST_P(Handshake, FlushesEachReceiveThatIsPostedAfterAnError)
{
    Qp &qp = far.qp({.type = RXE_QPT_UD, .user = false});
    check(qp.move_to(RXE_QPS_ERR));

    race([&](u32) { qp.post_receive({}); },
         [&] { expect_completions(qp.cq, kRacers, RXE_WC_WR_FLUSH_ERR); });
}

TEST(Pause, EndsWheneverTheNicDrains)
{
    Machine machine;
    machine.nic_delay = 20 * kMillisecond;
    Qp &client = machine.near.qp({.type = RXE_QPT_UC});
    client.aim_at(machine.far.number, 1234);
    client.bring_up();
    const Mr &local = machine.near.mr(1 << 20);

    while (count(machine.near, RXE_SEND_PAUSES) < 50) {
        client.post({RXE_WR_SEND, {local.all()}});
        expect_completions(client.cq, 1);
    }
}

} // namespace
