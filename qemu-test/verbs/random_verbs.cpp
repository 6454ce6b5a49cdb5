// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Calls verbs at random from several threads, and scribbles on the rings that it shares with the
// driver. Any call may fail. The kernel must stay silent, and unregistered memory untouched.
//
//     random_verbs DEVICE DEVICE SEED SECONDS
//
// The seed fixes each thread's choices, but not how the threads interleave.
#include "qp.hpp"

#include <rdma/ib_user_verbs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <random>
#include <thread>
#include <utility>

namespace {

thread_local std::mt19937_64 dice;
thread_local std::vector<Bytes> new_rings;

} // namespace

// The provider keeps its rings to itself, but has to map them through here.
extern "C" void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    long start = syscall(SYS_mmap, address, size, protection, flags, fd, offset);

    if (fd >= 0 && start != -1)
        new_rings.emplace_back(reinterpret_cast<uint8_t *>(start), size);
    return reinterpret_cast<void *>(start);
}

namespace {

constexpr size_t arena_size = 256 * KiB, guard_size = 64 * KiB;
constexpr size_t ring_geometry = 0, ring_producer = 128, ring_consumer = 256, ring_slots = 384;
constexpr size_t ring_header[] = {ring_geometry, ring_producer, ring_consumer};

std::atomic<uint64_t> successes, failures, scribbles;

uint32_t below(size_t limit)
{
    return dice() % limit;
}

bool one_in(size_t odds)
{
    return !below(odds);
}

template <typename Range>
auto &any_of(Range &range)
{
    return range[below(std::size(range))];
}

// Give the driver occasion to look at an object's rings, without the provider looking too.
void provoke(void *)
{
    std::this_thread::sleep_for(1ms);
}

void provoke(ibv_qp *qp)
{
    ib_uverbs_post_send_resp response;
    ib_uverbs_post_send doorbell{.response = uintptr_t(&response),
                                 .qp_handle = qp->handle,
                                 .wqe_size = sizeof(ib_uverbs_send_wr)};

    failures += command(qp->context, IB_USER_VERBS_CMD_POST_SEND, &doorbell, sizeof(doorbell),
                        sizeof(response)) != 0;
}

// The lock keeps the provider from using freed memory. The driver gets no such protection:
// every other object is being changed meanwhile.
template <typename T>
struct Slot {
    std::mutex lock;
    T *object = nullptr;
    std::vector<Bytes> rings;

    void replace(int (*destroy)(T *), const std::function<T *()> &create)
    {
        if (object && destroy(object))
            return;
        object = create();
        rings = std::exchange(new_rings, {});
    }

    void adopt_resized_ring()
    {
        if (!new_rings.empty())
            rings = std::exchange(new_rings, {});
    }

    void scribble()
    {
        if (!object)
            return;
        Region ring{nullptr, any_of(rings)};
        uint64_t value = one_in(2) ? dice() : below(64);

        ++scribbles;
        if (one_in(4)) {
            // The provider would crash on a wild size or index, so it gets the true one back.
            uint64_t &field = ring.word(any_of(ring_header));
            uint64_t sane = std::exchange(field, value);

            provoke(object);
            field = sane;
        } else if (one_in(3)) {
            uint32_t mask = ring.word(ring_geometry) >> 32;

            ring.word(one_in(2) ? ring_producer : ring_consumer) = value & mask;
        } else {
            for (int i = 0; i < 8; ++i)
                ring.word(ring_slots + 8 * below((ring.bytes.size() - ring_slots) / 8)) = value;
        }
    }
};

// Act on one of the slots, unless another thread has it.
template <typename Slots, typename Action>
void with_any(Slots &slots, Action action)
{
    auto &slot = any_of(slots);

    if (std::unique_lock held{slot.lock, std::try_to_lock})
        action(slot);
}

struct Side {
    explicit Side(const char *device) : node(device) { randomize(guarded); }

    void shuffle_memory()
    {
        with_any(regions, [&](Slot<ibv_mr> &slot) {
            size_t start = below(arena_size), length = 1 + below(arena_size - start);
            unsigned access = one_in(4) ? below(32) : all_access;

            if (slot.object && one_in(2))
                reregister(slot.object,
                           IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_ACCESS, nullptr,
                           arena.at(start, length), access);
            else
                slot.replace(ibv_dereg_mr, [&] {
                    return ibv_reg_mr(node.pd, &arena.bytes[start], length, access);
                });
            if (slot.object)
                any_of(keys) = slot.object->rkey;
        });
    }

    void shuffle_cq()
    {
        with_any(cqs, [&](Slot<ibv_cq> &slot) {
            int size = 1 + int(below(500));

            if (!slot.object || one_in(4)) {
                slot.replace(ibv_destroy_cq, [&] {
                    return ibv_create_cq(node.context, size, nullptr, nullptr, 0);
                });
            } else if (one_in(4)) {
                slot.scribble();
            } else {
                ibv_resize_cq(slot.object, size);
                slot.adopt_resized_ring();
                ibv_req_notify_cq(slot.object, one_in(2));
            }
        });
    }

