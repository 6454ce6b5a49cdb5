// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// UC or UD messages of mixed kinds and sizes, from a sender that keeps changing its CPU.
//
//     unreliable_traffic DEVICE DEVICE uc|ud
//
// Nothing is resent, so they all arrive only if no packet is lost or overtaken.
#include "qp.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <random>
#include <thread>

namespace {

constexpr size_t rounds = 10, burst = 20;
constexpr size_t mtu = 1024, longest = 256 * KiB;
constexpr auto stall = 20s;

void move_to_cpu(size_t turn)
{
    cpu_set_t one{};

    CPU_SET(turn % std::thread::hardware_concurrency(), &one);
    check(sched_setaffinity(0, sizeof(one), &one) ? errno : 0, "change CPU");
}

class Flow {
public:
    Flow(const char *from, const char *to, ibv_qp_type type)
        : near_(from), far_(to), datagrams_(type == IBV_QPT_UD),
          sender_(near_.new_qp({.type = type})), receiver_(far_.new_qp({.type = type}))
    {
        connect(sender_, near_, far_, receiver_->qp_num, {});
        connect(receiver_, far_, near_, sender_->qp_num, {});
        randomize(source_.bytes);
    }

    void run_burst()
    {
        std::array<Work, burst> messages;

        std::ranges::fill(sink_.bytes, 0);
        for (size_t slot = 0; slot < burst; ++slot) {
            messages[slot] = message(slot);
            receive(receiver_, {sink_.sge(slot * slot_size, slot_size)}, slot);
        }
        for (const Work &work : messages) {
            move_to_cpu(work.id);
            post(sender_, work);
        }
        for (const Work &work : messages)
            await_arrival(work);
        for (size_t left = burst; left; --left)
            completion(near_.cq);
    }

private:
    static constexpr size_t slot_size = grh_size + longest;

    // Each of its own bytes. Immediate data makes a last packet differ from those before it.
    Work message(size_t slot)
    {
        constexpr std::array opcodes{IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM};
        constexpr std::array sizes{size_t{64}, mtu, mtu, 4 * mtu, 4 * mtu + 1, 50000ul, longest};
        size_t length = sizes[random_() % (datagrams_ ? 3 : sizes.size())];

        return {.opcode = opcodes[random_() % (datagrams_ ? 2 : opcodes.size())],
                .sges = {source_.sge(slot, length)},
                .address = sink_.address(slot * slot_size),
                .rkey = sink_.mr->rkey,
                .id = slot,
                .ah = ah_,
                .qpn = receiver_->qp_num};
    }

    void await_arrival(const Work &work)
    {
        size_t length = work.sges[0].length, header = datagrams_ ? grh_size : 0;
        std::optional<ibv_wc> done = poll(far_.cq, stall);

        if (!done || done->status != IBV_WC_SUCCESS || done->byte_len != header + length ||
            !std::ranges::equal(sink_.at(work.id * slot_size + header, length),
                                source_.at(work.id, length)))
            throw std::runtime_error("message " + std::to_string(arrived_) + ", of " +
                                     std::to_string(length) + " bytes, was lost or overtaken");
        ++arrived_;
    }

    Node near_, far_;
    bool datagrams_;
    ibv_qp *sender_, *receiver_;
    ibv_ah *ah_ = near_.new_ah(far_.gid(Family::ipv4).gid);
    Region source_ = near_.region(near_.map(burst + longest));
    Region sink_ = far_.region(far_.map(burst * slot_size));
    std::mt19937 random_;
    size_t arrived_ = 0;
};

} // namespace

void program(int argc, char **argv)
{
    std::string service = argc == 4 ? argv[3] : "";

    if (service != "uc" && service != "ud")
        throw std::runtime_error("usage: unreliable_traffic DEVICE DEVICE uc|ud");

    Flow flow(argv[1], argv[2], service == "uc" ? IBV_QPT_UC : IBV_QPT_UD);

    for (size_t round = 0; round < rounds; ++round)
        flow.run_burst();
    std::printf("%zu messages arrived\n", rounds * burst);
}
