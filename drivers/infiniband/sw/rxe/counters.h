/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The port's counters, as `rdma statistic` names them. docs/drops.md says what each means. */
#ifndef RXE_COUNTERS_H
#define RXE_COUNTERS_H

#include <kxx/types.h>

#define RXE_COUNTERS(X)						\
	X(SENT_PKTS, sent_pkts)					\
	X(RCVD_PKTS, rcvd_pkts)					\
	X(DUPLICATE_REQUEST, duplicate_request)			\
	X(OUT_OF_SEQ_REQUEST, out_of_seq_request)		\
	X(RCVD_RNR_ERR, rcvd_rnr_err)				\
	X(SEND_RNR_ERR, send_rnr_err)				\
	X(RCVD_SEQ_ERR, rcvd_seq_err)				\
	X(ACK_DEFERRED, ack_deferred)				\
	X(RETRY_EXCEEDED_ERR, retry_exceeded_err)		\
	X(RETRY_RNR_EXCEEDED_ERR, retry_rnr_exceeded_err)	\
	X(COMPLETER_RETRY_ERR, completer_retry_err)		\
	X(SEND_ERR, send_err)					\
	X(LINK_DOWNED, link_downed)				\
	X(RDMA_SENDS, rdma_sends)				\
	X(RDMA_RECVS, rdma_recvs)				\
	X(SENT_BYTES, sent_bytes)				\
	X(RCVD_BYTES, rcvd_bytes)				\
	X(SENT_BATCHES, sent_batches)				\
	X(RCVD_BATCHES, rcvd_batches)				\
	X(RESENT_PKTS, resent_pkts)				\
	X(SENT_PROBES, sent_probes)				\
	X(SEND_PAUSES, send_pauses)				\
	X(SAME_DEVICE_BYTES, same_device_bytes)			\
	X(SAME_DEVICE_PKTS, same_device_pkts)			\
	X(NP_ECN_MARKED_ROCE_PACKETS, np_ecn_marked_roce_packets)	\
	X(NP_CNP_SENT, np_cnp_sent)				\
	X(RP_CNP_HANDLED, rp_cnp_handled)			\
	X(PAGE_FAULTS, page_faults)				\
	X(PAGE_INVALIDATIONS, page_invalidations)		\
	X(PAGE_PREFETCH, page_prefetch)				\
	X(DROP_BAD_ICRC, drop_bad_icrc)				\
	X(DROP_BAD_LENGTH, drop_bad_length)			\
	X(DROP_BAD_HEADER, drop_bad_header)			\
	X(DROP_BAD_OPCODE, drop_bad_opcode)			\
	X(DROP_BAD_PKEY, drop_bad_pkey)				\
	X(DROP_BAD_QKEY, drop_bad_qkey)				\
	X(DROP_BAD_ADDRESS, drop_bad_address)			\
	X(DROP_BAD_STATE, drop_bad_state)			\
	X(DROP_BAD_PSN, drop_bad_psn)				\
	X(DROP_BAD_ACCESS, drop_bad_access)			\
	X(DROP_NO_QP, drop_no_qp)				\
	X(DROP_NO_GROUP, drop_no_group)				\
	X(DROP_NO_RECEIVE, drop_no_receive)			\
	X(DROP_NO_MEMORY, drop_no_memory)			\
	X(DROP_NO_PAGE, drop_no_page)				\
	X(DROP_BACKLOG, drop_backlog)				\
	X(DROP_CNP, drop_cnp)					\
	X(DROP_OVERSIZE_SEND, drop_oversize_send)		\
	X(DROP_INJECTED, drop_injected)

enum rxe_counter {
#define RXE_COUNTER_ENUM(constant, name) RXE_##constant,
	RXE_COUNTERS(RXE_COUNTER_ENUM)
#undef RXE_COUNTER_ENUM
	RXE_COUNTER_COUNT
};

struct rxe_counts {
	u64 of[RXE_COUNTER_COUNT];
};

#endif
