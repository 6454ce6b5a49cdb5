// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The names that a rule has for numbers.
#pragma once

#include <faults/rule.hpp>
#include <faults/text.hpp>

namespace rxe::faults {

struct Name {
    const char *name;
    u32 value;
};

inline const Name *find(Span<const Name> names, Text text)
{
    for (const Name &each : names)
        if (spells(text, each.name))
            return &each;
    return nullptr;
}

inline constexpr Name kSubjects[] = {
    {"packet", kPacket}, {"send", kSend},     {"receive", kReceive}, {"remote", kRemote},
    {"verb", kVerb},     {"device", kDevice}, {"port", kPort},       {"qp", kQp},
    {"cq", kCq},         {"srq", kSrq},       {"page", kPage},
};

inline constexpr Name kOperationNames[] = {
    {"send", kOpSend},       {"write", kOpWrite},
    {"read", kOpRead},       {"atomic", kOpAtomic},
    {"flush", kOpFlush},     {"atomic_write", kOpAtomicWrite},
    {"bind_mw", kOpBind},    {"local_inv", kOpInvalidate},
    {"reg_mr", kOpRegister}, {"read_response", kOpReadResponse},
    {"ack", kOpAck},         {"nak", kOpNak},
    {"cnp", kOpCnp},
};

inline constexpr Name kMadClasses[] = {
    {"sa", mad::kAdministration},
    {"perf", mad::kPerformance},
    {"cm", mad::kCommunication},
};

inline constexpr Name kMadMethods[] = {
    {"get", mad::kGet},
    {"set", mad::kSet},
    {"send", 0x03},
    {"trap", mad::kTrap},
    {"get_table", 0x12},
    {"delete", 0x15},
    {"get_resp", mad::kGetResponse},
    {"get_table_resp", 0x92},
    {"delete_resp", 0x95},
};

// A number means another attribute in each class.
inline constexpr Name kSmpAttributes[] = {
    {"node_info", 0x11},  {"switch_info", 0x12}, {"port_info", 0x15},
    {"pkey_table", 0x16}, {"sm_info", 0x20},
};
inline constexpr Name kSaAttributes[] = {{"path_record", 0x35}, {"mcmember_record", 0x38}};
inline constexpr Name kCmAttributes[] = {
    {"req", 0x10}, {"mra", 0x11},  {"rej", 0x12},  {"rep", 0x13},
    {"rtu", 0x14}, {"dreq", 0x15}, {"drep", 0x16},
};

inline constexpr Name kStatuses[] = {
    {"loc_len_err", RXE_WC_LOC_LEN_ERR},       {"loc_qp_op_err", RXE_WC_LOC_QP_OP_ERR},
    {"loc_prot_err", RXE_WC_LOC_PROT_ERR},     {"wr_flush_err", RXE_WC_WR_FLUSH_ERR},
    {"mw_bind_err", RXE_WC_MW_BIND_ERR},       {"bad_resp_err", RXE_WC_BAD_RESP_ERR},
    {"loc_access_err", RXE_WC_LOC_ACCESS_ERR}, {"rem_inv_req_err", RXE_WC_REM_INV_REQ_ERR},
    {"rem_access_err", RXE_WC_REM_ACCESS_ERR}, {"rem_op_err", RXE_WC_REM_OP_ERR},
    {"retry_exc_err", RXE_WC_RETRY_EXC_ERR},   {"rnr_retry_exc_err", RXE_WC_RNR_RETRY_EXC_ERR},
};

inline constexpr Name kVerbs[] = {
#define RXE_VERB_NAME(constant, name) {#name, RXE_VERB_##constant},
    RXE_VERBS(RXE_VERB_NAME)
#undef RXE_VERB_NAME
};

// Linux's numbers. Those past the last are the kernel's own, and must not reach a process.
inline constexpr u32 kLastErrno = 133;
inline constexpr Name kErrnos[] = {
    {"eperm", 1},       {"enoent", 2},         {"eintr", 4},         {"eio", 5},
    {"eagain", 11},     {"enomem", 12},        {"eacces", 13},       {"efault", 14},
    {"ebusy", 16},      {"enodev", 19},        {"einval", 22},       {"emfile", 24},
    {"enospc", 28},     {"eopnotsupp", 95},    {"enetunreach", 101}, {"enobufs", 105},
    {"etimedout", 110}, {"ehostunreach", 113},
};

} // namespace rxe::faults
