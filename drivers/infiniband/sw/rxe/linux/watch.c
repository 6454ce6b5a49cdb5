// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Words of rings that a process changes without a system call. One work item
 * looks at them all, so a QP that waits for one has no timer and no work.
 */
#include "rxe.h"

/* With the timer's slack, within half a second. */
#define RXE_WATCH_PERIOD	(2 * HZ / 5)
#define RXE_WATCHES_AT_ONCE	256

static void rxe_watch_work(struct work_struct *work);

static DECLARE_DELAYED_WORK(rxe_watcher, rxe_watch_work);
static DEFINE_SPINLOCK(rxe_watch_lock);
static LIST_HEAD(rxe_watches);

/* Returns whether @unseen has more. */
static bool rxe_watch_some(struct list_head *unseen)
{
	int budget = RXE_WATCHES_AT_ONCE;
	struct rxe_watch *watch, *next;

	list_for_each_entry_safe(watch, next, unseen, list) {
		if (!budget--)
			return true;
		if (READ_ONCE(*watch->word) == watch->value) {
			list_move_tail(&watch->list, &rxe_watches);
			continue;
		}
		list_del_init(&watch->list);
		rxe_host_qp_schedule(container_of(watch, struct rxe_host_qp, watch));
	}
	return false;
}

static void rxe_watch_work(struct work_struct *work)
{
	LIST_HEAD(unseen);

	spin_lock_bh(&rxe_watch_lock);
	list_splice_init(&rxe_watches, &unseen);
	while (rxe_watch_some(&unseen)) {
		spin_unlock_bh(&rxe_watch_lock);
		cond_resched();
		spin_lock_bh(&rxe_watch_lock);
	}
	if (!list_empty(&rxe_watches))
		queue_delayed_work(rxe_workqueue, &rxe_watcher, RXE_WATCH_PERIOD);
	spin_unlock_bh(&rxe_watch_lock);
}

void rxe_host_qp_watch(struct rxe_host_qp *qp, const u32 *word, u32 value)
{
	spin_lock_bh(&rxe_watch_lock);
	qp->watch.word = word;
	qp->watch.value = value;
	list_move_tail(&qp->watch.list, &rxe_watches);
	queue_delayed_work(rxe_workqueue, &rxe_watcher, RXE_WATCH_PERIOD);
	spin_unlock_bh(&rxe_watch_lock);
}

void rxe_watch_cancel(struct rxe_host_qp *qp)
{
	spin_lock_bh(&rxe_watch_lock);
	list_del_init(&qp->watch.list);
	spin_unlock_bh(&rxe_watch_lock);
}

void rxe_watch_exit(void)
{
	cancel_delayed_work_sync(&rxe_watcher);
}
