// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// IPoIB's fast path, between two interfaces and against a plain UD QP.
#include "fixture.hpp"

#include <accel/host.h>

#include <cstring>

using namespace fake;

// An interface with one queue.
struct rxe_host_accel {
    static constexpr u32 kMostQueued = 8000;

    explicit rxe_host_accel(Node &node, u64 link = Node::kLink)
        : qp(node.qp({.type = RXE_QPT_UD, .user = false}))
    {
        check(rxe_core_accel_create(qp.core, this, link, 1, kMostQueued, &core));
        qp.bring_up();
    }

    ~rxe_host_accel()
    {
        rxe_core_accel_purge(core, 0);
        qp.destroy();
        rxe_core_accel_destroy(core);
    }

    rxe_accel_sent send(const Qp &to, const Data &data, rxe_accel_packet packet = {.qkey = kQkey})
    {
        packet.buffer = rxe_host_buffer_alloc(1, packet.bytes = data.size());
        packet.qpn = to.qpn;
        for (u32 at = 0, run = 0; at < data.size(); at += run) {
            u8 *piece = rxe_host_buffer_run(packet.buffer, nullptr, at, &run);
            std::memcpy(piece, &data[at], run);
        }

        const Ah ah(*qp.node.pd, qp.node.address_of(to.node.number, true));
        rxe_accel_sent sent;
        rxe_host_enter();
        rxe_core_accel_send(core, 0, ah.core, &packet, &sent);
        rxe_host_leave();
        rxe_host_buffer_put(packet.buffer);
        return sent;
    }

    Qp &qp;
    rxe_core_accel *core = nullptr;
    std::vector<Data> received;
    u32 source_qpn = 0;
    u32 traced = 0;
    u32 deferred = 0;
    u32 borrowed = 0;
    bool stopped = false;
};

void rxe_host_accel_schedule(rxe_host_accel *host, u32 queue)
{
    World::current().after(kMicrosecond, [=] {
        constexpr u32 kBudget = 2;
        while (rxe_core_accel_poll(host->core, queue, kBudget) == kBudget)
            continue;
    });
}

void rxe_host_accel_defer(rxe_host_accel *host, u32 queue)
{
    host->deferred++;
    rxe_host_accel_schedule(host, queue);
}

void rxe_host_accel_receive(rxe_host_accel *host, u32, const rxe_accel_datagram *datagram)
{
    Data &data = host->received.emplace_back();
    for (u32 at = 0, run = 0; at < datagram->bytes; at++)
        data.push_back(
            *rxe_host_buffer_run(datagram->buffer, nullptr, datagram->offset + at, &run));
    host->source_qpn = datagram->source_qpn;
    host->borrowed += datagram->may_borrow;
}

void rxe_host_accel_stop(rxe_host_accel *host, u32)
{
    host->stopped = true;
}

void rxe_host_accel_wake(rxe_host_accel *host)
{
    host->stopped = false;
}

bool rxe_host_accel_tracing()
{
    return World::current().tracing;
}

void rxe_host_accel_trace(rxe_host_accel *host, const rxe_accel_header *)
{
    host->traced++;
}

