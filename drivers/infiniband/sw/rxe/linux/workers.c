// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The threads that run QPs, and what happens when they cannot.
 *
 * Workers are ordinary tasks, so real-time processes that poll their CQs can
 * keep them off every CPU for most of a second, while peers time out. QPs that
 * wait are therefore also in a list. If no worker reaches those that have waited
 * longest, a timer gives them their turns from its softirq, for a millisecond at
 * a time.
 */
#include "rxe.h"

/* Jiffies: more than one, since the first may be about to end. */
#define RXE_PATIENCE	(1 + msecs_to_jiffies(4))
#define RXE_RESCUE_NS	NSEC_PER_MSEC

static void rxe_rescue(struct timer_list *timer);

static DEFINE_SPINLOCK(rxe_waiting_lock);
static LIST_HEAD(rxe_waiting);
static unsigned long rxe_last_reached;	/* when a worker last took an overdue QP */
static DEFINE_TIMER(rxe_rescue_timer, rxe_rescue);

static bool rxe_is_overdue(const struct rxe_host_qp *qp)
{
	return time_after_eq(jiffies, qp->waiting_since + RXE_PATIENCE);
}

static void rxe_stop_waiting(struct rxe_host_qp *qp)
{
	spin_lock_irq(&rxe_waiting_lock);
	if (rxe_is_overdue(qp))
		rxe_last_reached = jiffies;
	list_del_init(&qp->waiting);
	spin_unlock_irq(&rxe_waiting_lock);
}

static void rxe_qp_work(struct work_struct *work)
{
	struct rxe_host_qp *qp = container_of(work, struct rxe_host_qp, work);

	rxe_stop_waiting(qp);
	rxe_core_qp_work(qp->core);
}

void rxe_host_qp_schedule(struct rxe_host_qp *qp)
{
	bool is_new = queue_work(rxe_workqueue, &qp->work);
	unsigned long flags;

	if (!is_new && !list_empty(&qp->waiting))
		return;

	spin_lock_irqsave(&rxe_waiting_lock, flags);
	if (is_new)
		qp->waiting_since = jiffies;
	if (work_pending(&qp->work)) {
		list_move_tail(&qp->waiting, &rxe_waiting);
		if (!timer_pending(&rxe_rescue_timer))
			mod_timer(&rxe_rescue_timer, jiffies + RXE_PATIENCE);
	}
	spin_unlock_irqrestore(&rxe_waiting_lock, flags);
}

u32 rxe_host_workers(void)
{
	return num_online_cpus();
}

/* While workers take overdue QPs, they are only busy. */
static struct rxe_host_qp *rxe_next_to_rescue(void)
{
	struct rxe_host_qp *qp = list_first_entry_or_null(&rxe_waiting, typeof(*qp), waiting);

	if (time_in_range_open(jiffies, rxe_last_reached, rxe_last_reached + RXE_PATIENCE))
		return NULL;
	return qp && rxe_is_overdue(qp) ? qp : NULL;
}

static void rxe_rescue(struct timer_list *timer)
{
	u64 end = ktime_get_ns() + RXE_RESCUE_NS;
	struct rxe_host_qp *qp;

	rcu_read_lock();
	spin_lock_irq(&rxe_waiting_lock);
	while ((qp = rxe_next_to_rescue()) && ktime_get_ns() < end) {
		struct rxe_core_qp *core = qp->core;

		list_del_init(&qp->waiting);
		spin_unlock_irq(&rxe_waiting_lock);
		rxe_core_qp_overdue(core);
		spin_lock_irq(&rxe_waiting_lock);
	}
	if (!list_empty(&rxe_waiting))
		mod_timer(timer, jiffies + 1);
	spin_unlock_irq(&rxe_waiting_lock);
	rcu_read_unlock();
}

void rxe_worker_init(struct rxe_host_qp *qp)
{
	INIT_WORK(&qp->work, rxe_qp_work);
	INIT_LIST_HEAD(&qp->waiting);
}

/* Once nothing can ask for another turn. */
void rxe_worker_cancel(struct rxe_host_qp *qp)
{
	cancel_work_sync(&qp->work);
	rxe_stop_waiting(qp);
}

void rxe_workers_exit(void)
{
	timer_delete_sync(&rxe_rescue_timer);
}
