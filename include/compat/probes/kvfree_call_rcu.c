// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/slab.h>

#if defined(HAVE_KVFREE_RCU_HEAD)
HAS_TYPE(kvfree_call_rcu, void (struct kvfree_rcu_head *, void *));
#elif defined(HAVE_KVFREE_CALL_RCU_POINTER)
HAS_TYPE(kvfree_call_rcu, void (struct rcu_head *, void *));
#else
HAS_TYPE(kvfree_call_rcu, void (struct rcu_head *, rcu_callback_t));
#endif
