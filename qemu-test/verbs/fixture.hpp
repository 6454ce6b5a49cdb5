// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Two nodes, which may be one device or two, and the means to connect and drive their QPs.
#pragma once

#include <gtest/gtest.h>

#include "node.hpp"

struct Work {
    ibv_wr_opcode opcode = IBV_WR_SEND;
    std::vector<ibv_sge> sges;
    uint64_t address = 0;
    uint32_t rkey = 0;
    unsigned flags = IBV_SEND_SIGNALED;
    uint64_t id = 0;
    uint32_t immediate = 0; // or the key to invalidate
    uint64_t compare_add = 0;
    uint64_t swap = 0;
    ibv_ah *ah = nullptr;
    uint32_t qpn = 0;
    uint32_t remote_qkey = qkey;
};

struct Connection {
    Family family = Family::ipv4;
    ibv_mtu mtu = IBV_MTU_1024;
    uint32_t psn = 0x123456;
    unsigned access = remote_access;
    uint8_t timeout = 16; // 268 ms
    uint8_t retries = 7;
    uint8_t rnr_timer = 12; // 0.64 ms
    uint8_t rnr_retries = 7;
    uint8_t reads = 8;
    ibv_qp_state up_to = IBV_QPS_RTS;
};

struct Pair {
    ibv_qp *sender;
    ibv_qp *receiver;
};

int try_post(ibv_qp *qp, Work work);
void post(ibv_qp *qp, const Work &work);
int try_receive(ibv_qp *qp, std::vector<ibv_sge> sges, uint64_t id = 0);
void receive(ibv_qp *qp, const std::vector<ibv_sge> &sges, uint64_t id = 0);

int try_move(ibv_qp *qp, ibv_qp_state state);
void move(ibv_qp *qp, ibv_qp_state state);
ibv_qp_attr query(ibv_qp *qp);

// Take a QP from RESET towards RTS, with a path to a QP of another node unless it is UD.
void connect(ibv_qp *qp, const Node &from, const Node &to, uint32_t qpn, const Connection &how);

// The next completion, which must come and have this status.
ibv_wc completion(ibv_cq *cq, ibv_wc_status status = IBV_WC_SUCCESS);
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
