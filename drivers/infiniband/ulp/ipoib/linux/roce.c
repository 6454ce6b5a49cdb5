// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A RoCEv2 port: its lower device has the GIDs, the MTU, the neighbours and the groups. */
#include <linux/ethtool.h>
#include <net/addrconf.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "ipoib.h"

/* Waits between looks for a lost default GID, each twice the last: 10 s in all. */
#define IPOIB_FIRST_RESCAN_MS	10
#define IPOIB_LAST_RESCAN_MS	5120

struct ipoib_neighbour {
	struct ipoib_query query;
	struct rdma_dev_addr addr;
};

/*
 * Under RTNL. ib_device_get_netdev() is not exported by every kernel, and
 * ib_device_get_by_netdev() names no port and only one of an interface's devices.
 */
static struct net_device *ipoib_port_netdev(struct ib_device *device, u32 port)
{
	struct net_device *lower;

	if (!rdma_protocol_roce_udp_encap(device, port))
		return NULL;

	rcu_read_lock();
	lower = rcu_dereference(device->port_data[port].netdev);
	dev_hold(lower);
	rcu_read_unlock();
	if (!lower && device->ops.get_netdev)
		lower = device->ops.get_netdev(device, port);
	if (!lower)
		return NULL;

	if (lower->reg_state != NETREG_REGISTERED) {
		dev_put(lower);
		return NULL;
	}
	/* RTNL keeps it registered. */
	dev_put(lower);
	return lower;
}

static bool ipoib_lacks_default_gid(struct ib_device *device)
{
	union ib_gid gid;
	u32 port;

	rdma_for_each_port(device, port)
		if (rdma_protocol_roce_udp_encap(device, port) &&
		    rdma_query_gid(device, port, 0, &gid))
			return true;
	return false;
}

static void ipoib_rescan(struct work_struct *work)
{
	struct ipoib_hca *hca = container_of(work, struct ipoib_hca, rescan.work);
	unsigned int wait_ms = 2 * READ_ONCE(hca->rescan_ms);

	if (!ipoib_lacks_default_gid(hca->device))
		return;

	rdma_roce_rescan_device(hca->device);
	WRITE_ONCE(hca->rescan_ms, wait_ms);
	if (wait_ms <= IPOIB_LAST_RESCAN_MS)
		queue_delayed_work(system_dfl_wq, &hca->rescan, msecs_to_jiffies(wait_ms));
}

/*
 * When a MAC changes, the RDMA core replaces the GID that it made from it. If an
 * interface still holds the old one, the new one finds its place taken, and the
 * core does not try again. The last references go a while after this call.
 */
static void ipoib_roce_stopped(struct ipoib_priv *priv)
{
	struct ipoib_hca *hca = priv->hca;

	WRITE_ONCE(hca->rescan_ms, IPOIB_FIRST_RESCAN_MS);
	mod_delayed_work(system_dfl_wq, &hca->rescan, msecs_to_jiffies(IPOIB_FIRST_RESCAN_MS));
}

void ipoib_roce_init(struct ipoib_hca *hca)
{
	INIT_DELAYED_WORK(&hca->rescan, ipoib_rescan);
}

/* However many addresses there are, @preferred finds room. */
static u32 ipoib_gather_sources(struct ipoib_rdma_netdev *rn, const struct ipoib_gid *preferred,
				struct ipoib_source *sources)
{
	struct inet6_dev *idev = __in6_dev_get(rn->lower);
	const struct ib_gid_attr *entry;
	struct inet6_ifaddr *ifa;
	u32 count = 0;

	if (!idev)
		return 0;

	rcu_read_lock();
	list_for_each_entry_rcu(ifa, &idev->addr_list, if_list) {
		u32 flags = READ_ONCE(ifa->flags);
		union ib_gid gid;

		if (!(ipv6_addr_type(&ifa->addr) & IPV6_ADDR_LINKLOCAL) ||
		    flags & IFA_F_DADFAILED)
			continue;

		memcpy(&gid, &ifa->addr, sizeof(gid));
		if (count == IPOIB_MAX_SOURCES - 1 && memcmp(&gid, preferred, sizeof(gid)))
			continue;
		entry = flags & IFA_F_TENTATIVE ? NULL :
			rdma_find_gid_by_port(rn->rn.hca, &gid, IB_GID_TYPE_ROCE_UDP_ENCAP,
					      rn->rn.port_num, rn->lower);
		memcpy(&sources[count].gid, &gid, sizeof(gid));
		sources[count].entry = IS_ERR(entry) ? NULL : entry;
		if (++count == IPOIB_MAX_SOURCES)
			break;
	}
	rcu_read_unlock();
	return count;
}

static void ipoib_roce_gather(struct ipoib_priv *priv, struct ipoib_facts *facts,
			      struct ipoib_source *sources)
{
	struct net_device *lower = priv->rn->lower;
	enum ib_mtu port_mtu = iboe_get_mtu(lower->mtu) ?: IB_MTU_256;
	enum ib_port_state state;

	/* A port can be down on an interface that is up. The cache is ahead of the port's events. */
	facts->lower_up = netif_running(lower) && netif_oper_up(lower) &&
			  !ib_get_cached_port_state(priv->hca->device, priv->rn->rn.port_num, &state) &&
			  state == IB_PORT_ACTIVE;
	facts->lower_mtu = lower->mtu;
	facts->port_mtu = ib_mtu_enum_to_int(min(port_mtu, priv->hca->max_mtu));
	facts->source_count = ipoib_gather_sources(priv->rn, &facts->preferred, sources);
}

