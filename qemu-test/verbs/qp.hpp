// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Connecting QPs, posting to them and awaiting their completions.
#pragma once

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

// Take a QP from RESET towards RTS, with a path to its peer unless it is UD.
void connect(ibv_qp *qp, const ibv_ah_attr &path, uint32_t qpn, const Connection &how);
void connect(ibv_qp *qp, const Node &from, const Node &to, uint32_t qpn, const Connection &how);

// The next completion, which must come and have this status.
ibv_wc completion(ibv_cq *cq, ibv_wc_status status = IBV_WC_SUCCESS);