    void shuffle_srq()
    {
        with_any(srqs, [&](Slot<ibv_srq> &slot) {
            ibv_srq_init_attr init{.attr = {1 + below(100), 4, below(8)}};

            if (!slot.object || one_in(4)) {
                slot.replace(ibv_destroy_srq, [&] { return ibv_create_srq(node.pd, &init); });
            } else if (one_in(2)) {
                slot.scribble();
            } else {
                ibv_modify_srq(slot.object, &init.attr, one_in(2) ? IBV_SRQ_MAX_WR : IBV_SRQ_LIMIT);
                slot.adopt_resized_ring();
            }
        });
    }

    void poll()
    {
        with_any(cqs, [&](Slot<ibv_cq> &slot) {
            std::array<ibv_wc, 64> done;
            int count = slot.object ? ibv_poll_cq(slot.object, done.size(), done.data()) : 0;

            for (int i = 0; i < count; ++i)
                ++(done[i].status == IBV_WC_SUCCESS && done[i].wr_id == marker ? successes
                                                                               : failures);
        });
    }

    ibv_qp *create_qp(ibv_qp_type type)
    {
        ibv_qp *qp = nullptr;

        with_any(cqs, [&](Slot<ibv_cq> &cq) {
            with_any(srqs, [&](Slot<ibv_srq> &srq) {
                ibv_qp_init_attr init{.send_cq = cq.object,
                                      .recv_cq = cq.object,
                                      .srq = one_in(3) ? srq.object : nullptr,
                                      .cap = {1 + below(30), 1 + below(30), 4, 4, 64},
                                      .qp_type = type};

                qp = cq.object ? ibv_create_qp(node.pd, &init) : nullptr;
            });
        });
        return qp;
    }

    // Mostly sound, since a QP does little once it has failed.
    ibv_sge piece(size_t longest)
    {
        ibv_sge sge = arena.sge(below(arena_size - longest) & ~7u, below(longest));

        if (one_in(30))
            sge.lkey = any_of(keys);
        if (one_in(100))
            sge.addr += one_in(2) ? arena_size - longest : dice();
        return sge;
    }

    static constexpr uint64_t marker = 0x5eed;
    Node node;
    Bytes guarded = node.map(arena_size + 2 * guard_size);
    Region arena = node.region(guarded.subspan(guard_size, arena_size));
    std::array<std::atomic<uint32_t>, 8> keys{}; // of regions and windows, live or not
    std::array<Slot<ibv_mr>, 4> regions;
    std::array<Slot<ibv_mw>, 2> windows;
    std::array<Slot<ibv_ah>, 2> handles;
    std::array<Slot<ibv_cq>, 4> cqs;
    std::array<Slot<ibv_srq>, 3> srqs;
    std::array<Slot<ibv_qp>, 6> qps; // each is connected, at times, to the other side's
    std::array<std::atomic<uint32_t>, 6> qpns{};
};

// One step on one side.
class Move {
public:
    Move(Side &own, Side &peer) : own_(own), peer_(peer) {}

    void make()
    {
        uint32_t choice = below(100);

        if (choice < 3)
            own_.shuffle_memory();
        else if (choice < 6)
            own_.shuffle_cq();
        else if (choice < 8)
            own_.shuffle_srq();
        else if (choice < 10)
            with_any(own_.handles, [&](Slot<ibv_ah> &slot) { shuffle_handle(slot); });
        else if (choice < 25)
            own_.poll();
        else
            with_any(own_.qps, [&](Slot<ibv_qp> &slot) { drive(slot, choice); });
    }

private:
    void shuffle_handle(Slot<ibv_ah> &slot)
    {
        ibv_ah_attr path = own_.node.path_to(peer_.node.gid(Family::ipv4).gid);

        slot.replace(ibv_destroy_ah, [&] { return ibv_create_ah(own_.node.pd, &path); });
    }

    void drive(Slot<ibv_qp> &slot, uint32_t choice)
    {
        size_t index = &slot - own_.qps.data();

        if (!slot.object || choice < 31)
            reconnect(slot, index);
        else if (choice < 33)
            try_move(slot.object, ibv_qp_state(below(IBV_QPS_ERR + 1)));
        else if (choice < 37)
            slot.scribble();
        else if (choice < 40 && slot.object->qp_type != IBV_QPT_UD)
            with_any(own_.windows, [&](Slot<ibv_mw> &window) { bind(slot.object, window); });
        else if (choice < 65)
            post_receive(slot.object);
        else
            post_send(slot.object, peer_.qpns[index]);
    }

