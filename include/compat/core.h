/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Timers, work queues and RCU, as they differ between kernels. */
#ifndef COMPAT_CORE_H
#define COMPAT_CORE_H

#include <linux/hrtimer.h>
#include <linux/slab.h>
#include <linux/timer.h>
#include <linux/workqueue.h>

#ifndef HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef HAVE_TIMER_DELETE_SYNC
#define timer_delete_sync del_timer_sync
#endif

#ifndef HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq system_unbound_wq
#endif

#ifdef HAVE_KVFREE_RCU_HEAD
typedef struct kvfree_rcu_head compat_kvfree_head;
#else
typedef struct rcu_head compat_kvfree_head;
#endif

/* @head lies in the first 4 KiB of @memory. */
static inline void compat_kvfree_rcu(void *memory, compat_kvfree_head *head)
{
#if defined(HAVE_KVFREE_RCU_HEAD) || defined(HAVE_KVFREE_CALL_RCU_POINTER)
	kvfree_call_rcu(head, memory);
#else
	kvfree_call_rcu(head, (rcu_callback_t)((void *)head - memory));
#endif
}

#endif
