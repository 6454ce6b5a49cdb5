// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// UD: addressing, the header that comes before each payload, and multicast.
#include "fixture.hpp"

#include <arpa/inet.h>

namespace {

struct Network : Row {
    Family family;
    const char *group;
    uint8_t kind;         // as UCX reads it from a completion's `sl`
    size_t source_offset; // of the sender's address in the 40 bytes of header
    size_t address_size;
};

constexpr Network networks[] = {
    {"Ipv4", Family::ipv4, "::ffff:239.1.2.4", 2, 32, 4},
    {"Ipv6", Family::ipv6, "ff0e::1:205", 1, 8, 16},
};

using Datagram = VerbsTable<Network>;

TEST_P(Datagram, ArrivesBehindItsHeader)
{
    const Network &network = GetParam();
    Pair qps = pair(IBV_QPT_UD);
    ibv_gid source = near.gid(network.family).gid;

    for (size_t size : {0, 1, 1023, 1024}) {
        Work send = datagram(qps.receiver, size, network.family);

        send.opcode = IBV_WR_SEND_WITH_IMM;
        send.immediate = 0x1000 + size;
        randomize(near.memory.at(0, size));
        receive(qps.receiver, {far.memory.sge(0, grh_size), far.memory.sge(1000, size)});
        execute(qps.sender, send);

        ibv_wc received = completion(far.cq);
        EXPECT_EQ(received.byte_len, grh_size + size);
        EXPECT_EQ(received.src_qp, qps.sender->qp_num);
        EXPECT_EQ(received.wc_flags & (IBV_WC_GRH | IBV_WC_WITH_IMM),
                  unsigned(IBV_WC_GRH | IBV_WC_WITH_IMM));
        EXPECT_EQ(received.imm_data, send.immediate);
        EXPECT_TRUE(same(far.memory.at(1000, size), near.memory.at(0, size)));
        EXPECT_TRUE(same(far.memory.at(network.source_offset, network.address_size),
                         Bytes(source.raw).last(network.address_size)));
    }
}

TEST_P(Datagram, CompletionTellsTheKindOfPacket)
{
    Pair qps = pair(IBV_QPT_UD);

    receive(qps.receiver, {far.memory.sge(0, 200)});
    execute(qps.sender, datagram(qps.receiver, 100, GetParam().family));
    EXPECT_EQ(completion(far.cq).sl, GetParam().kind);
}

TEST_P(Datagram, CanBeAnsweredFromItsCompletion)
{
    Pair qps = pair(IBV_QPT_UD);

    receive(qps.receiver, {far.memory.sge(0, 200)});
    execute(qps.sender, datagram(qps.receiver, 100, GetParam().family));

    ibv_wc received = completion(far.cq);
    auto *header = reinterpret_cast<ibv_grh *>(far.memory.bytes.data());
    ibv_ah *back =
        far.own(ibv_create_ah_from_wc(far.pd, &received, header, port), ibv_destroy_ah, "AH");

    receive(qps.sender, {near.memory.sge(0, 200)});
    execute(qps.receiver, {.sges = {far.memory.sge(0, 9)}, .ah = back, .qpn = received.src_qp});
    EXPECT_EQ(completion(near.cq).byte_len, grh_size + 9);
}

TEST_P(Datagram, WithAWrongQKeyIsDropped)
{
    Pair qps = pair(IBV_QPT_UD);
    Work send = datagram(qps.receiver, 100, GetParam().family);

    receive(qps.receiver, {far.memory.sge(0, 200)});
    send.remote_qkey = qkey + 1;
    execute(qps.sender, send);
    EXPECT_TRUE(quiet(far.cq));

    // A Q_Key with its top bit set stands for the sender's own.
    send.remote_qkey = 0x80000000;
    execute(qps.sender, send);
    completion(far.cq);
}

TEST_P(Datagram, WithNoReceiveIsDropped)
{
    Pair qps = pair(IBV_QPT_UD);

    execute(qps.sender, datagram(qps.receiver, 100, GetParam().family));
    EXPECT_TRUE(quiet(far.cq));
    exchange(qps);
    EXPECT_TRUE(quiet(far.cq));
}

TEST_P(Datagram, LargerThanItsBufferLeavesThatToTheNext)
{
    Pair qps = pair(IBV_QPT_UD);
    std::vector<uint8_t> before = snapshot(far.memory.at(0, 1000));

    receive(qps.receiver, {far.memory.sge(0, 100)}, 7);
    execute(qps.sender, datagram(qps.receiver, 100, GetParam().family));
    EXPECT_TRUE(quiet(far.cq));
    EXPECT_TRUE(same(far.memory.at(0, 1000), before));

    execute(qps.sender, datagram(qps.receiver, 100 - grh_size, GetParam().family));
    EXPECT_EQ(completion(far.cq).wr_id, 7U);
}

INSTANTIATE_TEST_SUITE_P(, Datagram, testing::ValuesIn(networks), by_name);

struct Multicast : VerbsTable<Network> {
    static constexpr size_t count = 20;

    Multicast()
    {
        inet_pton(AF_INET6, GetParam().group, group.raw);
        connect(sender, near, far, 0, {});
    }

    ~Multicast() override
    {
        for (ibv_qp *qp : members)
            EXPECT_EQ(ibv_detach_mcast(qp, &group, 0), 0);
    }

    ibv_qp *member(Node &node)
    {
        ibv_qp *qp = node.new_qp({.type = IBV_QPT_UD, .cq = node.new_cq(128)});

        connect(qp, node, node, 0, {});
        for (size_t i = 0; i < 3 * count; ++i)
            receive(qp, {node.memory.sge(4096, 200)});
        check(ibv_attach_mcast(qp, &group, 0), "attach");
        return members.emplace_back(qp);
    }

    void send_all()
    {
        Work send{.opcode = IBV_WR_SEND_WITH_IMM,
                  .sges = {near.memory.sge(0, 100)},
                  .ah = near.new_ah(group),
                  .qpn = 0xffffff};

        for (; send.immediate < count; ++send.immediate)
            execute(sender, send);
    }

    static void expect_each_once(ibv_qp *qp)
    {
        std::vector<int> arrivals(count);

        for (size_t i = 0; i < count; ++i)
            ++arrivals.at(completion(qp->recv_cq).imm_data);
        EXPECT_EQ(arrivals, std::vector<int>(count, 1));
        EXPECT_TRUE(quiet(qp->recv_cq));
    }

    ibv_gid group;
    ibv_qp *sender = near.new_qp({.type = IBV_QPT_UD});
    std::vector<ibv_qp *> members;
};

TEST_P(Multicast, EachMemberGetsEachDatagramOnce)
{
    for (Node *node : {&far, &far, &near})
        member(*node);
    send_all();
    for (ibv_qp *qp : members)
        expect_each_once(qp);
}

TEST_P(Multicast, AttachingTwiceChangesNothing)
{
    ibv_qp *qp = member(far);

    ASSERT_EQ(ibv_attach_mcast(qp, &group, 0), 0);
    send_all();
    expect_each_once(qp);
}

TEST_P(Multicast, OneMemberLeavesAndTheOtherStays)
{
    ibv_qp *staying = member(far), *leaving = member(far);

    ASSERT_EQ(ibv_detach_mcast(leaving, &group, 0), 0);
    members.pop_back();
    EXPECT_NE(ibv_detach_mcast(leaving, &group, 0), 0);
    send_all();
    expect_each_once(staying);
    EXPECT_TRUE(quiet(leaving->recv_cq));
}

INSTANTIATE_TEST_SUITE_P(, Multicast, testing::ValuesIn(networks), by_name);

} // namespace
