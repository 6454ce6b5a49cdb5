/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What any C++ core needs of its host: memory, locks and RCU. A module gets
 * these from kxx/host_linux.h, a host test from tests/support/.
 */
#ifndef KXX_HOST_H
#define KXX_HOST_H

#include <kxx/types.h>

KXX_BEGIN_C

enum kxx_context {
	KXX_ATOMIC,
	KXX_MAY_SLEEP,	/* any size; charged to the caller's cgroup */
};

/* Returns zeroed memory, or NULL. */
void *kxx_alloc(size_t bytes, enum kxx_context context);
void kxx_free(void *memory);

/* Room for a struct rcu_head. */
struct kxx_rcu {
	void *opaque[2];
};

/* Frees @memory, which holds @rcu, once every current reader is done. */
void kxx_free_rcu(void *memory, struct kxx_rcu *rcu);

/* Room for a spinlock_t, which debugging makes much larger. */
struct kxx_lock {
#ifdef KXX_LARGE_LOCKS
	u64 opaque[12];
#else
	u32 opaque[1];
#endif
};

/* Room for a struct lock_class_key. Must be static. */
struct kxx_lock_class {
	u64 opaque[2];
};

void kxx_lock_init(struct kxx_lock *lock, struct kxx_lock_class *lock_class,
		   const char *name);

/* For any context: interrupts are off while the lock is held. */
unsigned long kxx_lock_irqsave(struct kxx_lock *lock);
void kxx_unlock_irqrestore(struct kxx_lock *lock, unsigned long flags);

/* For callers that have bottom halves off already. */
void kxx_lock_plain(struct kxx_lock *lock);
bool kxx_trylock_plain(struct kxx_lock *lock);
void kxx_unlock_plain(struct kxx_lock *lock);

/* One turn of a busy wait. */
void kxx_relax(void);

KXX_END_C

#endif
