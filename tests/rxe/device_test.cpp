// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What a device drops, its limits, and what it does without memory.
#include "fixture.hpp"

#include <objects/table.hpp>
#include <support/kxx_host.hpp>

#include <cerrno>

namespace {

using namespace fake;

class Drops : public Scripted {
protected:
    // The one counter of drops that the frame moves, or -1 for none or many.
    int reason(const Frame &frame)
    {
        std::fill(std::begin(node.counters), std::end(node.counters), 0);
        node.receive(frame);
        wait();
        int found = -1;
        for (int counter = RXE_DROP_BAD_ICRC; counter < RXE_COUNTER_COUNT; counter++) {
            if (node.counters[counter] && found >= 0)
                return -1;
            found = node.counters[counter] ? counter : found;
        }
        return found;
    }

    int reason(const Packet &packet) { return reason(frame_of({packet})); }

    Frame altered(const std::function<void(Frame &)> &change, Packet packet = {kWriteOnly, 0, true})
    {
        Frame frame = frame_of({packet});
        change(frame);
        frame.seal();
        return frame;
    }
};

TEST_F(Drops, OfMalformedPacketsAreCountedAndSilent)
{
    Frame corrupt = frame_of({{kWriteOnly, 0, true}});
    corrupt.bytes.back() ^= 1;
    EXPECT_EQ(reason(corrupt), RXE_DROP_BAD_ICRC);
    for (const u32 bytes : {0, 15, 28, 34})
        EXPECT_EQ(reason(altered([=](Frame &f) { f.bytes.resize(f.stride = bytes); })),
                  RXE_DROP_BAD_LENGTH);
    EXPECT_EQ(reason(altered([](Frame &f) { f.bytes[1] = 1; })), RXE_DROP_BAD_HEADER);
    EXPECT_EQ(reason(altered([](Frame &f) { f.envelope[0] = 0x46; })), RXE_DROP_BAD_HEADER);
    EXPECT_EQ(reason(altered([](Frame &f) { f.envelope[15]++; })), RXE_DROP_BAD_ADDRESS);
    EXPECT_EQ(reason(altered([](Frame &f) { f.envelope[16] = 239; })), RXE_DROP_BAD_ADDRESS);
    EXPECT_EQ(reason(Packet{0x15}), RXE_DROP_BAD_OPCODE);
    EXPECT_EQ(reason(Packet{kUc | kSendOnly}), RXE_DROP_BAD_OPCODE);
    EXPECT_EQ(reason(Packet{kCnp}), RXE_DROP_BAD_LENGTH);
    EXPECT_EQ(reason(Packet{kAck}), RXE_DROP_BAD_PSN);
    EXPECT_EQ(reason({.opcode = kWriteOnly, .pkey = 0x8001}), RXE_DROP_BAD_PKEY);
    EXPECT_EQ(reason({.opcode = kWriteOnly, .qpn = qp->qpn ^ 1}), RXE_DROP_NO_QP);

    EXPECT_EQ(say({kWriteOnly, 0, true}), "Ack 0");
    EXPECT_EQ(heard[0].msn, 1U);
}

TEST_F(Drops, OfUnreliablePacketsLeaveTheQpAlive)
{
    open(RXE_QPT_UC);
    EXPECT_EQ(reason({.opcode = kUc | kWriteOnly, .length = 4, .payload = Data(4)}),
              RXE_DROP_BAD_ACCESS);
    EXPECT_EQ(reason(Packet{kUc | kSendOnly}), RXE_DROP_NO_RECEIVE);
    EXPECT_EQ(qp->state(), RXE_QPS_RTS);

    open(RXE_QPT_UD);
    EXPECT_EQ(reason({.opcode = kCnp, .payload = Data(16)}), RXE_DROP_CNP);
    EXPECT_EQ(reason({.opcode = kUd | kSendOnly, .qkey = kQkey + 1}), RXE_DROP_BAD_QKEY);
    EXPECT_EQ(reason({.opcode = kUd | kSendOnly, .qkey = kQkey}), RXE_DROP_NO_RECEIVE);
    EXPECT_EQ(reason({.opcode = kUd | kSendOnly, .qkey = kQkey, .payload = Data(4100)}),
              RXE_DROP_BAD_LENGTH);
    EXPECT_EQ(reason(altered([](Frame &f) { f.envelope[16] = 239; }, {.qpn = 0xffffff})),
              RXE_DROP_NO_GROUP);
    EXPECT_EQ(qp->state(), RXE_QPS_RTS);

    rxe_core_set_mtu(node.core, 512);
    qp->post(
        {.sges = {memory.sge(0, 513)}, .ah = node.make<Ah>(*node.pd, qp->attr.address).number});
    EXPECT_EQ(wait(), "");
    EXPECT_EQ(status(qp->cq), RXE_WC_SUCCESS);
    EXPECT_EQ(count(RXE_DROP_OVERSIZE_SEND), 1U);
}

TEST_F(Drops, FollowTheQpsState)
{
    for (const rxe_qp_state state : {RXE_QPS_ERR, RXE_QPS_RESET, RXE_QPS_INIT}) {
        qp->move_to(state);
        EXPECT_EQ(reason(Packet{kWriteOnly}), RXE_DROP_BAD_STATE);
    }
}

TEST_F(Drops, BoundWhatAFloodHolds)
{
    support::allocation_fails = [] { return true; };
    EXPECT_EQ(reason(Packet{kWriteOnly}), RXE_DROP_NO_MEMORY);
    support::allocation_fails = nullptr;

    // No worker runs meanwhile.
    world.piece_bytes = 0x10000;
    const Frame flood = frame_of({{.opcode = kAck, .payload = Data(60'000)}});
    for (int i = 0; i < 200; i++)
        node.receive(flood);
    EXPECT_LE(live_buffers() * 60'000, 9U << 20);
    EXPECT_EQ(count(RXE_DROP_BACKLOG), 200 - live_buffers());
    wait(kMillisecond);
    EXPECT_EQ(live_buffers(), 0U);
}

TEST_F(Drops, SpareTheRestOfABatchAndOneWithEqualIds)
{
    Frame frame = frame_of({{kWriteOnly, 0}, {kWriteOnly, 1}, {kWriteOnly, 2}, {kWriteOnly, 3}});
    frame.bytes[3 * frame.stride + 20] ^= 1;
    const Data same_id = frame_of({{kWriteOnly, 2, true}}).bytes;
    std::copy(same_id.begin(), same_id.end(), &frame.bytes[2 * size_t{frame.stride}]);
    EXPECT_EQ(reason(frame), RXE_DROP_BAD_ICRC);
    ASSERT_EQ(heard.size(), 1U);
    EXPECT_EQ(heard[0].psn, 2U);
}

TEST_F(Drops, SpareAnyPartitionOfThePortAtQp1)
{
    open(RXE_QPT_GSI);
    EXPECT_EQ(error_of([&] { node.qp({.type = RXE_QPT_GSI, .user = false}); }), EBUSY);
    qp->post_receive({memory.all()});
    const Packet mad{.opcode = kUd | kSendOnly, .qkey = 0x80010000, .pkey = 0x0005};
    EXPECT_EQ(reason(mad), RXE_DROP_BAD_PKEY);
    bool changed;
    rxe_core_pkey_get(node.core, 0x8005, &changed);
    say(mad);
    EXPECT_EQ(qp->cq.poll().value().pkey_index, 1);
}

class Limits : public Scripted {};

TEST_F(Limits, OfSizesAreExact)
{
    rxe_ring ring;
    EXPECT_EQ(rxe_core_cq_plan(RXE_MAX_CQE, &ring), 0);
    EXPECT_EQ(ring.capacity, u32{RXE_MAX_CQE});
    EXPECT_EQ(rxe_core_cq_plan(RXE_MAX_CQE + 1, &ring), -EINVAL);
    EXPECT_EQ(rxe_core_cq_plan(0, &ring), -EINVAL);

    const std::pair<u32 rxe_qp_init::*, u32> limits[] = {
        {&rxe_qp_init::send_requests, RXE_MAX_WR},
        {&rxe_qp_init::receive_requests, RXE_MAX_WR},
        {&rxe_qp_init::send_sges, RXE_MAX_SGE},
        {&rxe_qp_init::receive_sges, RXE_MAX_SGE},
        {&rxe_qp_init::inline_bytes, RXE_MAX_INLINE}};
    for (const auto &[field, limit] : limits) {
        rxe_qp_init init{.type = RXE_QPT_RC};
        init.*field = limit;
        EXPECT_EQ(rxe_core_qp_plan(&init), 0);
        EXPECT_EQ((init.*field)++, limit);
        EXPECT_EQ(rxe_core_qp_plan(&init), -EINVAL);
    }
    EXPECT_EQ(error_of([&] { node.qp({.type = RXE_QPT_GSI}); }), EOPNOTSUPP);
}

TEST_F(Limits, OfAttributesLeaveAQpAsItWas)
{
    rxe_address group = qp->attr.address;
    group.destination[12] = 239;
    const std::pair<rxe_qp_attr, u32> changes[] = {
        {{.mtu = 8192}, RXE_QP_PATH_MTU},
        {{.dest_qpn = 1 << 24}, RXE_QP_DEST_QPN},
        {{.pkey_index = RXE_MAX_PKEYS}, RXE_QP_PKEY_INDEX},
        {{.timeout = 32}, RXE_QP_TIMEOUT},
        {{.max_dest_rd_atomic = 129}, RXE_QP_MAX_DEST_RD_ATOMIC},
        {{.retry_count = 8}, RXE_QP_RETRY_CNT},
        {{.address = group}, RXE_QP_AV}};
    for (const auto &[attr, mask] : changes)
        EXPECT_EQ(qp->modify(attr, mask | RXE_QP_STATE), -EINVAL) << mask;
    EXPECT_EQ(qp->modify({}, RXE_QP_ALT_PATH), -EOPNOTSUPP);
    EXPECT_EQ(qp->state(), RXE_QPS_RTS);
}

TEST_F(Limits, OfThePkeyTableCountItsUsers)
{
    bool changed = false;
    for (u16 key = 1; key < RXE_MAX_PKEYS; key++)
        EXPECT_EQ(rxe_core_pkey_get(node.core, key, &changed), 0);
    EXPECT_TRUE(changed);
    EXPECT_EQ(rxe_core_pkey_get(node.core, 0x100, &changed), -ENOSPC);
    EXPECT_EQ(rxe_core_pkey_get(node.core, 0x8000, &changed), -EINVAL);
    EXPECT_EQ(rxe_core_pkey_get(node.core, 5, &changed), 0);
    EXPECT_FALSE(changed);
    EXPECT_FALSE(rxe_core_pkey_put(node.core, 5));
    EXPECT_TRUE(rxe_core_pkey_put(node.core, 5));
    EXPECT_FALSE(rxe_core_pkey_put(node.core, 0xffff));
    EXPECT_EQ(rxe_core_pkey_get(node.core, 0x100, &changed), 0);
    EXPECT_EQ(rxe_core_pkey(node.core, 5), 0x100);
}

TEST_F(Limits, OfGroupsAndTheirMembersAreExact)
{
    auto attach = [](const Qp &member, u32 group) {
        const u8 gid[16] = {0xff, 0x0e,           0,        0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                            0,    u8(group >> 8), u8(group)};
        return rxe_core_qp_attach(member.core, gid);
    };
    for (u32 group = 0; group <= RXE_MAX_GROUPS; group++)
        ASSERT_EQ(attach(*qp, group), group < RXE_MAX_GROUPS ? 0 : -ENOMEM);
    for (u32 members = 1; members <= RXE_MAX_GROUP_MEMBERS; members++)
        ASSERT_EQ(attach(node.qp({.depth = 1}), 0), members < RXE_MAX_GROUP_MEMBERS ? 0 : -ENOMEM);
    EXPECT_EQ(attach(*qp, 0), 0);
}

TEST(Route, IsLocalOnlyIfAPacketWouldComeBackToTheDevice)
{
    constexpr u64 kOtherLink = Node::kLink + 1;
    World world;
    Node &node = world.add_node();
    const Mr &buffer = node.mr(100);
    auto is_local = [&](rxe_address address, u64 link, u8 flags = 0) {
        address.local_link = link;
        address.local_flags = flags;
        Qp &qp = node.qp({.type = RXE_QPT_UD});
        connect(qp, qp);
        qp.post_receive({buffer.all()});
        node.counters[RXE_SAME_DEVICE_PKTS] = 0;
        qp.post({.ah = node.make<Ah>(*node.pd, address).number, .qpn = qp.qpn});
        world.run(kMillisecond);
        EXPECT_EQ(status(qp.cq), RXE_WC_SUCCESS);
        return node.counters[RXE_SAME_DEVICE_PKTS] == 1;
    };

    for (const bool ipv6 : {false, true}) {
        const rxe_address global = node.address_of(node.number, ipv6);
        EXPECT_FALSE(is_local(global, 0));
        EXPECT_TRUE(is_local(global, kOtherLink));
        for (const u8 doubt : {RXE_LOCAL_SHARED, RXE_LOCAL_OTHER_VRF}) {
            EXPECT_TRUE(is_local(global, Node::kLink, doubt));
            EXPECT_FALSE(is_local(global, kOtherLink, doubt));
        }

        rxe_address link_local = global;
        link_local.destination[ipv6 ? 0 : 12] = ipv6 ? 0xfe : 169;
        link_local.destination[ipv6 ? 1 : 13] = ipv6 ? 0xbf : 254;
        EXPECT_TRUE(is_local(link_local, Node::kLink));
        EXPECT_FALSE(is_local(link_local, kOtherLink));
    }
}

TEST(Table, FillsToItsLimitAndReusesNumbersLast)
{
    constexpr u32 kFirst = 16;
    constexpr u32 kCount = 1200;
    rxe::Table<int, kFirst, kCount> table;
    int object = 0;
    table.start_at(kCount - 1);
    table.remove(table.insert(object).take());
    for (u32 i = 0; i < kCount; i++)
        ASSERT_EQ(table.insert(object).take(), kFirst + i);
    EXPECT_EQ(table.insert(object).error(), kxx::Errno::NoMemory);
    EXPECT_FALSE(table.find(kFirst - 1) || table.find(kFirst + kCount));

    table.remove(kFirst + 1100);
    EXPECT_FALSE(table.find(kFirst + 1100));
    EXPECT_EQ(table.insert(object).take(), kFirst + 1100);
    for (u32 i = 0; i < kCount; i++)
        table.remove(kFirst + i);
}

TEST_F(Limits, OfPdsAreExact)
{
    std::vector<rxe_core_pd *> pds;
    for (rxe_core_pd *pd; rxe_core_pd_create(node.core, &pd) == 0;)
        pds.push_back(pd);
    EXPECT_EQ(pds.size() + 1, size_t{RXE_MAX_PD});
    for (rxe_core_pd *pd : pds)
        rxe_core_pd_destroy(pd);
    EXPECT_EQ(error_of([&] { node.make<Pd>(node); }), 0);
}

// Creating is refused, and traffic is only delayed.
TEST_F(Limits, OfAddressHandlesAreExact)
{
    const rxe_address address = node.address_of(kPeer, true);
    std::vector<rxe_core_ah *> handles;
    rxe_core_ah *ah = nullptr;
    u32 number = 0;
    while (rxe_core_ah_create(node.pd->core, &address, true, &ah, &number) == 0)
        handles.push_back(ah);
    EXPECT_EQ(handles.size(), size_t{RXE_MAX_AH});
    for (rxe_core_ah *handle : handles)
        rxe_core_ah_destroy(handle);
}

TEST(Allocation, AnyOneMayFail)
{
    const size_t before = support::live_allocations();
    u32 made = 0;
    for (u32 failing = 0; failing <= made; failing++) {
        SCOPED_TRACE(failing);
        made = 0;
        support::allocation_fails = [&] { return made++ == failing; };
        const int error = error_of([] {
            World world;
            Node &near = world.add_node();
            Node &far = world.add_node();
            Qp &client = near.qp();
            Qp &server = far.qp({.srq = &far.make<Srq>(*far.pd, 3)});
            connect(client, server);
            near.make<Mw>(*near.pd, 1);
            near.make<Ah>(*near.pd, client.attr.address);
            check(rxe_core_qp_attach(client.core, client.attr.address.source));
            Mr &local = near.mr(3000);
            Mr &remote = far.mr(3000);
            server.post_receive({remote.all()});
            client.post({.sges = {local.all()}});
            client.post({RXE_WR_RDMA_READ, {local.all()}, remote.all()});
            world.run(kSecond);
            EXPECT_EQ(status(client.cq), RXE_WC_SUCCESS);
            EXPECT_EQ(status(client.cq), RXE_WC_SUCCESS);
        });
        EXPECT_TRUE(error == 0 || error == ENOMEM);
        ASSERT_EQ(support::live_allocations(), before);
    }
    EXPECT_GT(made, 30U);
}

} // namespace
