// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Run on each of some nodes, it WRITEs to every other, and checks what the others wrote to it. They
// meet through files in a folder that they share.
//
//     all_pairs DEVICE FOLDER NODE NODES
#include "qp.hpp"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <numeric>
#include <thread>

namespace {

constexpr size_t kBytes = 3000; // three packets
constexpr size_t kMostNodes = 16;

struct Card {
    ibv_gid gid;
    uint64_t address; // of a slot for each node
    uint32_t rkey;
    uint32_t qpns[kMostNodes + 1];
};

// Publishes this node's card, and returns the others' once all have.
std::map<size_t, Card> meet(const std::string &prefix, size_t self, size_t nodes, const Card &own)
{
    const std::string name = prefix + std::to_string(self);
    std::ofstream(name + ".new").write(reinterpret_cast<const char *>(&own), sizeof(own));
    std::filesystem::rename(name + ".new", name);

    std::map<size_t, Card> cards;
    for (size_t node = 1; node <= nodes; node++)
        while (node != self && !std::ifstream(prefix + std::to_string(node))
                                    .read(reinterpret_cast<char *>(&cards[node]), sizeof(Card)))
            std::this_thread::sleep_for(200ms);
    return cards;
}

std::vector<uint8_t> message(size_t from, size_t to)
{
    std::vector<uint8_t> bytes(kBytes);
    std::iota(bytes.begin(), bytes.end(), uint8_t((from - 1) * kMostNodes + to));
    return bytes;
}

} // namespace

void program(int argc, char **argv)
{
    if (argc != 5 || std::stoul(argv[4]) > kMostNodes)
        throw std::runtime_error("usage: all_pairs DEVICE FOLDER NODE NODES");
    const std::string folder = argv[2];
    const size_t self = std::stoul(argv[3]), nodes = std::stoul(argv[4]);
    Node node(argv[1]);
    const Region slots = node.region(node.map((nodes + 1) * kBytes));

    Card own{node.gid(Family::ipv4).gid, slots.address(), slots.mr->rkey, {}};
    std::map<size_t, ibv_qp *> qps;
    for (size_t peer = 1; peer <= nodes; peer++)
        own.qpns[peer] = (qps[peer] = node.new_qp({.depth = 4, .sges = 1}))->qp_num;
    const std::map<size_t, Card> cards = meet(folder + "/card", self, nodes, own);
    for (const auto &[peer, card] : cards)
        connect(qps[peer], node.path_to(card.gid), card.qpns[self], {.timeout = 18});

    meet(folder + "/connected", self, nodes, own);
    for (const auto &[peer, card] : cards) {
        std::ranges::copy(message(self, peer), slots.bytes.begin());
        post(qps[peer],
             {IBV_WR_RDMA_WRITE, {slots.sge(0, kBytes)}, card.address + self * kBytes, card.rkey});
        const std::optional<ibv_wc> done = poll(node.cq, 60s);
        if (!done || done->status != IBV_WC_SUCCESS)
            throw std::runtime_error("the WRITE to node " + std::to_string(peer) + " failed");
    }

    meet(folder + "/written", self, nodes, own);
    for (const auto &[peer, card] : cards)
        if (!std::ranges::equal(slots.at(peer * kBytes, kBytes), message(peer, self)))
            throw std::runtime_error("node " + std::to_string(peer) + " left the wrong bytes");
    std::printf("%zu WRITEs verified\n", cards.size());
}
