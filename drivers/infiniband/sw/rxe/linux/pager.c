// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The workers that fault in a process's pages for the core's fetches.
 *
 * They use get_user_pages_remote() and drop each page once the core has it.
 * hmm_range_fault() would hold mmap_lock while it waits, and cannot wait for
 * userfaultfd at all.
 *
 * Such a wait may never end. It keeps the address space alive, that keeps the
 * mappings of the rings, and those keep the region. So a watch looks over the
 * pagers that sleep, and cuts a wait short that nobody needs any more. SIGKILL is
 * the one way to do that; only the kernel can send it to a pager.
 *
 * Only so many may sleep. The others start the I/O, if there is any, and poll, so
 * there is always a worker for a page that is quick to have.
 */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "rxe.h"

#define RXE_WATCH_PERIOD	(HZ / 10)

struct rxe_pager {
	struct delayed_work work;
	struct rxe_host_space *space;
	struct rxe_core_fetch *fetch;

	/* While it runs, and has a hold on the address space. */
	struct list_head list;
	struct task_struct *task;
	bool may_wait;
};

/* A fetch has ended, or a reason to wait for one has. */
DECLARE_WAIT_QUEUE_HEAD(rxe_paging_news);

static void rxe_watch_pagers(struct work_struct *work);

static struct workqueue_struct *rxe_paging_workqueue;
static atomic_t rxe_pagers;
static DEFINE_MUTEX(rxe_running_lock);
static LIST_HEAD(rxe_running);
static DECLARE_DELAYED_WORK(rxe_pager_watch, rxe_watch_pagers);

static struct mm_struct *rxe_mm_of(const struct rxe_pager *pager)
{
	return pager->space->notifier.mm;
}

/* Whether nothing but pagers keeps the address space alive. */
static bool rxe_is_deserted(const struct mm_struct *mm)
{
	const struct rxe_pager *pager;
	int holds = 0;

	list_for_each_entry(pager, &rxe_running, list)
		holds += rxe_mm_of(pager) == mm;
	return atomic_read(&mm->mm_users) <= holds;
}

static void rxe_watch_pagers(struct work_struct *work)
{
	struct rxe_pager *pager;

	mutex_lock(&rxe_running_lock);
	list_for_each_entry(pager, &rxe_running, list) {
		if (rxe_is_deserted(rxe_mm_of(pager)))
			WRITE_ONCE(pager->space->is_deserted, true);
		if (pager->space->is_deserted || rxe_core_fetch_is_outdated(pager->fetch))
			send_sig(SIGKILL, pager->task, 1);
	}
	if (!list_empty(&rxe_running))
		queue_delayed_work(rxe_workqueue, &rxe_pager_watch, RXE_WATCH_PERIOD);
	mutex_unlock(&rxe_running_lock);
}

static bool rxe_has_room_to_wait(const struct mm_struct *mm)
{
	const struct rxe_pager *pager;
	int all = 0, own = 0;

	list_for_each_entry(pager, &rxe_running, list) {
		all += pager->may_wait;
		own += pager->may_wait && rxe_mm_of(pager) == mm;
	}
	return all < RXE_MAX_PAGE_WAITERS && own < RXE_MAX_PROCESS_PAGE_WAITERS;
}

/* Leaves @task NULL if the process has gone. */
static void rxe_pager_enter(struct rxe_pager *pager)
{
	mutex_lock(&rxe_running_lock);
	if (!pager->space->is_deserted && mmget_not_zero(rxe_mm_of(pager))) {
		allow_kernel_signal(SIGKILL);
		pager->task = current;
		pager->may_wait = rxe_has_room_to_wait(rxe_mm_of(pager));
		list_add_tail(&pager->list, &rxe_running);
		queue_delayed_work(rxe_workqueue, &rxe_pager_watch, RXE_WATCH_PERIOD);
	}
	mutex_unlock(&rxe_running_lock);
}

static void rxe_pager_leave(struct rxe_pager *pager)
{
	if (!pager->task)
		return;
	mutex_lock(&rxe_running_lock);
	list_del(&pager->list);
	pager->task = NULL;
	mutex_unlock(&rxe_running_lock);
	disallow_signal(SIGKILL);
	mmput(rxe_mm_of(pager));
}

