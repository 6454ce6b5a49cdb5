/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Part of ib_verbs_compat.h: rdma_cm.
 *
 * Old consumers connect and accept both inside their event handler and outside
 * it. Today the handler runs under a mutex of the ID, which rdma_connect() takes
 * and rdma_accept() wants held. So each handler is called through a relay that
 * notes which task is in the handler of which ID.
 */
#ifndef IB_VERBS_COMPAT_CM_H
#define IB_VERBS_COMPAT_CM_H

#include <net/net_namespace.h>
#include <rdma/ib_cm.h>
#include <rdma/rdma_cm.h>

#include "relay.h"

#define rdma_port_space rdma_ucm_port_space

struct ib_compat_upcall {
	struct list_head link;
	struct rdma_cm_id *id;
	struct task_struct *task;
};

struct ib_compat_cm {
	rdma_cm_event_handler handlers[IB_COMPAT_RELAYS];	/* each is set once */
	spinlock_t lock;					/* for @upcalls */
	struct list_head upcalls;
};

/* Weak, so that the files of a module share one. */
extern struct ib_compat_cm ib_compat_cm;
struct ib_compat_cm ib_compat_cm __weak = {
	.lock = __SPIN_LOCK_UNLOCKED(ib_compat_cm.lock),
	.upcalls = LIST_HEAD_INIT(ib_compat_cm.upcalls),
};

static inline int ib_compat_relay(int relay, struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct ib_compat_upcall upcall = { .id = id, .task = current };
	int ret;

	spin_lock(&ib_compat_cm.lock);
	list_add(&upcall.link, &ib_compat_cm.upcalls);
	spin_unlock(&ib_compat_cm.lock);

	ret = ib_compat_cm.handlers[relay](id, event);

	spin_lock(&ib_compat_cm.lock);
	list_del(&upcall.link);
	spin_unlock(&ib_compat_cm.lock);
	return ret;
}

#define IB_COMPAT_DEFINE_CM_RELAY(n)						\
static inline int ib_compat_relay_##n(struct rdma_cm_id *id,			\
				      struct rdma_cm_event *event)		\
{										\
	return ib_compat_relay(n, id, event);					\
}
#define IB_COMPAT_NAME_CM_RELAY(n) ib_compat_relay_##n,

IB_COMPAT_EACH_RELAY(IB_COMPAT_DEFINE_CM_RELAY)

static inline bool ib_compat_in_handler(const struct rdma_cm_id *id)
{
	struct ib_compat_upcall *upcall;
	bool inside = false;

	spin_lock(&ib_compat_cm.lock);
	list_for_each_entry(upcall, &ib_compat_cm.upcalls, link)
		inside |= upcall->id == id && upcall->task == current;
	spin_unlock(&ib_compat_cm.lock);
	return inside;
}

static inline struct rdma_cm_id *ib_compat_create_id(rdma_cm_event_handler handler, void *context,
						     enum rdma_ucm_port_space ps,
						     enum ib_qp_type qp_type)
{
	static const rdma_cm_event_handler relays[IB_COMPAT_RELAYS] = {
		IB_COMPAT_EACH_RELAY(IB_COMPAT_NAME_CM_RELAY)
	};
	rdma_cm_event_handler owner;
	int i;

	/* An ID that is only ever bound needs no handler. */
	if (!handler)
		return rdma_create_id(&init_net, NULL, context, ps, qp_type);

	for (i = 0; i < IB_COMPAT_RELAYS; i++) {
		owner = cmpxchg(&ib_compat_cm.handlers[i], NULL, handler);
		if (!owner || owner == handler)
			return rdma_create_id(&init_net, relays[i], context, ps, qp_type);
	}
	return ERR_PTR(-ENOSPC);
}

static inline int ib_compat_connect(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	return ib_compat_in_handler(id) ? rdma_connect_locked(id, param) : rdma_connect(id, param);
}

static inline int ib_compat_accept(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	int err;

	if (ib_compat_in_handler(id))
		return rdma_accept(id, param);

	rdma_lock_handler(id);
	err = rdma_accept(id, param);
	rdma_unlock_handler(id);
	return err;
}

static inline int ib_compat_reject(struct rdma_cm_id *id, const void *private_data, u8 length)
{
	return rdma_reject(id, private_data, length, IB_CM_REJ_CONSUMER_DEFINED);
}

#endif
