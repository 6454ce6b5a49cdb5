/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Part of ib_verbs_compat.h: work requests.
 *
 * A chain is translated into today's typed requests a batch at a time, on the
 * stack. Nothing here sleeps, allocates, takes a lock or writes to the chain. Nor
 * is a request read once it is posted, since its completion may free it.
 */
#ifndef IB_VERBS_COMPAT_POST_H
#define IB_VERBS_COMPAT_POST_H

#include <rdma/ib_verbs.h>

#include "memory.h"

#define IB_WR_FAST_REG_MR	IB_WR_REG_MR
#define IB_WC_FAST_REG_MR	IB_WC_REG_MR

#define IB_COMPAT_BATCH		8

struct ib_compat_send_wr {
	struct ib_compat_send_wr *next;
	u64 wr_id;
	struct ib_sge *sg_list;
	int num_sge;
	enum ib_wr_opcode opcode;
	int send_flags;
	typeof_member(struct ib_send_wr, ex) ex;
	union {
		struct {
			u64 remote_addr;
			u32 rkey;
		} rdma;
		struct {
			u64 remote_addr;
			u64 compare_add;
			u64 swap;
			u64 compare_add_mask;
			u64 swap_mask;
			u32 rkey;
		} atomic;
		struct {
			struct ib_ah *ah;
			void *header;
			int hlen;
			int mss;
			u32 remote_qpn;
			u32 remote_qkey;
			u16 pkey_index;
			u8 port_num;
		} ud;
		struct ib_compat_fast_reg fast_reg;
		struct {
			struct ib_mw *mw;
			u32 rkey;
			struct ib_mw_bind_info bind_info;
		} bind_mw;	/* so that the one error is that of its opcode */
	} wr;
};

/* Each of today's requests starts with the plain one. */
union ib_compat_typed_wr {
	struct ib_send_wr wr;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
	struct ib_ud_wr ud;
	struct ib_reg_wr reg;
};

static inline int ib_compat_translate_ud(const struct ib_compat_send_wr *old, struct ib_ud_wr *ud)
{
	if (old->opcode != IB_WR_SEND && old->opcode != IB_WR_SEND_WITH_IMM &&
	    old->opcode != IB_WR_LSO)
		return -EINVAL;

	ud->ah = old->wr.ud.ah;
	ud->header = old->wr.ud.header;
	ud->hlen = old->wr.ud.hlen;
	ud->mss = old->wr.ud.mss;
	ud->remote_qpn = old->wr.ud.remote_qpn;
	ud->remote_qkey = old->wr.ud.remote_qkey;
	ud->pkey_index = old->wr.ud.pkey_index;
	ud->port_num = old->wr.ud.port_num;
	return 0;
}

static inline int ib_compat_translate_reg(struct ib_qp *qp, const struct ib_compat_send_wr *old,
					  struct ib_reg_wr *reg)
{
	const struct ib_compat_fast_reg *asked = &old->wr.fast_reg;
	struct ib_compat_region *region = ib_compat_find_region(qp->pd, asked->rkey, NULL);

	if (!region)
		return -EINVAL;

	/* Old callers could leave anything here. */
	reg->wr.sg_list = NULL;
	reg->wr.num_sge = 0;
	reg->mr = region->mr;
	reg->key = asked->rkey;
	reg->access = asked->access_flags;
	return ib_compat_map_region(region, asked, ib_compat_progress_of(qp));
}

static inline int ib_compat_translate(struct ib_qp *qp, const struct ib_compat_send_wr *old,
				      union ib_compat_typed_wr *typed)
{
	typed->wr = (struct ib_send_wr) {
		.wr_id = old->wr_id,
		.sg_list = old->sg_list,
		.num_sge = old->num_sge,
		.opcode = old->opcode,
		.send_flags = old->send_flags,
		.ex = old->ex,
	};

	if (qp->qp_type == IB_QPT_UD || qp->qp_type == IB_QPT_GSI || qp->qp_type == IB_QPT_SMI)
		return ib_compat_translate_ud(old, &typed->ud);

	switch (old->opcode) {
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
	case IB_WR_SEND_WITH_INV:
	case IB_WR_LOCAL_INV:
		return 0;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
		typed->rdma.remote_addr = old->wr.rdma.remote_addr;
		typed->rdma.rkey = old->wr.rdma.rkey;
		return 0;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
	case IB_WR_MASKED_ATOMIC_CMP_AND_SWP:
	case IB_WR_MASKED_ATOMIC_FETCH_AND_ADD:
		typed->atomic.remote_addr = old->wr.atomic.remote_addr;
		typed->atomic.compare_add = old->wr.atomic.compare_add;
		typed->atomic.swap = old->wr.atomic.swap;
		typed->atomic.compare_add_mask = old->wr.atomic.compare_add_mask;
		typed->atomic.swap_mask = old->wr.atomic.swap_mask;
		typed->atomic.rkey = old->wr.atomic.rkey;
		return 0;
	case IB_WR_FAST_REG_MR:
		return ib_compat_translate_reg(qp, old, &typed->reg);
	default:
		return -EINVAL;
	}
}

