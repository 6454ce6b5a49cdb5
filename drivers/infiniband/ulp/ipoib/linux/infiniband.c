// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An InfiniBand port: what its SM has set, and the questions that go to the SA. */
#include <linux/ethtool.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <rdma/ib_cache.h>

#include <compat/sa.h>

#include "ipoib.h"

#define IPOIB_FULL_MEMBER	BIT(FULLMEMBER_JOIN)
/* Unlike a non-member, it can make the group. */
#define IPOIB_SENDING_MEMBER	BIT(SENDONLY_FULLMEMBER_JOIN)

#define IPOIB_WHO_JOINS		(IB_SA_MCMEMBER_REC_MGID | IB_SA_MCMEMBER_REC_PORT_GID | \
				 IB_SA_MCMEMBER_REC_PKEY | IB_SA_MCMEMBER_REC_JOIN_STATE)
/* RFC 4391, section 10: in all of these a group is like the broadcast group. */
#define IPOIB_GROUP_TERMS	(IB_SA_MCMEMBER_REC_QKEY | IB_SA_MCMEMBER_REC_SL | \
				 IB_SA_MCMEMBER_REC_MTU_SELECTOR | IB_SA_MCMEMBER_REC_MTU | \
				 IB_SA_MCMEMBER_REC_RATE_SELECTOR | IB_SA_MCMEMBER_REC_RATE | \
				 IB_SA_MCMEMBER_REC_TRAFFIC_CLASS | IB_SA_MCMEMBER_REC_FLOW_LABEL | \
				 IB_SA_MCMEMBER_REC_HOP_LIMIT)

struct ipoib_path_query {
	struct ipoib_query query;
	struct ib_sa_query *asked;
	int id;
	struct completion done;
};

struct ipoib_join {
	struct ipoib_query query;
	struct ib_sa_multicast *member;
	struct ib_sa_mcmember_rec group;	/* once it has succeeded */
	bool is_broadcast;
	bool receives;
};

struct ib_sa_client ipoib_sa_client;

static void ipoib_infiniband_gather(struct ipoib_priv *priv, struct ipoib_facts *facts,
				    struct ipoib_source *sources)
{
	struct ib_device *device = priv->hca->device;
	u32 port = priv->rn->rn.port_num;
	const struct ib_gid_attr *entry;
	struct ib_port_attr attr;
	int index;

	facts->port_mtu = ib_mtu_enum_to_int(priv->hca->max_mtu);
	/* A port that does not answer is one with no GID, which the core asks again. */
	facts->lower_up = true;
	if (ib_query_port(device, port, &attr))
		return;
	facts->lower_up = attr.state == IB_PORT_ACTIVE;
	facts->lid = attr.lid;

	for (index = 0; index < attr.gid_tbl_len; index++) {
		entry = rdma_get_gid_attr(device, port, index);
		if (IS_ERR(entry))
			continue;
		memcpy(&sources[facts->source_count].gid, &entry->gid, sizeof(entry->gid));
		sources[facts->source_count].entry = entry;
		if (++facts->source_count == IPOIB_MAX_SOURCES)
			break;
	}
}

static u32 ipoib_infiniband_speed(struct ipoib_priv *priv)
{
	/* Of a lane, for each bit of enum ib_port_speed. */
	static const u32 megabits[] = {
		2500, 5000, 10000, 10000, 14000, 25000, 50000, 100000, 200000
	};
	struct ib_port_attr attr;

	if (ib_query_port(priv->hca->device, priv->rn->rn.port_num, &attr) ||
	    ib_width_enum_to_int(attr.active_width) < 0 || !attr.active_speed ||
	    ilog2(attr.active_speed) >= ARRAY_SIZE(megabits))
		return SPEED_UNKNOWN;
	return megabits[ilog2(attr.active_speed)] * ib_width_enum_to_int(attr.active_width);
}

static const struct ipoib_port_ops ipoib_infiniband_ops = {
	.kind = IPOIB_INFINIBAND,
	.gather = ipoib_infiniband_gather,
	.speed = ipoib_infiniband_speed,
};

/* Plans a parent interface on this port, if it is InfiniBand. */
bool ipoib_infiniband_plan(struct ipoib_hca *hca, u32 port, struct ipoib_plan *plan)
{
	u16 first;

	if (!rdma_protocol_ib(hca->device, port) || ib_query_pkey(hca->device, port, 0, &first))
		return false;
	plan->hca = hca;
	plan->port = port;
	plan->port_ops = &ipoib_infiniband_ops;
	plan->pkey = ipoib_full_pkey(first) ?: IPOIB_DEFAULT_PKEY;
	return true;
}

