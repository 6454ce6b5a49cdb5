/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Part of ib_verbs_compat.h: rdma_cm.
 *
 * Old consumers connect and accept both inside their event handler and outside
 * it. Today the handler runs under a mutex of the ID, which rdma_connect() takes
 * and rdma_accept() wants held. So each handler is called through a relay that
 * notes which task is in the handler of which ID.
 *
 * A handler that is assigned to id->event_handler gets its relay from rdma_listen()
 * or rdma_resolve_addr(), or when the handler that assigned it returns. For one that
 * is assigned at any other time, a call counts as the handler's if it comes from
 * another module's work item, as all the core's events do.
 */
#ifndef IB_VERBS_COMPAT_CM_H
#define IB_VERBS_COMPAT_CM_H

#include <linux/module.h>
#include <linux/uaccess.h>
#include <net/net_namespace.h>
#include <rdma/ib_cm.h>
#include <rdma/rdma_cm.h>

#include "relay.h"

#define rdma_port_space rdma_ucm_port_space

#define IB_COMPAT_HANDLER_SECONDS 5

struct ib_compat_upcall {
	struct list_head link;
	struct rdma_cm_id *id;
	struct task_struct *task;
};

static inline int ib_compat_relay(int relay, struct rdma_cm_id *id, struct rdma_cm_event *event);

#define IB_COMPAT_DEFINE_CM_RELAY(n)						\
static inline int ib_compat_relay_##n(struct rdma_cm_id *id,			\
				      struct rdma_cm_event *event)		\
{										\
	return ib_compat_relay(n, id, event);					\
}
#define IB_COMPAT_NAME_CM_RELAY(n) ib_compat_relay_##n,

IB_COMPAT_EACH_RELAY(IB_COMPAT_DEFINE_CM_RELAY)

struct ib_compat_cm {
	rdma_cm_event_handler relays[IB_COMPAT_RELAYS];		/* those of one file serve all */
	rdma_cm_event_handler handlers[IB_COMPAT_RELAYS];	/* each is set once */
	spinlock_t lock;					/* for @upcalls */
	struct list_head upcalls;
	wait_queue_head_t returned;				/* from a handler */
};

/* Weak, so that the files of a module share one. */
extern struct ib_compat_cm ib_compat_cm;
struct ib_compat_cm ib_compat_cm __weak = {
	.relays = { IB_COMPAT_EACH_RELAY(IB_COMPAT_NAME_CM_RELAY) },
	.lock = __SPIN_LOCK_UNLOCKED(ib_compat_cm.lock),
	.upcalls = LIST_HEAD_INIT(ib_compat_cm.upcalls),
	.returned = __WAIT_QUEUE_HEAD_INITIALIZER(ib_compat_cm.returned),
};

/* NULL if all are taken. */
static inline rdma_cm_event_handler ib_compat_relay_for(rdma_cm_event_handler handler)
{
	rdma_cm_event_handler owner;
	int i;

	for (i = 0; i < IB_COMPAT_RELAYS; i++) {
		if (handler == ib_compat_cm.relays[i])
			return handler;
		owner = cmpxchg(&ib_compat_cm.handlers[i], NULL, handler);
		if (!owner || owner == handler)
			return ib_compat_cm.relays[i];
	}
	return NULL;
}

static inline struct rdma_cm_id *ib_compat_adopt_handler(struct rdma_cm_id *id)
{
	rdma_cm_event_handler handler = READ_ONCE(id->event_handler);

	if (handler)
		cmpxchg(&id->event_handler, handler, ib_compat_relay_for(handler) ?: handler);
	return id;
}

static inline int ib_compat_relay(int relay, struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct ib_compat_upcall upcall = { .id = id, .task = current };
	int ret;

	spin_lock(&ib_compat_cm.lock);
	list_add(&upcall.link, &ib_compat_cm.upcalls);
	spin_unlock(&ib_compat_cm.lock);

	ret = ib_compat_cm.handlers[relay](id, event);
	ib_compat_adopt_handler(id);

	spin_lock(&ib_compat_cm.lock);
	list_del(&upcall.link);
	spin_unlock(&ib_compat_cm.lock);
	wake_up_all(&ib_compat_cm.returned);
	return ret;
}

/* Whether @task is in the relay of @id. NULL stands for any. */
static inline bool ib_compat_in_relay(const struct task_struct *task, const struct rdma_cm_id *id)
{
	struct ib_compat_upcall *upcall;
	bool inside = false;

	spin_lock(&ib_compat_cm.lock);
	list_for_each_entry(upcall, &ib_compat_cm.upcalls, link)
		inside |= (!id || upcall->id == id) && (!task || upcall->task == task);
	spin_unlock(&ib_compat_cm.lock);
	return inside;
}

static inline bool ib_compat_has_relay(const struct rdma_cm_id *id)
{
	int i;

	for (i = 0; i < IB_COMPAT_RELAYS; i++)
		if (id->event_handler == ib_compat_cm.relays[i])
			return true;
	return false;
}

static inline bool ib_compat_in_foreign_work(void)
{
	struct work_struct *work = current_work();
	work_func_t function;

	/* The consumer's own may have freed its item by now. The core's do that last. */
	if (!work || get_kernel_nofault(function, &work->func))
		return false;
	return !__is_defined(MODULE) || !within_module((unsigned long)function, THIS_MODULE);
}

static inline bool ib_compat_in_handler(const struct rdma_cm_id *id)
{
	if (ib_compat_in_relay(current, NULL))
		return ib_compat_in_relay(current, id);
	return !ib_compat_has_relay(id) && !ib_compat_in_relay(NULL, id) &&
	       ib_compat_in_foreign_work();
}

static inline struct rdma_cm_id *ib_compat_create_id(rdma_cm_event_handler handler, void *context,
						     enum rdma_ucm_port_space ps,
						     enum ib_qp_type qp_type)
{
	/* An ID that is only ever bound needs no handler. */
	rdma_cm_event_handler relay = handler ? ib_compat_relay_for(handler) : NULL;

	if (handler && !relay)
		return ERR_PTR(-ENOSPC);
	return rdma_create_id(&init_net, relay, context, ps, qp_type);
}

/* Calls @step with the handler's mutex held. */
static inline int ib_compat_locked(int (*step)(struct rdma_cm_id *, struct rdma_conn_param *),
				   struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	int err;

	if (ib_compat_in_handler(id))
		return step(id, param);

	/* Old calls took no mutex, so the handler may be waiting for this one. */
	if (!wait_event_timeout(ib_compat_cm.returned, !ib_compat_in_relay(NULL, id),
				IB_COMPAT_HANDLER_SECONDS * HZ))
		return -EDEADLK;

	rdma_lock_handler(id);
	err = step(id, param);
	rdma_unlock_handler(id);
	return err;
}

static inline int ib_compat_connect(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	return ib_compat_locked(rdma_connect_locked, id, param);
}

static inline int ib_compat_accept(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	return ib_compat_locked(rdma_accept, id, param);
}

static inline int ib_compat_reject(struct rdma_cm_id *id, const void *private_data, u8 length)
{
	return rdma_reject(id, private_data, length, IB_CM_REJ_CONSUMER_DEFINED);
}

#endif
