// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Two nodes, which may be one device or two.
#pragma once

#include <gtest/gtest.h>

#include "qp.hpp"

testing::AssertionResult quiet(ibv_cq *cq);
testing::AssertionResult same(std::span<const uint8_t> seen, std::span<const uint8_t> expected);
std::vector<uint8_t> snapshot(Bytes bytes);

// A row of a table of cases has a name, which is all that GoogleTest should print of it.
struct Row {
    const char *name;

    friend std::ostream &operator<<(std::ostream &out, const Row &row) { return out << row.name; }
};

constexpr auto by_name = [](const auto &info) { return std::string(info.param.name); };

class Verbs : public testing::Test {
public:
    static inline std::string near_device, far_device;

    Pair join(ibv_qp *sender, ibv_qp *receiver, const Connection &how = {});
    Pair pair(ibv_qp_type type = IBV_QPT_RC, const Connection &how = {});

    // From the start of near's memory to the start of far's.
    Work work(ibv_wr_opcode opcode, size_t length) const;
    Work datagram(const ibv_qp *to, size_t length, Family family = Family::ipv4);

    // Post a request and await its completion.
    ibv_wc execute(ibv_qp *qp, const Work &work, ibv_wc_status status = IBV_WC_SUCCESS);

    // Check that a SEND arrives intact.
    void exchange(Pair qps);

    Node near{near_device}, far{far_device};
};

template <typename Case>
struct VerbsTable : Verbs, testing::WithParamInterface<Case> {
};
