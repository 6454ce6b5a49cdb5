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
 * Only so many may sleep. The others start the I/O, if there is any, and poll, which
 * leaves workers for pages that are quick to have. Prefetches can be long and many,
 * so they have a small pool of their own, in which they take turns.
 */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "rxe.h"

#define RXE_WATCH_PERIOD	(HZ / 10)
#define RXE_LOOKS_IN_A_TURN	32

struct rxe_pager {
	struct delayed_work work;
	struct workqueue_struct *pool;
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

static struct workqueue_struct *rxe_fault_pool;
static struct workqueue_struct *rxe_prefetch_pool;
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

static bool rxe_has_room_to_wait(const struct rxe_pager *pager)
{
	const struct rxe_pager *other;
	u32 all = 0, own = 0;

	list_for_each_entry(other, &rxe_running, list) {
		if (other->may_wait && other->pool == pager->pool) {
			all++;
			own += rxe_mm_of(other) == rxe_mm_of(pager);
		}
	}
	return rxe_core_fetch_may_sleep(pager->fetch, all, own);
}

/* Leaves @task NULL if the process has gone. */
static void rxe_pager_enter(struct rxe_pager *pager)
{
	mutex_lock(&rxe_running_lock);
	if (!pager->space->is_deserted && mmget_not_zero(rxe_mm_of(pager))) {
		allow_kernel_signal(SIGKILL);
		pager->task = current;
		pager->may_wait = rxe_has_room_to_wait(pager);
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

/* Of pages that nobody needs yet. FOLL_NOWAIT can still read a file, with mmap_lock held. */
static unsigned long rxe_quick_pages(struct mm_struct *mm, unsigned long start, unsigned long count)
{
	struct vm_area_struct *vma = vma_lookup(mm, start);

	return vma && vma_is_anonymous(vma) ? min(count, (vma->vm_end - start) >> PAGE_SHIFT) : 0;
}

/* Returns what rxe_core_fetch_found() takes. */
static int rxe_get_pages(struct rxe_pager *pager, const struct rxe_look *look, struct page **pages)
{
	unsigned long start = pager->space->start + (look->first << PAGE_SHIFT);
	bool may_wait = look->is_needed && pager->may_wait;
	unsigned int flags = (look->to_write ? FOLL_WRITE : 0) |
			     (look->may_fault ? 0 : FOLL_NOFAULT) | (may_wait ? 0 : FOLL_NOWAIT);
	struct mm_struct *mm = rxe_mm_of(pager);
	unsigned long count;
	int locked = 1;
	long found;

	if (!pager->task || READ_ONCE(pager->space->is_deserted))
		return -ESRCH;
	mmu_interval_read_begin(&pager->space->notifier);
	if (may_wait ? mmap_read_lock_killable(mm) : !mmap_read_trylock(mm))
		return may_wait ? -EINTR : -EAGAIN;
	count = look->is_needed ? look->pages : rxe_quick_pages(mm, start, look->pages);
	found = count ? compat_get_user_pages_remote(mm, start, count, flags, pages, &locked) : 0;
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
	int looks = 0;

	rxe_pager_enter(pager);
	do {
		step = rxe_core_fetch_next(pager->fetch, &look);
		if (step == RXE_FETCH_LOOK)
			rxe_pager_look(pager, &look);
		cond_resched();
	} while (step == RXE_FETCH_LOOK && ++looks < RXE_LOOKS_IN_A_TURN);
	rxe_pager_leave(pager);
	set_active_memcg(own);
	mem_cgroup_put(cgroup);

	if (step != RXE_FETCH_DONE) {
		queue_delayed_work(pager->pool, &pager->work,
				   step == RXE_FETCH_PAUSE ? nsecs_to_jiffies(look.pause) + 1 : 0);
		return;
	}
	rxe_core_fetch_end(pager->fetch);
	rxe_space_put(pager->space);
	kfree(pager);
	atomic_dec(&rxe_pagers);
	wake_up_all(&rxe_paging_news);
}

bool rxe_host_fetch_start(struct rxe_host_space *space, struct rxe_core_fetch *fetch,
			  bool is_for_a_qp)
{
	struct rxe_pager *pager = kzalloc(sizeof(*pager), GFP_ATOMIC | __GFP_NOWARN);

	if (!pager)
		return false;
	kref_get(&space->references);
	pager->pool = is_for_a_qp ? rxe_fault_pool : rxe_prefetch_pool;
	pager->space = space;
	pager->fetch = fetch;
	atomic_inc(&rxe_pagers);
	INIT_DELAYED_WORK(&pager->work, rxe_pager_work);
	queue_delayed_work(pager->pool, &pager->work, 0);
	return true;
}

int rxe_pagers_init(void)
{
	rxe_fault_pool = alloc_workqueue("rxe_fault", WQ_UNBOUND, RXE_MAX_FAULT_PAGERS);
	if (!rxe_fault_pool)
		return -ENOMEM;
	rxe_prefetch_pool = alloc_workqueue("rxe_prefetch", WQ_UNBOUND, RXE_MAX_PREFETCH_PAGERS);
	if (rxe_prefetch_pool)
		return 0;
	destroy_workqueue(rxe_fault_pool);
	return -ENOMEM;
}

/* Once every space is closed. */
void rxe_pagers_exit(void)
{
	wait_event(rxe_paging_news, !atomic_read(&rxe_pagers));
	destroy_workqueue(rxe_prefetch_pool);
	destroy_workqueue(rxe_fault_pool);
	cancel_delayed_work_sync(&rxe_pager_watch);
}
