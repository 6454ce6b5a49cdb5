// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Holds a connection between two devices, and tells what becomes of the first.
//
//     device_holder DEVICE DEVICE busy|idle|stuck
//
// When it is stuck, a READ and a prefetch wait for a page fault that another process never serves.
// It prints "holding", then each event and failure, and "all completed" once none of its
// requests is outstanding. It never lets go of the devices: it has to be killed.
#include "paging.hpp"
#include "qp.hpp"

#include <spawn.h>
#include <unistd.h>

#include <cstdio>
#include <thread>
#include <utility>

namespace {

constexpr int receives = 16, window = 16;

class Holder {
public:
    Holder(const char *first, const char *second) : near_(first), far_(second)
    {
        ibv_qp *peer = far_.new_qp();

        connect(qp_, near_, far_, peer->qp_num, {.timeout = 14});
        connect(peer, far_, near_, qp_->qp_num, {});
        for (; outstanding_ < receives; ++outstanding_)
            receive(qp_, {near_.memory.sge(0, 100)});
    }

    void get_stuck()
    {
        const Region sink = near_.region(near_.map(page), paged_access);
        const char *const sleeper[] = {"sleep", "600", nullptr};
        pid_t pid;

        fault_.emplace(sink.bytes);
        check(
            posix_spawnp(&pid, sleeper[0], nullptr, nullptr, const_cast<char **>(sleeper), environ),
            "sleep");
        std::thread([this, sink] {
            advise(near_.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, true, {sink.sge(0, page)});
        }).detach();
        if (!fault_->is_asked())
            throw std::runtime_error("the prefetch has not faulted");
        post(qp_,
             {IBV_WR_RDMA_READ, {sink.sge(0, page)}, far_.memory.address(), far_.memory.mr->rkey});
        ++outstanding_;
    }

    [[noreturn]] void hold(bool busy)
    {
        for (bool announced = false;; std::this_thread::sleep_for(1ms)) {
            if (busy)
                fill_window();
            take_completions();
            take_event();
            if (!announced && (!busy || succeeded_ > window))
                announced = std::puts("holding") >= 0;
        }
    }

private:
    void fill_window()
    {
        while (!failed_ && outstanding_ < receives + window) {
            ibv_wr_opcode opcode = posted_++ % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;

            failed_ = try_post(qp_, {opcode,
                                     {near_.memory.sge(0, 20000)},
                                     far_.memory.address(),
                                     far_.memory.mr->rkey});
            outstanding_ += !failed_;
        }
    }

    void take_completions()
    {
        for (ibv_wc done; ibv_poll_cq(near_.cq, 1, &done) == 1;) {
            if (done.status == IBV_WC_SUCCESS)
                ++succeeded_;
            else if (!std::exchange(failed_, true))
                std::printf("failure: %s\n", ibv_wc_status_str(done.status));
            if (--outstanding_ == 0)
                std::puts("all completed");
        }
    }

    void take_event()
    {
        ibv_async_event event;

        if (readable(near_.context->async_fd, 0s) && !ibv_get_async_event(near_.context, &event)) {
            std::printf("event: %s\n", ibv_event_type_str(event.event_type));
            ibv_ack_async_event(&event);
        }
    }

    Node near_, far_;
    ibv_qp *qp_ = near_.new_qp();
    std::optional<Userfault> fault_;
    int outstanding_ = 0;
    uint64_t posted_ = 0, succeeded_ = 0;
    bool failed_ = false;
};

} // namespace

void program(int argc, char **argv)
{
    if (argc != 4)
        throw std::runtime_error("usage: device_holder DEVICE DEVICE busy|idle|stuck");
    setlinebuf(stdout);
    Holder holder(argv[1], argv[2]);
    if (argv[3] == std::string("stuck"))
        holder.get_stuck();
    holder.hold(argv[3] == std::string("busy"));
}
