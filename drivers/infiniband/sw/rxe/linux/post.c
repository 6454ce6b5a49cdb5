// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Work requests of kernel consumers, which go into the same rings as a process's. */
#include "rxe.h"

static const struct rxe_abi_sge *rxe_sges(const struct ib_sge *sges)
{
	return (const struct rxe_abi_sge *)sges;
}

static int rxe_translate_send(const struct ib_qp *qp, const struct ib_send_wr *wr,
			      struct rxe_abi_request *request)
{
	*request = (struct rxe_abi_request) {
		.wr_id = wr->wr_id,
		.opcode = wr->opcode,
		.flags = wr->send_flags,
		.immediate = wr->ex.invalidate_rkey,
	};

	switch (wr->opcode) {
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
		if (qp->qp_type == IB_QPT_RC || qp->qp_type == IB_QPT_UC)
			return 0;
		if (!ud_wr(wr)->ah)
			return -EINVAL;
		request->ud.ah_number = to_ah(ud_wr(wr)->ah)->number;
		request->ud.qpn = ud_wr(wr)->remote_qpn;
		request->ud.qkey = ud_wr(wr)->remote_qkey;
		request->ud.pkey_index = ud_wr(wr)->pkey_index;
		return 0;
	case IB_WR_SEND_WITH_INV:
	case IB_WR_LOCAL_INV:
		return 0;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
		request->rdma.address = rdma_wr(wr)->remote_addr;
		request->rdma.key = rdma_wr(wr)->rkey;
		return 0;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		request->atomic.address = atomic_wr(wr)->remote_addr;
		request->atomic.compare_add = atomic_wr(wr)->compare_add;
		request->atomic.swap = atomic_wr(wr)->swap;
		request->atomic.key = atomic_wr(wr)->rkey;
		return 0;
	case IB_WR_REG_MR:
		request->bind.address = reg_wr(wr)->mr->iova;
		request->bind.length = reg_wr(wr)->mr->length;
		request->bind.region = reg_wr(wr)->mr->lkey;
		request->bind.new_key = reg_wr(wr)->key;
		request->bind.access = reg_wr(wr)->access;
		return 0;
	default:
		/* The kernel defines no request structure for the others. */
		return -EINVAL;
	}
}

/* A process has filled the ring itself, and passes no requests. */
static int rxe_post_send(struct ib_qp *ib, const struct ib_send_wr *wr,
			 const struct ib_send_wr **bad)
{
	struct rxe_core_qp *qp = to_qp(ib)->core;
	struct rxe_abi_request request;
	int err = 0;

	for (; wr; wr = wr->next) {
		err = rxe_translate_send(ib, wr, &request) ?:
		      rxe_core_qp_post_send(qp, &request, rxe_sges(wr->sg_list), wr->num_sge);
		if (err) {
			*bad = wr;
			break;
		}
	}
	return rxe_core_qp_doorbell(qp) ?: err;
}

static int rxe_post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad)
{
	int err = 0;

	for (; wr && !err; wr = wr->next) {
		err = rxe_core_qp_post_receive(to_qp(ib)->core, wr->wr_id, rxe_sges(wr->sg_list),
					       wr->num_sge);
		if (err)
			*bad = wr;
	}
	return err;
}

static int rxe_post_srq_recv(struct ib_srq *ib, const struct ib_recv_wr *wr,
			     const struct ib_recv_wr **bad)
{
	int err = 0;

	for (; wr && !err; wr = wr->next) {
		err = rxe_core_srq_post(to_srq(ib)->core, wr->wr_id, rxe_sges(wr->sg_list),
					wr->num_sge);
		if (err)
			*bad = wr;
	}
	return err;
}

const struct ib_device_ops rxe_post_ops = {
	.post_send = rxe_post_send,
	.post_recv = rxe_post_recv,
	.post_srq_recv = rxe_post_srq_recv,
};
