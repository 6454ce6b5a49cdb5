// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* link/host.h, but for packets (traffic.c, queues.c, oversize.c) and connections (cm.c). */
#include <net/addrconf.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "ipoib.h"

struct ipoib_query {
	struct ipoib_priv *priv;
	union ib_gid dgid;
	struct rdma_dev_addr addr;
	int status;		/* -EINPROGRESS until addr is final */
};

struct ipoib_owned_ah {
	struct ipoib_ah shared;
	struct ipoib_hca *hca;
	struct rcu_head rcu;
	struct llist_node dead;
};

void ipoib_service(struct work_struct *work)
{
	struct ipoib_priv *priv = container_of(work, struct ipoib_priv, service.work);
	u32 again_ms;

	ipoib_report_too_big(priv);

	mutex_lock(&priv->mutex);
	again_ms = ipoib_link_service(priv->link, ktime_to_ms(ktime_get()));
	mutex_unlock(&priv->mutex);

	if (again_ms)
		queue_delayed_work(system_dfl_wq, &priv->service, msecs_to_jiffies(again_ms));
}

void ipoib_host_wake(struct ipoib_priv *priv)
{
	mod_delayed_work(system_dfl_wq, &priv->service, 0);
}

void ipoib_host_quiesce(void)
{
	synchronize_net();
}

bool ipoib_host_start(struct ipoib_priv *priv, const struct ib_gid_attr *source,
		      u16 pkey_index, const u64 *services, u32 service_count)
{
	struct ipoib_rdma_netdev *rn = priv->rn;

	rn->sgid_attr = source;
	rn->pkey_index = pkey_index;
	if (priv->ops->ib_dev_open(priv->dev)) {
		rn->sgid_attr = NULL;
		return false;
	}
	rdma_hold_gid_attr(source);

	if (ipoib_cm_listen(priv, services, service_count)) {
		ipoib_host_stop(priv);
		return false;
	}

	netif_tx_wake_all_queues(priv->dev);
	return true;
}

void ipoib_host_stop(struct ipoib_priv *priv)
{
	ipoib_queues_purge(priv);
	ipoib_cm_unlisten(priv);
	priv->ops->ib_dev_stop(priv->dev);
	rdma_put_gid_attr(priv->rn->sgid_attr);
	priv->rn->sgid_attr = NULL;
	ipoib_gid_released(priv->hca);
}

/*
 * On RoCEv2 an MGID is an IPv6 group. The lower device joins it, which tells
 * snooping switches, and which a software provider needs in order to see it.
 */
bool ipoib_host_join(struct ipoib_priv *priv, const struct ipoib_gid *mgid, bool broadcast)
{
	struct net_device *lower = priv->rn->lower;
	struct in6_addr group;
	union ib_gid gid;
	int err;

	memcpy(&group, mgid, sizeof(group));
	memcpy(&gid, mgid, sizeof(gid));

	err = ipv6_dev_mc_inc(lower, &group);
	if (!err) {
		err = priv->ops->attach_mcast(priv->dev, &gid, 0, broadcast);
		if (err)
			ipv6_dev_mc_dec(lower, &group);
	}

	ipoib_debug(priv, mcast_debug_level, "joining %pI6c: %d\n", mgid, err);
	return !err;
}

void ipoib_host_leave(struct ipoib_priv *priv, const struct ipoib_gid *mgid)
{
	struct in6_addr group;
	union ib_gid gid;
	int err;

	memcpy(&group, mgid, sizeof(group));
	memcpy(&gid, mgid, sizeof(gid));

	err = priv->ops->detach_mcast(priv->dev, &gid, 0);
	ipv6_dev_mc_dec(priv->rn->lower, &group);
	ipoib_debug(priv, mcast_debug_level, "leaving %pI6c: %d\n", mgid, err);
}

static void ipoib_query_done(int status, struct sockaddr *source, struct rdma_dev_addr *addr,
			     void *context)
{
	struct ipoib_query *query = context;

	/* Pairs with ipoib_host_query_state(). */
	smp_store_release(&query->status, status);
	ipoib_host_wake(query->priv);
}

/* Returns 0 if the MAC is known at once, else -EINPROGRESS or an error. */
static int ipoib_resolve(struct ipoib_query *query, u32 wait_ms)
{
	struct ipoib_rdma_netdev *rn = query->priv->rn;
	struct sockaddr_in6 from = { .sin6_family = AF_INET6 }, to = from;

	memcpy(&from.sin6_addr, &rn->sgid_attr->gid, sizeof(from.sin6_addr));
	memcpy(&to.sin6_addr, &query->dgid, sizeof(to.sin6_addr));

	if (ipv6_addr_is_multicast(&to.sin6_addr)) {
		ipv6_eth_mc_map(&to.sin6_addr, query->addr.dst_dev_addr);
		return 0;
	}

	/* The namespace and the device are taken from the GID. */
	query->addr.net = &init_net;
	query->addr.sgid_attr = rn->sgid_attr;
	return rdma_resolve_ip((struct sockaddr *)&from, (struct sockaddr *)&to, &query->addr,
			       wait_ms, ipoib_query_done, true, query) ?: -EINPROGRESS;
}

struct ipoib_query *ipoib_host_query(struct ipoib_priv *priv, const struct ipoib_gid *gid,
				     u32 wait_ms)
{
	struct ipoib_query *query;
	int status;

	query = kzalloc(sizeof(*query), GFP_KERNEL);
	if (!query)
		return NULL;

	query->priv = priv;
	memcpy(&query->dgid, gid, sizeof(query->dgid));
	query->status = -EINPROGRESS;
	status = ipoib_resolve(query, wait_ms);
	if (status != -EINPROGRESS)
		query->status = status;
	return query;
}

enum ipoib_query_state ipoib_host_query_state(struct ipoib_query *query)
{
	/* Pairs with ipoib_query_done(). */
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
	rdma_addr_cancel(&query->addr);
	kfree(query);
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
	struct ipoib_rdma_netdev *rn = query->priv->rn;
	struct rdma_ah_attr attr = {
		.type = RDMA_AH_ATTR_TYPE_ROCE,
		.port_num = rn->rn.port_num,
	};
	struct ipoib_owned_ah *owned;
	struct ipoib_ah *ah;

	ipoib_debug(query->priv, debug_level, "path to %pI6c: %d\n", &query->dgid, query->status);
	if (query->status)
		return NULL;

	owned = kzalloc(sizeof(*owned), GFP_KERNEL);
	if (!owned)
		return NULL;

	owned->hca = query->priv->hca;
	ah = &owned->shared;
	kref_init(&ah->ref);
	ah->release = ipoib_release_ah;
	ah->dgid = query->dgid;
	memcpy(ah->dmac, query->addr.dst_dev_addr, ETH_ALEN);

	memcpy(attr.roce.dmac, ah->dmac, ETH_ALEN);
	rdma_ah_set_grh(&attr, &ah->dgid, 0, rn->sgid_attr->index, IPV6_DEFAULT_HOPLIMIT, 0);
	attr.grh.sgid_attr = rn->sgid_attr;
	ah->ah = rdma_create_ah(rn->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(ah->ah)) {
		kfree(owned);
		return NULL;
	}
	return ah;
}

static void ipoib_put_ah_rcu(struct rcu_head *rcu)
{
	ipoib_ah_put(&container_of(rcu, struct ipoib_owned_ah, rcu)->shared);
}

void ipoib_host_free_ah(struct ipoib_ah *ah)
{
	call_rcu(&container_of(ah, struct ipoib_owned_ah, shared)->rcu, ipoib_put_ah_rcu);
}
