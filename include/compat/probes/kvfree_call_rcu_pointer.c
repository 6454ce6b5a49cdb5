// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/rcupdate.h>

static_assert(__same_type(kvfree_call_rcu, void (struct rcu_head *, void *)));
