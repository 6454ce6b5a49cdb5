// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* GIDs tie devices to interfaces. A packet finds its device among its namespace's GIDs. */
#include <linux/if_macvlan.h>
#include <net/l3mdev.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "rxe.h"

struct rxe_gid_entry {
	struct rxe_tenant tenant;
	struct list_head in_device;	/* changed under ib_core's lock of the GID table */
	struct net_device *netdev;	/* ib_core holds it for a grace period more */
	struct ib_gid_attr attr;
	struct rcu_head rcu;
};

static int rxe_add_gid(const struct ib_gid_attr *attr, void **context)
{
	struct rxe_gid_entry *entry = kzalloc(sizeof(*entry), GFP_KERNEL);
	struct rxe_host_device *rxe = to_rxe(attr->device);
	int err;

	if (!entry)
		return -ENOMEM;
	entry->tenant.rxe = rxe;
	entry->netdev = rcu_dereference_protected(attr->ndev, true);
	entry->attr = *attr;
	err = rxe_net_enter(&entry->tenant, entry->netdev, RXE_AS_GID);
	if (err) {
		kfree(entry);
		return err;
	}

	*context = entry;
	list_add_tail_rcu(&entry->in_device, &rxe->gids);
	rxe_default_gid_check(rxe);
	return 0;
}

static int rxe_del_gid(const struct ib_gid_attr *attr, void **context)
{
	struct rxe_gid_entry *entry = *context;

	rxe_net_leave(&entry->tenant);
	list_del_rcu(&entry->in_device);
	kfree_rcu(entry, rcu);
	return 0;
}

const struct ib_device_ops rxe_gid_ops = {
	.add_gid = rxe_add_gid,
	.del_gid = rxe_del_gid,
};

/* Call under RCU. */
const struct ib_gid_attr *rxe_gid_lowest(struct rxe_host_device *rxe, u16 least_index)
{
	const struct ib_gid_attr *lowest = NULL;
	const struct rxe_gid_entry *entry;

	list_for_each_entry_rcu(entry, &rxe->gids, in_device)
		if (entry->attr.index >= least_index && (!lowest || entry->attr.index < lowest->index))
			lowest = &entry->attr;
	return lowest;
}

/* ib_core finds a datagram's GID by this, which may be a VLAN beneath the GID's interface. */
u16 rxe_gid_vlan(const struct ib_gid_attr *attr)
{
	u16 vlan = RXE_NO_VLAN;

	rdma_read_gid_l2_fields(attr, &vlan, NULL);
	return vlan;
}

/* The inverse of rxe_link(), among the interfaces that give the device a GID. */
struct net_device *rxe_gid_netdev(struct rxe_host_device *rxe, u64 link)
{
	struct rxe_gid_entry *entry;

	list_for_each_entry_rcu(entry, &rxe->gids, in_device)
		if (rxe_link(entry->netdev) == link)
			return entry->netdev;
	return NULL;
}

/* Whether and where @rxe has @gid, in the namespace of @netdev. Call under RCU. */
void rxe_gid_find_local(struct rxe_host_device *rxe, struct net_device *netdev,
			const union ib_gid *gid, struct rxe_address *address)
{
	const struct rxe_gid_entry *entry, *own = NULL;
	u32 holders = 0;

	list_for_each_entry_rcu(entry, rxe_net_gids(dev_net(netdev)), tenant.list) {
		if (memcmp(gid, &entry->attr.gid, sizeof(*gid)))
			continue;
		holders++;
		if (entry->tenant.rxe == rxe && (!own || entry->netdev == netdev))
			own = entry;
	}
	if (!own)
		return;

	address->local_link = rxe_link(own->netdev);
	address->local_vlan = rxe_gid_vlan(&own->attr);
	if (holders > 1)
		address->local_flags |= RXE_LOCAL_SHARED;
	if (l3mdev_master_ifindex_rcu(own->netdev) != l3mdev_master_ifindex_rcu(netdev))
		address->local_flags |= RXE_LOCAL_OTHER_VRF;
}

static u32 rxe_gid_score(const struct rxe_gid_entry *entry, const struct sk_buff *skb,
			 const struct rxe_batch *batch)
{
	return rxe_core_score(entry->tenant.rxe->core, batch, entry->netdev == skb->dev,
			      rdma_dev_access_netns(&entry->tenant.rxe->ib, dev_net(skb->dev)));
}

static void rxe_gid_receive(const struct rxe_gid_entry *entry, struct sk_buff *skb,
			    struct rxe_batch *batch)
{
	batch->link = rxe_link(entry->netdev);
	rxe_core_receive(entry->tenant.rxe->core, batch, skb->truesize, rxe_gid_vlan(&entry->attr));
}

/* Like IP, this takes a packet for an address on any interface of the namespace. */
static bool rxe_gid_unicast(struct sk_buff *skb, const struct in6_addr *address,
			    struct rxe_batch *batch)
{
	const struct rxe_gid_entry *entry, *chosen = NULL;

	list_for_each_entry_rcu(entry, rxe_net_gids(dev_net(skb->dev)), tenant.list) {
		if (!ipv6_addr_equal(address, (const struct in6_addr *)&entry->attr.gid))
			continue;
		if (!chosen || rxe_gid_score(entry, skb, batch) > rxe_gid_score(chosen, skb, batch))
			chosen = entry;
	}
	if (chosen)
		rxe_gid_receive(chosen, skb, batch);
	return chosen;
}

/* Once to each device with a GID on the interface. A macvlan's is a copy of its parent's. */
static bool rxe_gid_multicast(struct sk_buff *skb, struct rxe_batch *batch)
{
	const struct rxe_host_device *last = NULL;
	const struct rxe_gid_entry *entry;

	list_for_each_entry_rcu(entry, rxe_net_gids(dev_net(skb->dev)), tenant.list) {
		if (entry->netdev != skb->dev || entry->tenant.rxe == last)
			continue;
		last = entry->tenant.rxe;
		if (!netif_is_macvlan(skb->dev) || macvlan_dev_real_dev(skb->dev) != last->netdev)
			rxe_gid_receive(entry, skb, batch);
	}
	return last;
}

void rxe_gid_deliver(struct sk_buff *skb, struct in6_addr *destination, struct rxe_batch *batch)
{
	bool found;

	if (rdma_is_multicast_addr(destination))
		found = rxe_gid_multicast(skb, batch);
	else
		found = rxe_gid_unicast(skb, destination, batch);
	if (!found)
		dev_core_stats_rx_dropped_inc(skb->dev);
}