    void reconnect(Slot<ibv_qp> &slot, size_t index)
    {
        constexpr ibv_qp_type types[] = {IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_RC,
                                         IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_RC};
        Slot<ibv_qp> &other = peer_.qps[index];
        std::unique_lock held{other.lock, std::try_to_lock};
        Connection how{
            .psn = 0xffffc0, .timeout = 10, .retries = 2, .rnr_timer = 1, .rnr_retries = 2};

        if (!slot.object || one_in(2))
            slot.replace(ibv_destroy_qp, [&] { return own_.create_qp(types[index]); });
        if (!slot.object || !held || !other.object)
            return;
        own_.qpns[index] = slot.object->qp_num;
        try {
            move(slot.object, IBV_QPS_RESET);
            move(other.object, IBV_QPS_RESET);
            connect(slot.object, own_.node, peer_.node, other.object->qp_num, how);
            connect(other.object, peer_.node, own_.node, slot.object->qp_num, how);
        } catch (const std::system_error &) {
            ++failures;
        }
    }

    void bind(ibv_qp *qp, Slot<ibv_mw> &window)
    {
        ibv_send_wr request{.opcode = IBV_WR_BIND_MW}, *bad;
        ibv_sge range = own_.piece(64 * KiB);

        if (!window.object || one_in(2))
            window.replace(ibv_dealloc_mw,
                           [&] { return ibv_alloc_mw(own_.node.pd, IBV_MW_TYPE_2); });
        if (!window.object)
            return;
        request.bind_mw = {window.object,
                           ibv_inc_rkey(window.object->rkey),
                           {own_.arena.mr, range.addr, range.length, remote_access}};
        any_of(own_.keys) = request.bind_mw.rkey;
        ibv_post_send(qp, &request, &bad);
    }

    void post_receive(ibv_qp *qp)
    {
        auto post = [&] {
            try_receive(qp, {own_.piece(KiB), own_.arena.sge(0, 64 * KiB)}, Side::marker);
        };

        if (!qp->srq)
            return post();
        with_any(own_.srqs, [&](Slot<ibv_srq> &slot) {
            if (slot.object == qp->srq)
                post();
        });
    }

    void post_send(ibv_qp *qp, uint32_t qpn)
    {
        constexpr ibv_wr_opcode opcodes[] = {IBV_WR_SEND,       IBV_WR_SEND_WITH_IMM,
                                             IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
                                             IBV_WR_RDMA_READ,  IBV_WR_ATOMIC_FETCH_AND_ADD};
        size_t offered = qp->qp_type == IBV_QPT_UD ? 2 : qp->qp_type == IBV_QPT_UC ? 4 : 6;
        size_t longest = qp->qp_type == IBV_QPT_UD ? 600 : 20000;
        ibv_sge remote = peer_.piece(2 * longest);
        Work work{.opcode =
                      one_in(30) ? ibv_wr_opcode(below(IBV_WR_BIND_MW)) : opcodes[below(offered)],
                  .sges = {own_.piece(longest), own_.piece(longest)},
                  .address = remote.addr,
                  .rkey = remote.lkey,
                  .flags = IBV_SEND_SIGNALED ^ below(IBV_SEND_INLINE),
                  .id = Side::marker,
                  .immediate = any_of(peer_.keys),
                  .qpn = qpn};

        if (one_in(30))
            work.opcode = IBV_WR_SEND_WITH_INV;
        if (work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
            work.sges = {{work.sges[0].addr, 8, work.sges[0].lkey}};
        with_any(own_.handles, [&](Slot<ibv_ah> &handle) {
            work.ah = handle.object;
            if (work.ah)
                try_post(qp, work);
        });
    }

    Side &own_, &peer_;
};

std::vector<uint8_t> guards(const Side &side)
{
    std::vector<uint8_t> bytes(side.guarded.begin(), side.guarded.end());

    bytes.erase(bytes.begin() + guard_size, bytes.end() - guard_size);
    return bytes;
}

} // namespace

void program(int argc, char **argv)
{
    if (argc != 5)
        throw std::runtime_error("usage: random_verbs DEVICE DEVICE SEED SECONDS");
    Side near(argv[1]), far(argv[2]);
    auto before = std::pair(guards(near), guards(far));
    auto deadline = Clock::now() + std::chrono::seconds(std::stoi(argv[4]));
    std::vector<std::jthread> threads;

    for (uint64_t thread = 0; thread < 4; ++thread)
        threads.emplace_back([&, seed = std::stoull(argv[3]) * 4 + thread] {
            for (dice.seed(seed); Clock::now() < deadline;)
                (one_in(2) ? Move(near, far) : Move(far, near)).make();
        });
    threads.clear();
    if (before != std::pair(guards(near), guards(far)))
        throw std::runtime_error("memory outside every region has changed");
    std::printf("%lu succeeded, %lu failed, %lu scribbles\n", successes.load(), failures.load(),
                scribbles.load());
    std::fflush(stdout);
    _exit(0); // leaves the kernel to take it all apart, requests in flight included
}
