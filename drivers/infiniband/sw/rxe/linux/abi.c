// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Holds abi.h and core.h to the kernel's definitions, so that C can pass values as they are. */
#include "rxe.h"

#define SAME(name) static_assert((int)RXE_##name == (int)IB_##name)
#define SAME_SIZE(ours, theirs) static_assert(sizeof(struct ours) == sizeof(struct theirs))
#define SAME_FIELD(ours, field, theirs, their_field)						\
	static_assert(offsetof(struct ours, field) == offsetof(struct theirs, their_field) &&	\
		      sizeof_field(struct ours, field) == sizeof_field(struct theirs, their_field))

SAME(WR_RDMA_WRITE);
SAME(WR_RDMA_WRITE_WITH_IMM);
SAME(WR_SEND);
SAME(WR_SEND_WITH_IMM);
SAME(WR_RDMA_READ);
SAME(WR_ATOMIC_CMP_AND_SWP);
SAME(WR_ATOMIC_FETCH_AND_ADD);
SAME(WR_LOCAL_INV);
SAME(WR_BIND_MW);
SAME(WR_SEND_WITH_INV);
SAME(WR_RDMA_READ_WITH_INV);
SAME(WR_REG_MR);

SAME(SEND_FENCE);
SAME(SEND_SIGNALED);
SAME(SEND_SOLICITED);
SAME(SEND_INLINE);

SAME(WC_SUCCESS);
SAME(WC_LOC_LEN_ERR);
SAME(WC_LOC_QP_OP_ERR);
SAME(WC_LOC_PROT_ERR);
SAME(WC_WR_FLUSH_ERR);
SAME(WC_MW_BIND_ERR);
SAME(WC_BAD_RESP_ERR);
SAME(WC_LOC_ACCESS_ERR);
SAME(WC_REM_INV_REQ_ERR);
SAME(WC_REM_ACCESS_ERR);
SAME(WC_REM_OP_ERR);
SAME(WC_RETRY_EXC_ERR);
SAME(WC_RNR_RETRY_EXC_ERR);

SAME(WC_SEND);
SAME(WC_RDMA_WRITE);
SAME(WC_RDMA_READ);
SAME(WC_COMP_SWAP);
SAME(WC_FETCH_ADD);
SAME(WC_BIND_MW);
SAME(WC_LOCAL_INV);
SAME(WC_RECV);
SAME(WC_RECV_RDMA_WITH_IMM);

SAME(WC_GRH);
SAME(WC_WITH_IMM);

SAME(ACCESS_LOCAL_WRITE);
SAME(ACCESS_REMOTE_WRITE);
SAME(ACCESS_REMOTE_READ);
SAME(ACCESS_REMOTE_ATOMIC);
SAME(ACCESS_MW_BIND);
SAME(ACCESS_ON_DEMAND);
SAME(ACCESS_HUGETLB);
SAME(ACCESS_OPTIONAL);
static_assert((int)RXE_ACCESS_ZERO_BASED == (int)IB_ZERO_BASED);

SAME(QPT_SMI);
SAME(QPT_GSI);
SAME(QPT_RC);
SAME(QPT_UC);
SAME(QPT_UD);

SAME(QPS_RESET);
SAME(QPS_INIT);
SAME(QPS_RTR);
SAME(QPS_RTS);
SAME(QPS_SQD);
SAME(QPS_SQE);
SAME(QPS_ERR);

SAME(QP_STATE);
SAME(QP_EN_SQD_ASYNC_NOTIFY);
SAME(QP_ACCESS_FLAGS);
SAME(QP_PKEY_INDEX);
SAME(QP_QKEY);
SAME(QP_AV);
SAME(QP_PATH_MTU);
SAME(QP_TIMEOUT);
SAME(QP_RETRY_CNT);
SAME(QP_RNR_RETRY);
SAME(QP_RQ_PSN);
SAME(QP_MAX_QP_RD_ATOMIC);
SAME(QP_ALT_PATH);
SAME(QP_MIN_RNR_TIMER);
SAME(QP_SQ_PSN);
SAME(QP_MAX_DEST_RD_ATOMIC);
SAME(QP_DEST_QPN);

SAME(EVENT_CQ_ERR);
SAME(EVENT_QP_FATAL);
SAME(EVENT_QP_REQ_ERR);
SAME(EVENT_QP_ACCESS_ERR);
SAME(EVENT_COMM_EST);
SAME(EVENT_SQ_DRAINED);
SAME(EVENT_SRQ_ERR);
SAME(EVENT_SRQ_LIMIT_REACHED);
SAME(EVENT_QP_LAST_WQE_REACHED);

SAME_SIZE(rxe_abi_ring, rxe_queue_buf);
SAME_FIELD(rxe_abi_ring, slot_log2, rxe_queue_buf, log2_elem_size);
SAME_FIELD(rxe_abi_ring, index_mask, rxe_queue_buf, index_mask);
SAME_FIELD(rxe_abi_ring, producer, rxe_queue_buf, producer_index);
SAME_FIELD(rxe_abi_ring, consumer, rxe_queue_buf, consumer_index);

