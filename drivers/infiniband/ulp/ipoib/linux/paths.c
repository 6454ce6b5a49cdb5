// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What all of the core's queries share, and the address handles that they lead to. */
#include "ipoib.h"

struct ipoib_owned_ah {
	struct ipoib_ah shared;
	struct sa_path_rec path;
	struct ipoib_hca *hca;
	struct rcu_head rcu;
	struct llist_node dead;
};

void ipoib_query_end(struct ipoib_query *query, int status)
{
	/* Pairs with ipoib_host_query_state(). */
	smp_store_release(&query->status, status);
	ipoib_host_wake(query->priv);
}

enum ipoib_query_state ipoib_host_query_state(struct ipoib_query *query)
{
	/* Pairs with ipoib_query_end(). */
	switch (smp_load_acquire(&query->status)) {
	case -EINPROGRESS:
		return IPOIB_QUERY_PENDING;
	case -ETIMEDOUT:
		return IPOIB_QUERY_TIMED_OUT;
	default:
		return IPOIB_QUERY_ENDED;
	}
}

void ipoib_host_free_query(struct ipoib_query *query)
{
	query->free(query);
}

void ipoib_reap_ahs(struct work_struct *work)
{
	struct ipoib_hca *hca = container_of(work, struct ipoib_hca, reaper);
	struct ipoib_owned_ah *owned, *next;

	llist_for_each_entry_safe(owned, next, llist_del_all(&hca->dead_ahs), dead) {
		rdma_destroy_ah(owned->shared.ah, RDMA_DESTROY_AH_SLEEPABLE);
		kfree(owned);
	}
}

/* The last reference goes in a softirq, where not every provider can destroy a handle. */
static void ipoib_release_ah(struct kref *ref)
{
	struct ipoib_owned_ah *owned = container_of(ref, struct ipoib_owned_ah, shared.ref);
	struct ipoib_hca *hca = owned->hca;

	llist_add(&owned->dead, &hca->dead_ahs);
	queue_work(system_dfl_wq, &hca->reaper);
}

struct ipoib_ah *ipoib_host_create_ah(struct ipoib_query *query)
{
	struct ipoib_priv *priv = query->priv;
	int status = READ_ONCE(query->status);
	struct rdma_ah_attr attr = {};
	struct ipoib_owned_ah *owned;
	struct ipoib_ah *ah;

	ipoib_debug(priv, debug_level, "path to %pI6c: %d\n", &query->path.dgid, status);
	owned = status ? NULL : kzalloc(sizeof(*owned), GFP_KERNEL);
	if (!owned || query->describe(query, &attr)) {
		kfree(owned);
		return NULL;
	}

	owned->hca = priv->hca;
	owned->path = query->path;
	ah = &owned->shared;
	kref_init(&ah->ref);
	ah->release = ipoib_release_ah;
	ah->dgid = query->path.dgid;
	if (attr.type == RDMA_AH_ATTR_TYPE_ROCE)
		memcpy(ah->dmac, attr.roce.dmac, ETH_ALEN);
	ah->ah = rdma_create_ah(priv->rn->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	rdma_destroy_ah_attr(&attr);
	if (IS_ERR(ah->ah)) {
		kfree(owned);
		return NULL;
	}
	return ah;
}

/* For a connection's REQ. */
const struct sa_path_rec *ipoib_ah_path(const struct ipoib_ah *ah)
{
	return &container_of(ah, struct ipoib_owned_ah, shared)->path;
}

static void ipoib_put_ah_rcu(struct rcu_head *rcu)
{
	ipoib_ah_put(&container_of(rcu, struct ipoib_owned_ah, rcu)->shared);
}

void ipoib_host_free_ah(struct ipoib_ah *ah)
{
	call_rcu(&container_of(ah, struct ipoib_owned_ah, shared)->rcu, ipoib_put_ah_rcu);
}
