// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Measures how cost grows, between two devices. Each form prints its figures on one line.
//
//     scale DEVICE DEVICE busy QPS SECONDS [DEPTH]
//         MB/s of 64 KiB WRITEs: in all; of the slowest QP. It says "warm" on stderr first.
//     scale DEVICE DEVICE idle QPS
//         seconds to make the first tenth and the last tenth; KiB for each QP
//     scale DEVICE DEVICE regions MIB MIB
//         the second's time to register, and its rate of random READs, as multiples of the first's
#include "qp.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <random>

namespace {

constexpr uint32_t usual_depth = 16;

double seconds_since(Clock::time_point start)
{
    return std::chrono::duration<double>(Clock::now() - start).count();
}

// Per-CPU lists hold free pages too, and on a newer kernel thousands.
double free_kib()
{
    std::ifstream zones("/proc/zoneinfo");
    double pages = 0;
    for (std::string word, previous; zones >> word; previous = word) {
        double count = 0;
        if (word == "count:" || (previous == "pages" && word == "free"))
            zones >> count;
        pages += count;
    }
    return pages * 4;
}

double median_of(size_t count, const std::function<double()> &measure)
{
    std::vector<double> samples(count);
    std::ranges::generate(samples, measure);
    std::ranges::sort(samples);
    return samples[count / 2];
}

class Scale {
public:
    Scale(const char *first, const char *second) : near_(first), far_(second) {}

    void busy(size_t count, double seconds, uint32_t depth)
    {
        constexpr size_t bytes = 64 * KiB;
        ibv_cq *cq = near_.new_cq(int(count * depth));
        std::vector<ibv_qp *> qps(count);
        std::ranges::generate(qps, [&] { return connection(cq, depth); });
        auto write = [&](uint64_t qp) {
            post(qps[qp], {IBV_WR_RDMA_WRITE,
                           {near_.memory.sge(0, bytes)},
                           far_.memory.address(),
                           far_.memory.mr->rkey,
                           IBV_SEND_SIGNALED,
                           qp});
        };
        std::vector<double> megabytes(count);
        auto run = [&](double duration) {
            std::ranges::fill(megabytes, 0);
            for (const auto start = Clock::now(); seconds_since(start) < duration;) {
                const uint64_t qp = spin_for_completion(cq).wr_id;
                megabytes[qp] += bytes / 1e6;
                write(qp);
            }
        };

        for (size_t i = 0; i < count * depth; i++)
            write(i % count);
        // The completions that gathered meanwhile were earned before the clock started.
        for (size_t i = 0; i < count * depth; i++) {
            ibv_wc done;
            if (ibv_poll_cq(cq, 1, &done) == 0)
                break;
            write(done.wr_id);
        }
        run(1);
        std::fputs("warm\n", stderr);
        run(seconds);
        std::printf("%f %f\n", std::reduce(megabytes.begin(), megabytes.end()) / seconds,
                    std::ranges::min(megabytes) / seconds);
    }

    void idle(size_t count)
    {
        const double free_before = free_kib();
        std::vector<double> tenths(10);
        for (double &seconds : tenths) {
            const auto start = Clock::now();
            for (size_t made = 0; made < count / tenths.size(); made += 2)
                connection(near_.cq);
            seconds = seconds_since(start);
        }
        std::printf("%f %f %f\n", tenths.front(), tenths.back(),
                    (free_before - free_kib()) / double(count));
    }

    // The two take short turns, since the speed of an emulator drifts from second to second.
    void regions(size_t small_bytes, size_t large_bytes)
    {
        const Region small = far_.region(far_.map(small_bytes, MAP_POPULATE));
        const Region large = far_.region(far_.map(large_bytes, MAP_POPULATE));
        ibv_qp *qp = connection(near_.cq);
        const double registering = median_of(15, [&] {
            return seconds_to_register(large.bytes) / seconds_to_register(small.bytes);
        });
        const double reading =
            median_of(51, [&] { return seconds_to_read(qp, small) / seconds_to_read(qp, large); });
        std::printf("%f %f\n", registering, reading);
    }

private:
    double seconds_to_register(Bytes memory)
    {
        const auto start = Clock::now();
        ibv_mr *mr = far_.region(memory).mr;
        const double taken = seconds_since(start);
        check(far_.destroy(mr), "deregister");
        return taken;
    }

    double seconds_to_read(ibv_qp *qp, const Region &source)
    {
        const auto start = Clock::now();
        for (int reads = 0; reads < 500; reads++) {
            post(qp, {IBV_WR_RDMA_READ,
                      {near_.memory.sge(0, 64)},
                      source.address(random_() % (source.bytes.size() - 64)),
                      source.mr->rkey});
            spin_for_completion(near_.cq);
        }
        return seconds_since(start);
    }

    ibv_qp *connection(ibv_cq *cq, uint32_t depth = usual_depth)
    {
        ibv_qp *qp = near_.new_qp({.cq = cq, .depth = depth, .sges = 1});
        ibv_qp *peer = far_.new_qp({.depth = depth, .sges = 1});
        connect(qp, outward_, peer->qp_num, {});
        connect(peer, homeward_, qp->qp_num, {});
        return qp;
    }

    // As perftest does.
    static ibv_wc spin_for_completion(ibv_cq *cq)
    {
        ibv_wc done;
        while (ibv_poll_cq(cq, 1, &done) == 0) {
        }
        if (done.status != IBV_WC_SUCCESS)
            throw std::runtime_error(ibv_wc_status_str(done.status));
        return done;
    }

    std::minstd_rand random_;
    Node near_, far_;
    const ibv_ah_attr outward_ = near_.path_to(far_.gid(Family::ipv4).gid);
    const ibv_ah_attr homeward_ = far_.path_to(near_.gid(Family::ipv4).gid);
};

} // namespace

void program(int argc, char **argv)
{
    const std::vector<std::string> words(argv, argv + argc);
    Scale scale(words.at(1).c_str(), words.at(2).c_str());
    const size_t amount = std::stoul(words.at(4));
    if (words[3] == "busy")
        scale.busy(amount, std::stod(words.at(5)), argc > 6 ? std::stoul(words[6]) : usual_depth);
    else if (words[3] == "idle")
        scale.idle(amount);
    else if (words[3] == "regions")
        scale.regions(amount * MiB, std::stoul(words.at(5)) * MiB);
    else
        throw std::runtime_error("no such measurement: " + words[3]);
}
