// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What programs that use on-demand paging need besides verbs.
#pragma once

#include "node.hpp"

constexpr size_t page = 4 * KiB;
constexpr unsigned paged_access = all_access | IBV_ACCESS_ON_DEMAND;

// Like ibv_advise_mr(), which the rxe provider lacks before rdma-core 59; returns an errno.
int advise(ibv_pd *pd, ibv_advise_mr_advice advice, bool at_once, std::vector<ibv_sge> sges);

size_t resident_pages(Bytes bytes);

// Pages whose faults last until they are served. A child process inherits the descriptor.
class Userfault {
public:
    explicit Userfault(Bytes bytes);
    Userfault(const Userfault &) = delete;
    ~Userfault();

    bool is_asked(Clock::duration within = patience) const { return readable(fd_, within); }
    // With zeros.
    void serve() const;

private:
    const Bytes bytes_;
    const int fd_;
};