/* Under RCU. The interface that has @address, if that is @dev or above it. */
static struct net_device *ipoib_holder_of(struct net_device *dev, const struct sockaddr *address)
{
	const struct sockaddr_in6 *ipv6 = (const struct sockaddr_in6 *)address;
	const struct sockaddr_in *ipv4 = (const struct sockaddr_in *)address;
	struct net_device *holder = NULL;

	if (address->sa_family == AF_INET)
		holder = __ip_dev_find(dev_net(dev), ipv4->sin_addr.s_addr, false);
	else if (address->sa_family == AF_INET6)
		holder = ipv6_dev_find(dev_net(dev), &ipv6->sin6_addr, dev);
	return holder && (holder == dev || netdev_has_upper_dev_all_rcu(dev, holder)) ? holder : NULL;
}

/* The interface, held, that rdma_cm's connection request is for. @gid may be NULL. */
struct net_device *ipoib_infiniband_find(struct ib_device *device, u32 port, u16 pkey,
					 const union ib_gid *gid, const struct sockaddr *address,
					 void *hca)
{
	struct net_device *holder = NULL, *first = NULL;
	struct ipoib_priv *priv;

	rcu_read_lock();
	list_for_each_entry_rcu(priv, &((struct ipoib_hca *)hca)->interfaces, hca_node) {
		struct net_device *dev = priv->dev;

		if (priv->port_ops != &ipoib_infiniband_ops || priv->origin == IPOIB_BY_UPPER ||
		    priv->rn->rn.port_num != port || priv->rn->pkey != ipoib_full_pkey(pkey) ||
		    (gid && memcmp(gid, &ipoib_dev_address(dev)->gid, sizeof(*gid))))
			continue;
		first = first ?: netdev_master_upper_dev_get_rcu(dev) ?: dev;
		holder = holder ?: ipoib_holder_of(dev, address);
	}
	holder = holder ?: first;
	dev_hold(holder);
	rcu_read_unlock();
	return holder;
}

/* ib_sa has no way to an SA before the port has an SM, which is as good as silence. */
static int ipoib_sa_status(int status)
{
	return status == -EAGAIN ? -ETIMEDOUT : status;
}

static void ipoib_path_found(int status, struct sa_path_rec *path, compat_path_count count,
			     void *context)
{
	struct ipoib_path_query *asking = context;

	if (!status)
		asking->query.path = *path;
	ipoib_query_end(&asking->query, status);
	complete(&asking->done);
}

static int ipoib_path_describe(struct ipoib_query *query, struct rdma_ah_attr *attr)
{
	struct rdma_netdev *rn = &query->priv->rn->rn;

	return ib_init_ah_attr_from_path(rn->hca, rn->port_num, &query->path, attr, NULL);
}

static void ipoib_path_free(struct ipoib_query *query)
{
	struct ipoib_path_query *asking = container_of(query, struct ipoib_path_query, query);

	/* Once it has ended, its ID and its address may both be another query's. */
	if (READ_ONCE(query->status) == -EINPROGRESS)
		ib_sa_cancel_query(asking->id, asking->asked);
	if (asking->id >= 0)
		wait_for_completion(&asking->done);
	kfree(asking);
}

struct ipoib_query *ipoib_host_ask_path(struct ipoib_priv *priv, const struct ipoib_gid *gid,
					u16 lid, u32 wait_ms)
{
	struct ipoib_path_query *asking = kzalloc(sizeof(*asking), GFP_KERNEL);
	struct ipoib_rdma_netdev *rn = priv->rn;
	struct sa_path_rec wanted = {
		.rec_type = SA_PATH_REC_TYPE_IB,
		.sgid = rn->sgid_attr->gid,
		.pkey = cpu_to_be16(rn->pkey),
		.numb_path = 1,
		.traffic_class = priv->broadcast.traffic_class,
	};

	if (!asking)
		return NULL;
	if (gid)
		memcpy(&wanted.dgid, gid, sizeof(*gid));
	else
		sa_path_set_dlid(&wanted, lid);

	asking->query = (struct ipoib_query) {
		.priv = priv,
		.status = -EINPROGRESS,
		.path = wanted,
		.describe = ipoib_path_describe,
		.free = ipoib_path_free,
	};
	init_completion(&asking->done);
	asking->id = ib_sa_path_rec_get(&ipoib_sa_client, rn->rn.hca, rn->rn.port_num, &wanted,
					(gid ? IB_SA_PATH_REC_DGID : IB_SA_PATH_REC_DLID) |
					IB_SA_PATH_REC_SGID | IB_SA_PATH_REC_PKEY |
					IB_SA_PATH_REC_NUMB_PATH | IB_SA_PATH_REC_TRAFFIC_CLASS,
					wait_ms, GFP_KERNEL, ipoib_path_found, asking, &asking->asked);
	if (asking->id < 0)
		asking->query.status = ipoib_sa_status(asking->id);
	return &asking->query;
}

