// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The addresses of a process that a paged region covers, and advice about them.
 * ib_umem_odp would allocate a table for all of them at once, so the driver has a
 * notifier of its own, and the core a sparse table. pager.c fills that.
 */
#include <linux/sched/mm.h>
#include <rdma/rdma_netlink.h>
#include <rdma/restrack.h>

#include "rxe.h"

static_assert((int)RXE_PREFETCH == (int)IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH);
static_assert((int)RXE_PREFETCH_WRITE == (int)IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE);
static_assert((int)RXE_PREFETCH_NO_FAULT == (int)IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT);

/*
 * No page has to be marked dirty here. One that the core may write was marked when
 * it was fetched, and whatever makes it clean again comes this way first.
 */
static bool rxe_space_invalidate(struct mmu_interval_notifier *notifier,
				 const struct mmu_notifier_range *range, unsigned long sequence)
{
	struct rxe_host_space *space = container_of(notifier, struct rxe_host_space, notifier);

	mmu_interval_set_seq(notifier, sequence);
	rxe_core_space_invalidate(space->core,
				  (max(range->start, space->start) - space->start) >> PAGE_SHIFT,
				  ((range->end - 1 - space->start) >> PAGE_SHIFT) + 1);
	return true;
}

static const struct mmu_interval_notifier_ops rxe_space_ops = {
	.invalidate = rxe_space_invalidate,
};

/* Of the calling process. An implicit region has all that a process can. */
struct rxe_host_space *rxe_space_open(struct rxe_host_device *rxe, u64 start, u64 length)
{
	struct rxe_host_space *space;
	unsigned long bytes;
	int err;

	if (start == 0 && length == U64_MAX)
		length = TASK_SIZE_MAX;
	start = untagged_addr(start);
	if (!current->mm || start > TASK_SIZE_MAX || length > TASK_SIZE_MAX - start)
		return ERR_PTR(-EFAULT);

	space = kzalloc(sizeof(*space), GFP_KERNEL_ACCOUNT);
	if (!space)
		return ERR_PTR(-ENOMEM);
	kref_init(&space->references);
	space->start = start & PAGE_MASK;
	bytes = PAGE_ALIGN(start + length) - space->start;

	err = rxe_core_space_create(rxe->core, space, bytes >> PAGE_SHIFT, PAGE_SHIFT, &space->core);
	if (err)
		goto free_space;
	err = mmu_interval_notifier_insert(&space->notifier, current->mm, space->start, bytes,
					   &rxe_space_ops);
	if (err)
		goto destroy_core;
	return space;

destroy_core:
	rxe_core_space_close(space->core);
	rxe_core_space_destroy(space->core);
free_space:
	kfree(space);
	return ERR_PTR(err);
}

static void rxe_space_release(struct kref *references)
{
	struct rxe_host_space *space = container_of(references, struct rxe_host_space, references);

	mmu_interval_notifier_remove(&space->notifier);
	rxe_core_space_destroy(space->core);
	kfree_rcu(space, rcu);
}

/* May sleep. */
void rxe_space_put(struct rxe_host_space *space)
{
	kref_put(&space->references, rxe_space_release);
}

/* It does not wait for fetches, which may sleep for ever. */
void rxe_space_close(struct rxe_host_space *space)
{
	rxe_core_space_close(space->core);
	rxe_space_put(space);
	wake_up_all(&rxe_paging_news);
}

/* For `rdma statistic show mr`. */
int rxe_space_report(struct sk_buff *message, const struct rxe_page_counts *counts)
{
	struct nlattr *table = nla_nest_start(message, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);

	if (!table)
		return -EMSGSIZE;
	if (rdma_nl_stat_hwcounter_entry(message, "page_faults", counts->faults) ||
	    rdma_nl_stat_hwcounter_entry(message, "page_invalidations", counts->invalidations) ||
	    rdma_nl_stat_hwcounter_entry(message, "page_prefetch", counts->prefetch)) {
		nla_nest_cancel(message, table);
		return -EMSGSIZE;
	}
	nla_nest_end(message, table);
	return 0;
}

static bool rxe_prefetch_is_done(struct rxe_core_prefetch *prefetch)
{
	bool is_done;

	rcu_read_lock();
	is_done = rxe_core_prefetch_is_done(prefetch);
	rcu_read_unlock();
	return is_done;
}

/* Removing the device waits for every verb, so this one leaves the sleeping to a pager. */
static int rxe_prefetch_now(struct ib_pd *pd, enum rxe_advice advice, const struct rxe_abi_sge *sge)
{
	struct rxe_core_prefetch *prefetch;
	int err = rxe_core_prefetch_start(to_pd(pd)->core, advice, sge, &prefetch);

	if (err)
		return err;
	wait_event_killable(rxe_paging_news,
			    rxe_prefetch_is_done(prefetch) || READ_ONCE(to_rxe(pd->device)->leaving));
	rcu_read_lock();
	err = rxe_core_prefetch_end(prefetch);
	rcu_read_unlock();
	return err;
}

int rxe_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice asked, u32 flags,
		  struct ib_sge *list, u32 count, struct uverbs_attr_bundle *attrs)
{
	const struct rxe_abi_sge *sge = (const struct rxe_abi_sge *)list;
	enum rxe_advice advice = (enum rxe_advice)asked;
	int err = 0;

	if (!RXE_HAS_PAGING || (u32)advice > RXE_PREFETCH_NO_FAULT)
		return -EOPNOTSUPP;
	for (; count > 0 && !err; count--, sge++) {
		if (flags & IB_UVERBS_ADVISE_MR_FLAG_FLUSH)
			err = rxe_prefetch_now(pd, advice, sge);
		else
			err = rxe_core_prefetch_start(to_pd(pd)->core, advice, sge, NULL);
		cond_resched();
	}
	return err;
}
