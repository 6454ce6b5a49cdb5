/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The numbers and layouts that rdma-core's rxe provider relies on, in a form
 * that needs no kernel header. linux/abi.c holds them to the kernel's own.
 */
#ifndef RXE_ABI_H
#define RXE_ABI_H

#include <kxx/types.h>

enum rxe_wr_opcode {
	RXE_WR_RDMA_WRITE = 0,
	RXE_WR_RDMA_WRITE_WITH_IMM = 1,
	RXE_WR_SEND = 2,
	RXE_WR_SEND_WITH_IMM = 3,
	RXE_WR_RDMA_READ = 4,
	RXE_WR_ATOMIC_CMP_AND_SWP = 5,
	RXE_WR_ATOMIC_FETCH_AND_ADD = 6,
	RXE_WR_LOCAL_INV = 7,
	RXE_WR_BIND_MW = 8,
	RXE_WR_SEND_WITH_INV = 9,
	RXE_WR_RDMA_READ_WITH_INV = 11,
	RXE_WR_FLUSH = 14,
	RXE_WR_ATOMIC_WRITE = 15,
	RXE_WR_REG_MR = 0x20,	/* kernel consumers only */
};

enum rxe_send_flags {
	RXE_SEND_FENCE = 1,
	RXE_SEND_SIGNALED = 2,
	RXE_SEND_SOLICITED = 4,
	RXE_SEND_INLINE = 8,
};

enum rxe_wc_status {
	RXE_WC_SUCCESS = 0,
	RXE_WC_LOC_LEN_ERR = 1,
	RXE_WC_LOC_QP_OP_ERR = 2,
	RXE_WC_LOC_PROT_ERR = 4,
	RXE_WC_WR_FLUSH_ERR = 5,
	RXE_WC_MW_BIND_ERR = 6,
	RXE_WC_BAD_RESP_ERR = 7,
	RXE_WC_LOC_ACCESS_ERR = 8,
	RXE_WC_REM_INV_REQ_ERR = 9,
	RXE_WC_REM_ACCESS_ERR = 10,
	RXE_WC_REM_OP_ERR = 11,
	RXE_WC_RETRY_EXC_ERR = 12,
	RXE_WC_RNR_RETRY_EXC_ERR = 13,
};

enum rxe_wc_opcode {
	RXE_WC_SEND = 0,
	RXE_WC_RDMA_WRITE = 1,
	RXE_WC_RDMA_READ = 2,
	RXE_WC_COMP_SWAP = 3,
	RXE_WC_FETCH_ADD = 4,
	RXE_WC_BIND_MW = 5,
	RXE_WC_LOCAL_INV = 6,
	RXE_WC_FLUSH = 8,
	RXE_WC_ATOMIC_WRITE = 9,
	RXE_WC_REG_MR = 0x20,	/* the kernel's number varies */
	RXE_WC_RECV = 0x80,
	RXE_WC_RECV_RDMA_WITH_IMM = 0x81,
};

enum rxe_wc_flags {
	RXE_WC_GRH = 1,
	RXE_WC_WITH_IMM = 2,
	RXE_WC_WITH_INV = 8,	/* libibverbs' number; the kernel's is 4 */
};

enum rxe_access {
	RXE_ACCESS_LOCAL_WRITE = 1 << 0,
	RXE_ACCESS_REMOTE_WRITE = 1 << 1,
	RXE_ACCESS_REMOTE_READ = 1 << 2,
	RXE_ACCESS_REMOTE_ATOMIC = 1 << 3,
	RXE_ACCESS_MW_BIND = 1 << 4,
	RXE_ACCESS_ZERO_BASED = 1 << 5,
	RXE_ACCESS_ON_DEMAND = 1 << 6,
	RXE_ACCESS_HUGETLB = 1 << 7,
	RXE_ACCESS_FLUSH_GLOBAL = 1 << 8,
	RXE_ACCESS_FLUSH_PERSISTENT = 1 << 9,
	RXE_ACCESS_OPTIONAL = 0x3ff << 20,	/* hints, free to be ignored */
};

enum rxe_qp_type {
	RXE_QPT_SMI = 0,
	RXE_QPT_GSI = 1,
	RXE_QPT_RC = 2,
	RXE_QPT_UC = 3,
	RXE_QPT_UD = 4,
};

enum rxe_qp_state {
	RXE_QPS_RESET,
	RXE_QPS_INIT,
	RXE_QPS_RTR,
	RXE_QPS_RTS,
	RXE_QPS_SQD,
	RXE_QPS_SQE,
	RXE_QPS_ERR,
};

