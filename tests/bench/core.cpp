// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Moves messages from a requester to a responder, 16 at a time, and prints how many packets of
// 1 KiB or less their payload took. `instructions` counts what that costs the core.
//
//     core_bench WRITE|SEND|READ BYTES
#include <rxe/fake/world.hpp>

#include <cstdio>
#include <string>

using namespace fake;

int main(int argc, char **argv)
{
    constexpr u32 kMtu = 1024, kDepth = 16, kRounds = 16;
    require(argc == 3, "usage: core_bench WRITE|SEND|READ BYTES");
    const std::map<std::string, u32> opcodes{
        {"WRITE", RXE_WR_RDMA_WRITE}, {"SEND", RXE_WR_SEND}, {"READ", RXE_WR_RDMA_READ}};
    const u32 opcode = opcodes.at(argv[1]);
    const u32 bytes = std::stoul(argv[2]);

    World world;
    world.piece_bytes = 32 << 10; // as in an skb
    Node &near = world.add_node();
    Node &far = world.add_node();
    Mr &local = near.mr(bytes);
    Mr &remote = far.mr(bytes);
    Qp &client = near.qp();
    Qp &server = far.qp();
    client.attr.mtu = server.attr.mtu = kMtu;
    connect(client, server);
    (opcode == RXE_WR_RDMA_READ ? remote : local).write(0, world.random.data(bytes));

    for (u32 round = 0; round < kRounds; round++) {
        for (u32 i = 0; i < kDepth; i++) {
            if (opcode == RXE_WR_SEND)
                server.post_receive({remote.all()});
            client.post({opcode, {local.all()}, remote.all()});
        }
        world.run(kSecond);
        for (u32 i = 0; i < kDepth; i++) {
            const auto completion = client.cq.poll();
            require(completion && completion->status == RXE_WC_SUCCESS, "a request failed");
            server.cq.poll();
        }
    }
    require(local.read(0, bytes) == remote.read(0, bytes), "the bytes did not arrive");
    std::printf("%u\n", kRounds * kDepth * ((bytes + kMtu - 1) / kMtu));
}