/* Returns what rxe_core_fetch_found() takes. */
static int rxe_get_pages(struct rxe_pager *pager, const struct rxe_look *look, struct page **pages)
{
	bool may_wait = look->may_wait && pager->may_wait;
	struct mm_struct *mm = rxe_mm_of(pager);
	int locked = 1;
	long found;

	if (!pager->task || READ_ONCE(pager->space->is_deserted))
		return -ESRCH;
	mmu_interval_read_begin(&pager->space->notifier);
	if (may_wait ? mmap_read_lock_killable(mm) : !mmap_read_trylock(mm))
		return may_wait ? -EINTR : -EAGAIN;
	found = compat_get_user_pages_remote(mm, pager->space->start + (look->first << PAGE_SHIFT),
					     look->pages,
					     (look->to_write ? FOLL_WRITE : 0) |
					     (look->may_fault ? 0 : FOLL_NOFAULT) |
					     (may_wait ? 0 : FOLL_NOWAIT), pages, &locked);
	if (locked)
		mmap_read_unlock(mm);
	if (found <= 0 && fatal_signal_pending(current))
		return -EINTR;
	return found ?: -EAGAIN;
}

static void rxe_pager_look(struct rxe_pager *pager, const struct rxe_look *look)
{
	union {
		struct page *pages[RXE_LOOK_PAGES];
		u8 *addresses[RXE_LOOK_PAGES];
	} found;
	int result = rxe_get_pages(pager, look, found.pages);
	int i;

	flush_signals(current);
	for (i = 0; i < result; i++)
		found.addresses[i] = page_address(found.pages[i]);
	rxe_core_fetch_found(pager->fetch, found.addresses, result);
	for (i = 0; i < result; i++)
		put_page(virt_to_page(found.addresses[i]));
}

/* The core's tables, and the page cache, are charged as if the process had faulted. */
static void rxe_pager_work(struct work_struct *work)
{
	struct rxe_pager *pager = container_of(to_delayed_work(work), struct rxe_pager, work);
	struct mem_cgroup *cgroup = get_mem_cgroup_from_mm(rxe_mm_of(pager));
	struct mem_cgroup *own = set_active_memcg(cgroup);
	enum rxe_fetch_step step;
	struct rxe_look look;

	rxe_pager_enter(pager);
	while ((step = rxe_core_fetch_next(pager->fetch, &look)) == RXE_FETCH_LOOK) {
		rxe_pager_look(pager, &look);
		cond_resched();
	}
	rxe_pager_leave(pager);
	set_active_memcg(own);
	mem_cgroup_put(cgroup);

	if (step == RXE_FETCH_PAUSE) {
		queue_delayed_work(rxe_paging_workqueue, &pager->work,
				   nsecs_to_jiffies(look.pause) + 1);
		return;
	}
	rxe_core_fetch_end(pager->fetch);
	rxe_space_put(pager->space);
	kfree(pager);
	atomic_dec(&rxe_pagers);
	wake_up_all(&rxe_paging_news);
}

bool rxe_host_fetch_start(struct rxe_host_space *space, struct rxe_core_fetch *fetch)
{
	struct rxe_pager *pager = kzalloc(sizeof(*pager), GFP_ATOMIC | __GFP_NOWARN);

	if (!pager)
		return false;
	kref_get(&space->references);
	pager->space = space;
	pager->fetch = fetch;
	atomic_inc(&rxe_pagers);
	INIT_DELAYED_WORK(&pager->work, rxe_pager_work);
	queue_delayed_work(rxe_paging_workqueue, &pager->work, 0);
	return true;
}

int rxe_pagers_init(void)
{
	BUILD_BUG_ON(RXE_MAX_PAGE_WAITERS > WQ_MAX_ACTIVE / 2);
	rxe_paging_workqueue = alloc_workqueue("rxe_paging", WQ_UNBOUND, WQ_MAX_ACTIVE);
	return rxe_paging_workqueue ? 0 : -ENOMEM;
}

/* Once every space is closed. */
void rxe_pagers_exit(void)
{
	wait_event(rxe_paging_news, !atomic_read(&rxe_pagers));
	destroy_workqueue(rxe_paging_workqueue);
	cancel_delayed_work_sync(&rxe_pager_watch);
}