/* Comes again, with an error, if the SA may have forgotten. Returning one would free @member. */
static int ipoib_joined(int status, struct ib_sa_multicast *member)
{
	struct ipoib_join *join = member->context;
	struct ipoib_priv *priv = join->query.priv;

	if (status)
		ipoib_debug(priv, mcast_debug_level, "no member of %pI6c: %d\n",
			    &join->query.path.dgid, status);
	else
		join->group = member->rec;
	ipoib_query_end(&join->query, ipoib_sa_status(status));
	if (join->receives)
		ipoib_update_soon(priv);
	return 0;
}

static int ipoib_join_describe(struct ipoib_query *query, struct rdma_ah_attr *attr)
{
	struct ipoib_join *join = container_of(query, struct ipoib_join, query);
	struct rdma_netdev *rn = &query->priv->rn->rn;

	return ib_init_ah_from_mcmember(rn->hca, rn->port_num, &join->group, NULL, IB_GID_TYPE_IB,
					attr);
}

static void ipoib_join_free(struct ipoib_query *query)
{
	struct ipoib_join *join = container_of(query, struct ipoib_join, query);

	ib_sa_free_multicast(join->member);
	kfree(join);
}

static struct ipoib_query *ipoib_join(struct ipoib_priv *priv, struct ib_sa_mcmember_rec *wanted,
				      bool is_broadcast)
{
	struct ipoib_join *join = kzalloc(sizeof(*join), GFP_KERNEL);
	struct rdma_netdev *rn = &priv->rn->rn;

	if (!join)
		return NULL;
	join->query = (struct ipoib_query) {
		.priv = priv,
		.status = -EINPROGRESS,
		.path.dgid = wanted->mgid,
		.describe = ipoib_join_describe,
		.free = ipoib_join_free,
	};
	join->is_broadcast = is_broadcast;
	join->receives = wanted->join_state == IPOIB_FULL_MEMBER;
	join->member = ib_sa_join_multicast(&ipoib_sa_client, rn->hca, rn->port_num, wanted,
					    IPOIB_WHO_JOINS | (is_broadcast ? 0 : IPOIB_GROUP_TERMS),
					    GFP_KERNEL, ipoib_joined, join);
	if (!IS_ERR(join->member))
		return &join->query;
	kfree(join);
	return NULL;
}

struct ipoib_query *ipoib_host_join_broadcast(struct ipoib_priv *priv,
					      const struct ipoib_gid *source,
					      const struct ipoib_gid *mgid)
{
	struct ib_sa_mcmember_rec wanted = {
		.pkey = cpu_to_be16(priv->rn->pkey),
		.join_state = IPOIB_FULL_MEMBER,
	};

	memcpy(&wanted.mgid, mgid, sizeof(*mgid));
	memcpy(&wanted.port_gid, source, sizeof(*source));
	return ipoib_join(priv, &wanted, true);
}

struct ipoib_query *ipoib_host_join(struct ipoib_priv *priv, const struct ipoib_gid *mgid,
				    bool only_to_send)
{
	struct ib_sa_mcmember_rec wanted = priv->broadcast;

	memcpy(&wanted.mgid, mgid, sizeof(*mgid));
	wanted.mlid = 0;
	wanted.mtu_selector = IB_SA_EQ;
	wanted.rate_selector = IB_SA_EQ;
	wanted.join_state = only_to_send ? IPOIB_SENDING_MEMBER : IPOIB_FULL_MEMBER;
	return ipoib_join(priv, &wanted, false);
}

bool ipoib_host_has_member(struct ipoib_priv *priv, const struct ipoib_gid *mgid)
{
	struct ib_sa_mcmember_rec group;
	union ib_gid gid;

	memcpy(&gid, mgid, sizeof(gid));
	return !ib_sa_get_mcmember_rec(priv->rn->rn.hca, priv->rn->rn.port_num, &gid, &group) &&
	       (group.join_state & IPOIB_FULL_MEMBER);
}

bool ipoib_host_group_terms(struct ipoib_query *query, struct ipoib_group_terms *terms)
{
	struct ipoib_join *join = container_of(query, struct ipoib_join, query);

	/* Pairs with ipoib_query_end(). */
	if (smp_load_acquire(&query->status))
		return false;
	if (join->is_broadcast)
		query->priv->broadcast = join->group;
	terms->qkey = be32_to_cpu(join->group.qkey);
	terms->mtu = max(ib_mtu_enum_to_int(join->group.mtu), 0);
	terms->lid = be16_to_cpu(join->group.mlid);
	terms->flow_label = be32_to_cpu(join->group.flow_label);
	terms->rate = join->group.rate;
	terms->sl = join->group.sl;
	terms->traffic_class = join->group.traffic_class;
	terms->hop_limit = join->group.hop_limit;
	return true;
}