/* Returns whether an lkey of @wr names a region that @qp has registered, and applies @change. */
static inline bool
ib_compat_uses_regions(struct ib_qp *qp, const struct ib_compat_progress *progress,
		       const struct ib_compat_send_wr *wr,
		       void (*change)(struct ib_compat_queued *, const struct ib_compat_progress *))
{
	struct ib_compat_region *region;
	bool found = false;
	int i;

	if (!progress || !READ_ONCE(progress->has_registered) || wr->send_flags & IB_SEND_INLINE ||
	    wr->opcode == IB_WR_FAST_REG_MR || wr->opcode == IB_WR_LOCAL_INV)
		return false;

	for (i = 0; i < wr->num_sge; i++) {
		region = ib_compat_find_region(qp->pd, wr->sg_list[i].lkey, NULL);
		if (!region || !ib_compat_queued_on(&region->queued, progress))
			continue;
		if (change)
			change(&region->queued, progress);
		found = true;
	}
	return found;
}

/* Takes back what a request has noted in its regions, if the provider refuses it. */
static inline void ib_compat_unqueue(struct ib_qp *qp, const struct ib_compat_progress *progress,
				     const struct ib_compat_send_wr *wr)
{
	if (wr->opcode == IB_WR_FAST_REG_MR)
		ib_compat_find_region(qp->pd, wr->wr.fast_reg.rkey, NULL)->queued.era = 0;
	else
		ib_compat_uses_regions(qp, progress, wr, ib_compat_unqueue_use);
}

static inline void ib_compat_count_signalled(struct ib_compat_progress *progress,
					     const union ib_compat_typed_wr *batch, int taken)
{
	int i, signalled = 0;

	if (!progress)
		return;
	for (i = 0; i < taken; i++)
		signalled += progress->signals_all || batch[i].wr.send_flags & IB_SEND_SIGNALED;
	atomic64_add(signalled, &progress->signalled);
}

/* Posts a batch, from *@next up to @end at most, and moves *@next past what was posted. */
static noinline_for_stack __maybe_unused int
ib_compat_post_batch(struct ib_qp *qp, struct ib_compat_send_wr **next,
		     const struct ib_compat_send_wr *end)
{
	struct ib_compat_send_wr *sources[IB_COMPAT_BATCH], *old = *next;
	struct ib_compat_progress *progress = ib_compat_progress_of(qp);
	union ib_compat_typed_wr batch[IB_COMPAT_BATCH];
	const struct ib_send_wr *bad = NULL;
	int count, taken, err, untranslated = 0;

	for (count = 0; old != end && count < IB_COMPAT_BATCH; count++, old = old->next) {
		/* These change their regions, so all before them must have been taken. */
		if (count && (old->opcode == IB_WR_FAST_REG_MR ||
			      ib_compat_uses_regions(qp, progress, old, NULL)))
			break;
		untranslated = ib_compat_translate(qp, old, &batch[count]);
		if (untranslated)
			break;
		sources[count] = old;
		if (count)
			batch[count - 1].wr.next = &batch[count].wr;
	}
	if (!count)
		return untranslated;

	ib_compat_uses_regions(qp, progress, sources[0], ib_compat_queue_use);
	err = ib_post_send(qp, &batch[0].wr, &bad);

	taken = err ? count - 1 : count;
	while (err && taken && bad != &batch[taken].wr)
		taken--;
	ib_compat_count_signalled(progress, batch, taken);
	if (!taken)
		ib_compat_unqueue(qp, progress, sources[0]);
	*next = err ? sources[taken] : old;
	return err ?: untranslated;
}

/*
 * A second registration of one region in a chain would replace the pages of one
 * that is still queued, whatever is polled meanwhile. Returns the first, if any.
 */
static inline const struct ib_compat_send_wr *
ib_compat_second_registration(const struct ib_compat_send_wr *chain)
{
	const struct ib_compat_send_wr *wr, *earlier;

	for (wr = chain; wr; wr = wr->next) {
		if (wr->opcode != IB_WR_FAST_REG_MR)
			continue;
		for (earlier = chain; earlier != wr; earlier = earlier->next)
			if (earlier->opcode == IB_WR_FAST_REG_MR &&
			    ib_compat_key_index(earlier->wr.fast_reg.rkey) ==
			    ib_compat_key_index(wr->wr.fast_reg.rkey))
				return wr;
	}
	return NULL;
}

static inline int ib_compat_post_send(struct ib_qp *qp, struct ib_compat_send_wr *chain,
				      struct ib_compat_send_wr **bad_wr)
{
	const struct ib_compat_send_wr *end = ib_compat_second_registration(chain);
	struct ib_compat_send_wr *next = chain;
	int err = 0;

	while (next && !err)
		err = next == end ? -EBUSY : ib_compat_post_batch(qp, &next, end);
	if (err && bad_wr)
		*bad_wr = next;
	return err;
}

/* Receive requests have not changed, but for the const on @bad_wr. */
static inline int ib_compat_post_recv(struct ib_qp *qp, struct ib_recv_wr *chain,
				      struct ib_recv_wr **bad_wr)
{
	return ib_post_recv(qp, chain, (const struct ib_recv_wr **)bad_wr);
}

static inline int ib_compat_post_srq_recv(struct ib_srq *srq, struct ib_recv_wr *chain,
					  struct ib_recv_wr **bad_wr)
{
	return ib_post_srq_recv(srq, chain, (const struct ib_recv_wr **)bad_wr);
}

#endif