SAME_SIZE(rxe_abi_sge, ib_sge);
SAME_SIZE(rxe_abi_sge, rxe_sge);
SAME_FIELD(rxe_abi_sge, address, ib_sge, addr);
SAME_FIELD(rxe_abi_sge, length, ib_sge, length);
SAME_FIELD(rxe_abi_sge, key, ib_sge, lkey);

SAME_FIELD(rxe_abi_request, wr_id, rxe_send_wr, wr_id);
SAME_FIELD(rxe_abi_request, opcode, rxe_send_wr, opcode);
SAME_FIELD(rxe_abi_request, flags, rxe_send_wr, send_flags);
SAME_FIELD(rxe_abi_request, immediate, rxe_send_wr, ex);
SAME_FIELD(rxe_abi_request, rdma.address, rxe_send_wr, wr.rdma.remote_addr);
SAME_FIELD(rxe_abi_request, rdma.key, rxe_send_wr, wr.rdma.rkey);
SAME_FIELD(rxe_abi_request, atomic.address, rxe_send_wr, wr.atomic.remote_addr);
SAME_FIELD(rxe_abi_request, atomic.compare_add, rxe_send_wr, wr.atomic.compare_add);
SAME_FIELD(rxe_abi_request, atomic.swap, rxe_send_wr, wr.atomic.swap);
SAME_FIELD(rxe_abi_request, atomic.key, rxe_send_wr, wr.atomic.rkey);
SAME_FIELD(rxe_abi_request, ud.qpn, rxe_send_wr, wr.ud.remote_qpn);
SAME_FIELD(rxe_abi_request, ud.qkey, rxe_send_wr, wr.ud.remote_qkey);
SAME_FIELD(rxe_abi_request, ud.ah_number, rxe_send_wr, wr.ud.ah_num);
SAME_FIELD(rxe_abi_request, bind.address, rxe_send_wr, wr.mw.addr);
SAME_FIELD(rxe_abi_request, bind.length, rxe_send_wr, wr.mw.length);
SAME_FIELD(rxe_abi_request, bind.region, rxe_send_wr, wr.mw.mr_lkey);
SAME_FIELD(rxe_abi_request, bind.window, rxe_send_wr, wr.mw.mw_rkey);
SAME_FIELD(rxe_abi_request, bind.new_key, rxe_send_wr, wr.mw.rkey);
SAME_FIELD(rxe_abi_request, bind.access, rxe_send_wr, wr.mw.access);

SAME_SIZE(rxe_abi_send, rxe_send_wqe);
SAME_FIELD(rxe_abi_send, list.inline_length, rxe_send_wqe, dma.length);
SAME_FIELD(rxe_abi_send, list.sge_count, rxe_send_wqe, dma.num_sge);
SAME_SIZE(rxe_abi_receive, rxe_recv_wqe);
SAME_FIELD(rxe_abi_receive, list.sge_count, rxe_recv_wqe, dma.num_sge);

SAME_SIZE(rxe_abi_completion, ib_uverbs_wc);
SAME_FIELD(rxe_abi_completion, status, ib_uverbs_wc, status);
SAME_FIELD(rxe_abi_completion, opcode, ib_uverbs_wc, opcode);
SAME_FIELD(rxe_abi_completion, length, ib_uverbs_wc, byte_len);
SAME_FIELD(rxe_abi_completion, immediate, ib_uverbs_wc, ex);
SAME_FIELD(rxe_abi_completion, qpn, ib_uverbs_wc, qp_num);
SAME_FIELD(rxe_abi_completion, source_qpn, ib_uverbs_wc, src_qp);
SAME_FIELD(rxe_abi_completion, flags, ib_uverbs_wc, wc_flags);
SAME_FIELD(rxe_abi_completion, pkey_index, ib_uverbs_wc, pkey_index);
SAME_FIELD(rxe_abi_completion, sl, ib_uverbs_wc, sl);
SAME_FIELD(rxe_abi_completion, port, ib_uverbs_wc, port_num);

COMPAT_WITH_ATOMIC_WRITE(
	SAME(WR_ATOMIC_WRITE);
	SAME(WC_ATOMIC_WRITE);
)

COMPAT_WITH_FLUSH(
	SAME(WR_FLUSH);
	SAME(WC_FLUSH);
	SAME(ACCESS_FLUSH_GLOBAL);
	SAME(ACCESS_FLUSH_PERSISTENT);
	SAME_FIELD(rxe_abi_request, flush.key, rxe_send_wr, wr.flush.rkey);
	SAME_FIELD(rxe_abi_request, flush.placement, rxe_send_wr, wr.flush.type);
	SAME_FIELD(rxe_abi_request, flush.selectivity, rxe_send_wr, wr.flush.level);
)