enum rxe_qp_mask {
	RXE_QP_STATE = 1 << 0,
	RXE_QP_EN_SQD_ASYNC_NOTIFY = 1 << 2,
	RXE_QP_ACCESS_FLAGS = 1 << 3,
	RXE_QP_PKEY_INDEX = 1 << 4,
	RXE_QP_QKEY = 1 << 6,
	RXE_QP_AV = 1 << 7,
	RXE_QP_PATH_MTU = 1 << 8,
	RXE_QP_TIMEOUT = 1 << 9,
	RXE_QP_RETRY_CNT = 1 << 10,
	RXE_QP_RNR_RETRY = 1 << 11,
	RXE_QP_RQ_PSN = 1 << 12,
	RXE_QP_MAX_QP_RD_ATOMIC = 1 << 13,
	RXE_QP_ALT_PATH = 1 << 14,
	RXE_QP_MIN_RNR_TIMER = 1 << 15,
	RXE_QP_SQ_PSN = 1 << 16,
	RXE_QP_MAX_DEST_RD_ATOMIC = 1 << 17,
	RXE_QP_DEST_QPN = 1 << 20,
};

enum rxe_event {
	RXE_EVENT_CQ_ERR = 0,
	RXE_EVENT_QP_FATAL = 1,
	RXE_EVENT_QP_REQ_ERR = 2,
	RXE_EVENT_QP_ACCESS_ERR = 3,
	RXE_EVENT_COMM_EST = 4,
	RXE_EVENT_SQ_DRAINED = 5,
	RXE_EVENT_SRQ_ERR = 14,
	RXE_EVENT_SRQ_LIMIT_REACHED = 15,
	RXE_EVENT_QP_LAST_WQE_REACHED = 16,
};

/* The start of a ring. Its slots follow. */
struct rxe_abi_ring {
	u32 slot_log2;
	u32 index_mask;
	u32 gap0[30];
	u32 producer;
	u32 gap1[31];
	u32 consumer;
	u32 gap2[31];
};

struct rxe_abi_sge {
	u64 address;
	u32 length;
	u32 key;
};

struct rxe_abi_request {
	u64 wr_id;
	u32 reserved;
	u32 opcode;
	u32 flags;
	u32 immediate;	/* in network order; or a key to invalidate */
	union {
		struct {
			u64 address;
			u32 key;
		} rdma;
		struct {
			u64 address;
			u64 compare_add;
			u64 swap;
			u32 key;
		} atomic;
		struct {
			u64 address;
			u32 unused;	/* the list has the length */
			u32 key;
			u8 placement;
			u8 selectivity;
		} flush;
		struct {
			u32 qpn;
			u32 qkey;
			u16 pkey_index;
			u16 reserved;
			u32 ah_number;
		} ud;
		/* BIND_MW. REG_MR too, which leaves out @window. */
		struct {
			u64 address;
			u64 length;
			u32 region;
			u32 window;
			u32 new_key;
			u32 access;
		} bind;
	};
};

/* Ends a work request. Its SGEs or inline bytes follow. */
struct rxe_abi_list {
	u32 inline_length;	/* or that of a FLUSH */
	u32 unused0[2];
	u32 sge_count;
	u32 unused1[2];
};

struct rxe_abi_send {
	struct rxe_abi_request request;
	u8 unused[128];
	struct rxe_abi_list list;
};

struct rxe_abi_receive {
	u64 wr_id;
	u64 unused;
	struct rxe_abi_list list;
};

struct rxe_abi_completion {
	u64 wr_id;
	u32 status;
	u32 opcode;
	u32 vendor_error;
	u32 length;
	u32 immediate;	/* in network order; or the key invalidated */
	u32 qpn;
	u32 source_qpn;
	u32 flags;
	u16 pkey_index;
	u16 slid;
	u8 sl;		/* of a datagram on RoCE: an enum rxe_network */
	u8 path_bits;
	u8 port;
	u8 reserved;
};

/* As RoCE adapters report it, and UCX expects. */
enum rxe_network {
	RXE_NETWORK_IPV6 = 1,
	RXE_NETWORK_IPV4 = 2,
};

static_assert(sizeof(struct rxe_abi_ring) == 384);
static_assert(sizeof(struct rxe_abi_sge) == 16);
static_assert(sizeof(struct rxe_abi_send) == 208);
static_assert(sizeof(struct rxe_abi_receive) == 40);
static_assert(sizeof(struct rxe_abi_completion) == 48);

#endif
