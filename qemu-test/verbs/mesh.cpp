// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Connects every two of some devices, has each end WRITE to the other, and checks what arrived.
// Then it prints how many QPs it holds, and leaves them idle until it is killed.
//
//     mesh CONNECTIONS_FOR_EACH_PAIR DEVICE DEVICE...
#include "qp.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <deque>

namespace {

constexpr size_t bytes = 1100; // two packets

struct Member {
    explicit Member(const char *device) : node(device), gid(node.gid(Family::ipv4).gid) {}

    const ibv_ah_attr &path_to(const Member &peer)
    {
        if (peer_ != &peer)
            path_ = node.path_to(peer.gid);
        peer_ = &peer;
        return path_;
    }

    Node node;
    const ibv_gid gid;

private:
    const Member *peer_ = nullptr;
    ibv_ah_attr path_;
};

void write(ibv_qp *qp, const Node &from, const Node &to)
{
    std::ranges::fill(to.memory.at(bytes, bytes), 0);
    post(qp, {IBV_WR_RDMA_WRITE,
              {from.memory.sge(0, bytes)},
              to.memory.address(bytes),
              to.memory.mr->rkey});
    completion(from.cq);
    if (!std::ranges::equal(from.memory.at(0, bytes), to.memory.at(bytes, bytes)))
        throw std::runtime_error("a WRITE left the wrong bytes");
}

void join(Member &one, Member &other)
{
    ibv_qp *outward = one.node.new_qp({.depth = 4, .sges = 1});
    ibv_qp *homeward = other.node.new_qp({.depth = 4, .sges = 1});
    connect(outward, one.path_to(other), homeward->qp_num, {});
    connect(homeward, other.path_to(one), outward->qp_num, {});
    write(outward, one.node, other.node);
    write(homeward, other.node, one.node);
}

} // namespace

void program(int argc, char **argv)
{
    if (argc < 4)
        throw std::runtime_error("usage: mesh CONNECTIONS_FOR_EACH_PAIR DEVICE DEVICE...");
    const size_t connections = std::stoul(argv[1]);
    std::deque<Member> members(argv + 2, argv + argc);

    size_t qps = 0;
    for (auto one = members.begin(); one != members.end(); ++one)
        for (auto other = members.begin(); other != one; ++other)
            for (size_t i = 0; i < connections; i++, qps += 2)
                join(*one, *other);
    std::printf("holding %zu QPs\n", qps);
    std::fflush(stdout);
    pause();
}
