// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// SEND, WRITE, READ and atomics, mixed on several QPs between two hosts, with every byte checked.
//
//     mixed_traffic DEVICE TCP-PORT mixed|long-read [SERVER]
//
// Both sides derive the same plan, in which each request has bytes of its own at the same offset
// of both memories. So each side knows what its memory must hold at the end.
#include "qp.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <random>

namespace {

constexpr size_t qp_count = 4, requests_per_qp = 50;
constexpr size_t counter_offset = 0, gap = 24;
constexpr auto stall = 60s;

void require(bool condition, const std::string &complaint)
{
    if (!condition)
        throw std::runtime_error(complaint);
}

struct Request {
    size_t qp;
    ibv_wr_opcode opcode;
    size_t offset, length;

    bool atomic() const { return opcode == IBV_WR_ATOMIC_FETCH_AND_ADD; }
    bool takes_receive() const
    {
        return opcode == IBV_WR_SEND || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    }
};

using Plan = std::vector<Request>;

Plan mixed_plan()
{
    constexpr std::array opcodes{IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
                                 IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD};
    std::mt19937 random;
    Plan plan;

    for (size_t offset = gap; plan.size() < qp_count * requests_per_qp;) {
        Request request{plan.size() % qp_count, opcodes[random() % opcodes.size()], offset, 8};
        size_t longest = random() % 2 ? 2 * KiB : 40 * KiB;

        if (!request.atomic())
            request.length = 1 + random() % longest;
        offset += request.length / 8 * 8 + gap;
        plan.push_back(request);
    }
    return plan;
}

std::vector<uint8_t> initial_memory(size_t size, bool client)
{
    std::mt19937 random(client);
    std::vector<uint8_t> bytes(size);

    std::ranges::generate(bytes, std::ref(random));
    std::fill_n(&bytes[counter_offset], sizeof(uint64_t), 0);
    return bytes;
}

// A TCP connection: to the server if one is named, otherwise from the first client.
int meet(uint16_t tcp_port, const char *server)
{
    sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(tcp_port)};
    auto *generic = reinterpret_cast<sockaddr *>(&address);
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    if (server) {
        address.sin_addr.s_addr = inet_addr(server);
        check(::connect(fd, generic, sizeof(address)) ? errno : 0, "connect");
        return fd;
    }
    check(bind(fd, generic, sizeof(address)) || listen(fd, 1) ? errno : 0, "listen");
    return accept(fd, nullptr, nullptr);
}

class Side {
public:
    Side(const char *device, Plan plan, int tcp, bool client)
        : plan_(std::move(plan)), tcp_(tcp), client_(client), node_(device),
          memory_(node_.region(node_.map(plan_.back().offset + plan_.back().length + gap)))
    {
        Introduction own{node_.gid(Family::ipv4).gid, memory_.address(), memory_.mr->rkey};

        std::ranges::copy(initial_memory(memory_.bytes.size(), client), memory_.bytes.begin());
        for (size_t i = 0; i < qp_count; ++i) {
            qps_[i] = node_.new_qp();
            own.qpns[i] = qps_[i]->qp_num;
        }
        peer_ = trade(own);
        for (size_t i = 0; i < qp_count; ++i)
            connect(qps_[i], node_.path_to(peer_.gid), peer_.qpns[i],
                    {.psn = 0xffff80, .timeout = 15});
    }

    void run()
    {
        std::vector<uint8_t> expected = initial_memory(memory_.bytes.size(), client_);

        if (client_)
            request();
        else
            respond();
        verify(expected);
        std::printf("verified %zu requests\n", plan_.size());
    }

private:
    struct Introduction {
        ibv_gid gid;
        uint64_t address;
        uint32_t rkey;
        std::array<uint32_t, qp_count> qpns;
    };

    template <typename T>
    T trade(T own) const
    {
        T theirs{};

        require(send(tcp_, &own, sizeof(T), 0) == sizeof(T) &&
                    recv(tcp_, &theirs, sizeof(T), MSG_WAITALL) == sizeof(T),
                "the peer has gone");
        return theirs;
    }

    void synchronize() const { trade('.'); }

    void request()
    {
        synchronize();
        for (uint64_t id = 0; const Request &request : plan_)
            post(qps_[request.qp],
                 {.opcode = request.opcode,
                  .sges = {memory_.sge(request.offset, request.length)},
                  .address = peer_.address + (request.atomic() ? counter_offset : request.offset),
                  .rkey = peer_.rkey,
                  .id = id++,
                  .compare_add = 1});
        await_completions(plan_.size());
        synchronize();
    }

    void respond()
    {
        for (uint64_t id = 0; id < plan_.size(); ++id)
            if (plan_[id].takes_receive())
                receive(qps_[plan_[id].qp], {memory_.sge(plan_[id].offset, plan_[id].length)}, id);
        synchronize();
        synchronize();
        await_completions(std::ranges::count_if(plan_, &Request::takes_receive));
    }

    // Each once, and in the order of its QP.
    void await_completions(size_t count)
    {
        std::array<uint64_t, qp_count> earliest{};

        while (count--) {
            std::optional<ibv_wc> done = poll(node_.cq, stall);

            require(done.has_value(), "stalled with " + std::to_string(count + 1) + " to go");
            std::string name = "request " + std::to_string(done->wr_id);
            const Request &request = plan_.at(done->wr_id);
            require(done->status == IBV_WC_SUCCESS, name + ": " + ibv_wc_status_str(done->status));
            require(done->wr_id >= earliest[request.qp], name + " completed out of order");
            require(client_ || done->byte_len == request.length, name + " has the wrong length");
            earliest[request.qp] = done->wr_id + 1;
        }
        require(!poll(node_.cq, lull), "one completion too many");
    }

    void verify(std::vector<uint8_t> &expected)
    {
        std::vector<uint8_t> theirs = initial_memory(expected.size(), !client_);
        Region model{nullptr, expected};
        std::vector<bool> fetched(std::ranges::count_if(plan_, &Request::atomic));

        for (const Request &request : plan_) {
            if (!request.atomic() && (request.opcode == IBV_WR_RDMA_READ) == client_) {
                std::copy_n(&theirs[request.offset], request.length, &expected[request.offset]);
            } else if (request.atomic() && client_) {
                uint64_t value = model.word(request.offset) = memory_.word(request.offset);

                require(value < fetched.size() && !fetched[value], "an atomic did not run once");
                fetched[value] = true;
            } else if (request.atomic()) {
                ++model.word(counter_offset);
            }
        }
        auto wrong = std::ranges::mismatch(expected, memory_.bytes).in1;
        require(wrong == expected.end(),
                "byte " + std::to_string(wrong - expected.begin()) + " is wrong");
    }

    Plan plan_;
    int tcp_;
    bool client_;
    Node node_;
    Region memory_;
    std::array<ibv_qp *, qp_count> qps_;
    Introduction peer_;
};

} // namespace

void program(int argc, char **argv)
{
    require(argc == 4 || argc == 5, "usage: mixed_traffic DEVICE PORT mixed|long-read [SERVER]");
    Plan plan =
        argv[3] == std::string("mixed") ? mixed_plan() : Plan{{0, IBV_WR_RDMA_READ, gap, 8 * MiB}};

    Side(argv[1], plan, meet(std::stoi(argv[2]), argv[4]), argc == 5).run();
}