namespace {

ON_BOTH_PATHS(FastPath);

TEST_P(FastPath, TalksToAPlainQpBothWays)
{
    rxe_host_accel interface(far);
    open(RXE_QPT_UD);
    const Data data = local.read(0, 1001);
    post({.sges = {local.sge(0, 1001)},
          .ah = near.make<Ah>(*near.pd, client->attr.address).number,
          .qpn = interface.qp.qpn});
    EXPECT_EQ(status(client->cq), RXE_WC_SUCCESS);
    EXPECT_EQ(interface.received, std::vector<Data>{data});
    EXPECT_EQ(interface.source_qpn, client->qpn);
    EXPECT_EQ(interface.deferred + interface.borrowed, 0U);

    client->post_receive({local.sge(5000, 2000)});
    interface.send(*client, data);
    world.run(kMillisecond);
    EXPECT_EQ(client->cq.poll().value().source_qpn, interface.qp.qpn);
    EXPECT_EQ(local.read(5040, 1001), data);
}

TEST_P(FastPath, SendsATcpSuperPacketAsOneBatch)
{
    constexpr u32 kTcp = 4 + 20;
    constexpr u32 kHeaders = kTcp + 20;
    constexpr u32 kMss = 1001;
    constexpr u32 kBytes = 19 * kMss + 100;
    Data packet = world.random.data(kHeaders + kBytes);
    packet[4] = 0x45;
    packet[4 + 9] = 6;
    packet[kTcp + 12] = 0x50;

    rxe_host_accel sender(near);
    rxe_host_accel receiver(far);
    world.tracing = true;
    world.tap = [](const Frame &frame) { EXPECT_TRUE(frame.is_intact()); };
    const rxe_accel_sent sent = sender.send(receiver.qp, packet,
                                            {.qkey = kQkey,
                                             .checksum = true,
                                             .checksum_start = kTcp,
                                             .checksum_offset = 16,
                                             .mss = kMss});
    world.run(kMillisecond);
    EXPECT_EQ(std::tuple(sent.datagrams, sent.bytes, sent.lost, sender.traced),
              std::tuple(20U, kBytes + 20 * kHeaders, false, 20U));
    const u32 batches = GetParam() == Path::Wire;
    EXPECT_EQ(std::tuple(receiver.deferred, receiver.borrowed), std::tuple(batches, 19U));
    EXPECT_EQ(far.counters[RXE_RCVD_BATCHES], batches);
    EXPECT_EQ(far.counters[RXE_SAME_DEVICE_PKTS], batches ? 0U : 20U);

    Data stream;
    for (const Data &segment : receiver.received)
        stream.insert(stream.end(), segment.begin() + kHeaders, segment.end());
    EXPECT_EQ(stream, Data(packet.begin() + kHeaders, packet.end()));
}

TEST_P(FastPath, DropsWhatItsQpWouldAndForgetsWhatWaitsAtItsEnd)
{
    rxe_host_accel sender(near);
    rxe_host_accel receiver(far);
    EXPECT_TRUE(sender.send(receiver.qp, Data(RXE_MAX_MTU + 1)).lost);
    sender.send(receiver.qp, Data(8), {.qkey = kQkey + 1});
    world.run(kMillisecond);
    EXPECT_EQ(far.counters[RXE_DROP_BAD_QKEY], 1U);

    sender.send(receiver.qp, Data(8));
    while (live_buffers() == 0 && world.step(~0ULL))
        continue;
    EXPECT_EQ(live_buffers(), 1U);
    EXPECT_TRUE(receiver.received.empty());
}

TEST_P(FastPath, HearsNothingOfAnotherLinkOfItsDevice)
{
    rxe_host_accel sender(near);
    rxe_host_accel receiver(far, Node::kLink + 1);
    sender.send(receiver.qp, Data(8));
    open(RXE_QPT_UD);
    post({.sges = {local.sge(0, 8)},
          .ah = near.make<Ah>(*near.pd, client->attr.address).number,
          .qpn = receiver.qp.qpn});
    EXPECT_EQ(far.counters[RXE_DROP_BAD_ADDRESS], 2U);
    EXPECT_TRUE(receiver.received.empty());
}

TEST_P(FastPath, StopsWhileItsHostsQueueIsFull)
{
    rxe_host_accel sender(near);
    rxe_host_accel receiver(far);
    near.nanoseconds_per_byte = 100;
    for (int i = 0; i < 8; i++)
        sender.send(receiver.qp, Data(1000));
    EXPECT_EQ(sender.stopped, GetParam() == Path::Wire);
    world.run(10 * kMillisecond);
    EXPECT_FALSE(sender.stopped);
    EXPECT_EQ(receiver.received.size(), 8U);
}

} // namespace
