/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* kxx/host.h on Linux. Exactly one C file of each module includes this. */
#ifndef KXX_HOST_LINUX_H
#define KXX_HOST_LINUX_H

#include <linux/slab.h>
#include <linux/spinlock.h>

#include <compat/core.h>
#include <kxx/host.h>

static_assert(sizeof(struct kxx_rcu) >= sizeof(compat_kvfree_head));
static_assert(sizeof(struct kxx_lock) >= sizeof(spinlock_t));
static_assert(sizeof(struct kxx_lock_class) >= sizeof(struct lock_class_key));

void *kxx_alloc(size_t bytes, enum kxx_context context)
{
	if (context == KXX_MAY_SLEEP)
		return kvzalloc(bytes, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	return kzalloc(bytes, GFP_ATOMIC | __GFP_NOWARN);
}

void kxx_free(void *memory)
{
	kvfree(memory);
}

void kxx_free_rcu(void *memory, struct kxx_rcu *rcu)
{
	compat_kvfree_rcu(memory, (compat_kvfree_head *)rcu);
}

void kxx_lock_init(struct kxx_lock *lock, struct kxx_lock_class *lock_class,
		   const char *name)
{
	spin_lock_init((spinlock_t *)lock);
	lockdep_set_class_and_name((spinlock_t *)lock,
				   (struct lock_class_key *)lock_class, name);
}

unsigned long kxx_lock_irqsave(struct kxx_lock *lock) __acquires(lock)
{
	unsigned long flags;

	spin_lock_irqsave((spinlock_t *)lock, flags);
	return flags;
}

void kxx_unlock_irqrestore(struct kxx_lock *lock, unsigned long flags)
	__releases(lock)
{
	spin_unlock_irqrestore((spinlock_t *)lock, flags);
}

void kxx_lock_plain(struct kxx_lock *lock) __acquires(lock)
{
	spin_lock((spinlock_t *)lock);
}

bool kxx_trylock_plain(struct kxx_lock *lock)
{
	return spin_trylock((spinlock_t *)lock);
}

void kxx_unlock_plain(struct kxx_lock *lock) __releases(lock)
{
	spin_unlock((spinlock_t *)lock);
}

void kxx_relax(void)
{
	cpu_relax();
}

#endif