static u32 ipoib_roce_speed(struct ipoib_priv *priv)
{
	struct ethtool_link_ksettings lower;

	return __ethtool_get_link_ksettings(priv->rn->lower, &lower) ? SPEED_UNKNOWN :
								       lower.base.speed;
}

/*
 * An MGID is an IPv6 group. The lower device joins it, which tells snooping
 * switches, and which a software provider needs in order to see it.
 */
static int ipoib_roce_listen(struct ipoib_priv *priv, const union ib_gid *mgid)
{
	return ipv6_dev_mc_inc(priv->rn->lower, (const struct in6_addr *)mgid);
}

static void ipoib_roce_unlisten(struct ipoib_priv *priv, const union ib_gid *mgid)
{
	ipv6_dev_mc_dec(priv->rn->lower, (const struct in6_addr *)mgid);
}

static const struct ipoib_port_ops ipoib_roce_ops = {
	.kind = IPOIB_ROCE,
	.gather = ipoib_roce_gather,
	.speed = ipoib_roce_speed,
	.stopped = ipoib_roce_stopped,
	.listen = ipoib_roce_listen,
	.unlisten = ipoib_roce_unlisten,
};

/* Plans a parent interface on this port, if it is RoCEv2. */
bool ipoib_roce_plan(struct ipoib_hca *hca, u32 port, struct ipoib_plan *plan)
{
	plan->hca = hca;
	plan->port = port;
	plan->port_ops = &ipoib_roce_ops;
	plan->lower = ipoib_port_netdev(hca->device, port);
	plan->pkey = IPOIB_DEFAULT_PKEY;
	return plan->lower;
}

/* The same on the port of @lower, if it has one. */
bool ipoib_roce_plan_on(struct net_device *lower, struct ipoib_plan *plan)
{
	struct ipoib_hca *hca;
	u32 port;

	list_for_each_entry(hca, &ipoib_hcas, node)
		rdma_for_each_port(hca->device, port)
			if (ipoib_roce_plan(hca, port, plan) && plan->lower == lower)
				return true;
	return false;
}

static void ipoib_neighbour_found(int status, struct sockaddr *source, struct rdma_dev_addr *addr,
				  void *query)
{
	ipoib_query_end(query, status);
}

/* Returns 0 if the MAC is known at once, else -EINPROGRESS or an error. */
static int ipoib_resolve(struct ipoib_neighbour *neighbour, u32 wait_ms)
{
	struct sockaddr_in6 from = { .sin6_family = AF_INET6 }, to = from;
	struct ipoib_query *query = &neighbour->query;

	memcpy(&from.sin6_addr, &query->path.sgid, sizeof(from.sin6_addr));
	memcpy(&to.sin6_addr, &query->path.dgid, sizeof(to.sin6_addr));

	if (ipv6_addr_is_multicast(&to.sin6_addr)) {
		ipv6_eth_mc_map(&to.sin6_addr, neighbour->addr.dst_dev_addr);
		return 0;
	}

	/* The namespace and the device are taken from the GID. */
	neighbour->addr.net = &init_net;
	neighbour->addr.sgid_attr = query->priv->rn->sgid_attr;
	return rdma_resolve_ip((struct sockaddr *)&from, (struct sockaddr *)&to, &neighbour->addr,
			       wait_ms, ipoib_neighbour_found, true, query) ?: -EINPROGRESS;
}

static int ipoib_neighbour_describe(struct ipoib_query *query, struct rdma_ah_attr *attr)
{
	struct ipoib_neighbour *neighbour = container_of(query, struct ipoib_neighbour, query);
	struct ipoib_rdma_netdev *rn = query->priv->rn;

	sa_path_set_dmac(&query->path, neighbour->addr.dst_dev_addr);
	attr->type = RDMA_AH_ATTR_TYPE_ROCE;
	attr->port_num = rn->rn.port_num;
	memcpy(attr->roce.dmac, neighbour->addr.dst_dev_addr, ETH_ALEN);
	rdma_hold_gid_attr(rn->sgid_attr);
	rdma_move_grh_sgid_attr(attr, &query->path.dgid, 0, IPV6_DEFAULT_HOPLIMIT, 0, rn->sgid_attr);
	return 0;
}

static void ipoib_neighbour_free(struct ipoib_query *query)
{
	struct ipoib_neighbour *neighbour = container_of(query, struct ipoib_neighbour, query);

	rdma_addr_cancel(&neighbour->addr);
	kfree(neighbour);
}

struct ipoib_query *ipoib_host_find_neighbour(struct ipoib_priv *priv, const struct ipoib_gid *gid,
					      u32 wait_ms)
{
	struct ipoib_neighbour *neighbour = kzalloc(sizeof(*neighbour), GFP_KERNEL);
	struct ipoib_query *query;
	int status;

	if (!neighbour)
		return NULL;

	query = &neighbour->query;
	*query = (struct ipoib_query) {
		.priv = priv,
		.status = -EINPROGRESS,
		.path = {
			.rec_type = SA_PATH_REC_TYPE_ROCE_V2,
			.sgid = priv->rn->sgid_attr->gid,
			.pkey = cpu_to_be16(priv->rn->pkey),
			.hop_limit = IPV6_DEFAULT_HOPLIMIT,
			.reversible = 1,
			.mtu = IB_MTU_4096,
			.packet_life_time = ipoib_get_cm_terms()->life_time,
		},
		.describe = ipoib_neighbour_describe,
		.free = ipoib_neighbour_free,
	};
	memcpy(&query->path.dgid, gid, sizeof(*gid));
	status = ipoib_resolve(neighbour, wait_ms);
	if (status != -EINPROGRESS)
		query->status = status;
	return query;
}
