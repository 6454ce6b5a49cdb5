/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Part of ib_verbs_compat.h: how far each QP has got, as its consumer has seen.
 *
 * A send queue completes in order. So a request that follows n signalled ones is
 * done once n + 1 completions have been polled. Each QP has a record that counts
 * both, by which post.h knows whether a region still has work queued.
 */
#ifndef IB_VERBS_COMPAT_PROGRESS_H
#define IB_VERBS_COMPAT_PROGRESS_H

#include <linux/hashtable.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

struct ib_compat_progress {
	struct hlist_node link;
	struct rcu_head rcu;
	const struct ib_qp *qp;
	bool signals_all;
	bool has_registered;
	u64 era;		/* unique, and new whenever the QP's work is void */
	atomic64_t signalled;	/* requests that the provider has taken */
	atomic64_t completed;
	atomic64_t received;
};

struct ib_compat_qps {
	spinlock_t lock;	/* for changes; readers use RCU */
	atomic64_t eras;
	DECLARE_HASHTABLE(by_address, 10);
};

/* Weak, so that the files of a module share one. */
extern struct ib_compat_qps ib_compat_qps;
struct ib_compat_qps ib_compat_qps __weak = {
	.lock = __SPIN_LOCK_UNLOCKED(ib_compat_qps.lock),
};

/* @qp is not read, since a completion can outlive it. The record lasts as long as it does. */
static inline struct ib_compat_progress *ib_compat_progress_of(const struct ib_qp *qp)
{
	struct ib_compat_progress *progress;

	rcu_read_lock();
	hash_for_each_possible_rcu(ib_compat_qps.by_address, progress, link, (unsigned long)qp)
		if (progress->qp == qp)
			break;
	rcu_read_unlock();
	return progress;
}

/* After an error or a reset, nothing that is queued will touch memory. */
static inline void ib_compat_void_work(struct ib_compat_progress *progress)
{
	if (!progress)
		return;
	WRITE_ONCE(progress->era, atomic64_inc_return(&ib_compat_qps.eras));
	atomic64_set(&progress->completed, atomic64_read(&progress->signalled));
}

static inline int ib_compat_follow_qp(const struct ib_qp *qp, const struct ib_qp_init_attr *attr)
{
	struct ib_compat_progress *progress;

	/* The core polls the CQs of ib_alloc_cq() itself, unseen. */
	if (!qp->send_cq || qp->send_cq->wc || (qp->recv_cq && qp->recv_cq->wc))
		return 0;

	progress = kzalloc(sizeof(*progress), GFP_KERNEL);
	if (!progress)
		return -ENOMEM;
	progress->qp = qp;
	progress->signals_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	ib_compat_void_work(progress);

	spin_lock(&ib_compat_qps.lock);
	hash_add_rcu(ib_compat_qps.by_address, &progress->link, (unsigned long)qp);
	spin_unlock(&ib_compat_qps.lock);
	return 0;
}

static inline void ib_compat_unfollow_qp(struct ib_compat_progress *progress)
{
	if (!progress)
		return;
	spin_lock(&ib_compat_qps.lock);
	hash_del_rcu(&progress->link);
	spin_unlock(&ib_compat_qps.lock);
	kfree_rcu(progress, rcu);
}

static inline struct ib_qp *ib_compat_create_qp(struct ib_pd *pd, struct ib_qp_init_attr *attr)
{
	struct ib_qp *qp = ib_create_qp(pd, attr);
	int err;

	if (IS_ERR(qp))
		return qp;
	err = ib_compat_follow_qp(qp, attr);
	if (!err)
		return qp;
	ib_destroy_qp(qp);
	return ERR_PTR(err);
}

static inline int ib_compat_destroy_qp(struct ib_qp *qp)
{
	struct ib_compat_progress *progress = ib_compat_progress_of(qp);
	int err = ib_destroy_qp(qp);

	if (!err)
		ib_compat_unfollow_qp(progress);
	return err;
}

static inline int ib_compat_create_cm_qp(struct rdma_cm_id *id, struct ib_pd *pd,
					 struct ib_qp_init_attr *attr)
{
	int err = rdma_create_qp(id, pd, attr);

	if (err)
		return err;
	err = ib_compat_follow_qp(id->qp, attr);
	if (err)
		rdma_destroy_qp(id);
	return err;
}

static inline void ib_compat_destroy_cm_qp(struct rdma_cm_id *id)
{
	struct ib_compat_progress *progress = ib_compat_progress_of(id->qp);

	rdma_destroy_qp(id);
	ib_compat_unfollow_qp(progress);
}

static inline void ib_compat_note_completion(const struct ib_wc *wc)
{
	struct ib_compat_progress *progress = ib_compat_progress_of(wc->qp);

	if (!progress)
		return;
	if (wc->status != IB_WC_SUCCESS)
		ib_compat_void_work(progress);
	else
		atomic64_inc(wc->opcode & IB_WC_RECV ? &progress->received : &progress->completed);
}

static inline int ib_compat_poll_cq(struct ib_cq *cq, int entries, struct ib_wc *wc)
{
	int i, polled = ib_poll_cq(cq, entries, wc);

	/* Another thread may be destroying one of the QPs. */
	rcu_read_lock();
	for (i = 0; i < polled; i++)
		ib_compat_note_completion(&wc[i]);
	rcu_read_unlock();
	return polled;
}

#endif
