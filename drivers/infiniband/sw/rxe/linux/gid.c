// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * GIDs tie devices to interfaces, and so to network namespaces. A VLAN or a
 * macvlan on a device's interface gives it GIDs too, wherever it is moved, so a
 * namespace listens from its first GID on, and finds devices by their GIDs.
 */
#include <linux/if_macvlan.h>
#include <net/netns/generic.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "rxe.h"

struct rxe_net {
	struct rxe_listener listener;
	struct list_head gids;	/* RCU; each device's together, the oldest device first */
};

struct rxe_gid_entry {
	struct list_head in_net;
	struct list_head in_device;
	struct rxe_host_device *rxe;
	struct net_device *netdev;	/* ib_core holds it for a grace period more */
	struct ib_gid_attr attr;
	bool in_a_net;
	struct rcu_head rcu;
};

static unsigned int rxe_net_id;
static DEFINE_MUTEX(rxe_gid_lock);

/* Returns the interface's namespace, listening, with a reference. */
static struct net *rxe_get_net(struct net_device *netdev)
{
	struct rxe_net *rxe_net;
	struct net *net;
	int err = 0;

	rcu_read_lock();
	net = maybe_get_net(dev_net(netdev));
	rcu_read_unlock();
	if (!net)
		return ERR_PTR(-ENODEV);

	rxe_net = net_generic(net, rxe_net_id);
	mutex_lock(&rxe_gid_lock);
	if (!rxe_net->listener.ipv4)
		err = rxe_listener_open(&rxe_net->listener, net);
	mutex_unlock(&rxe_gid_lock);
	if (!err)
		return net;
	put_net(net);
	return ERR_PTR(err);
}

/* Lets `rdma link add` report that the UDP port is taken. */
int rxe_gid_listen(struct net_device *netdev)
{
	struct net *net = rxe_get_net(netdev);

	if (IS_ERR(net))
		return PTR_ERR(net);
	put_net(net);
	return 0;
}

static int rxe_add_gid(const struct ib_gid_attr *attr, void **context)
{
	struct net_device *netdev = rcu_dereference_protected(attr->ndev, true);
	struct rxe_gid_entry *entry, *younger;
	struct rxe_net *rxe_net;
	struct net *net;

	net = rxe_get_net(netdev);
	if (IS_ERR(net))
		return PTR_ERR(net);
	entry = kzalloc(sizeof(*entry), GFP_KERNEL);
	if (!entry) {
		put_net(net);
		return -ENOMEM;
	}
	entry->rxe = to_rxe(attr->device);
	entry->netdev = netdev;
	entry->attr = *attr;
	entry->in_a_net = true;
	*context = entry;

	rxe_net = net_generic(net, rxe_net_id);
	mutex_lock(&rxe_gid_lock);
	list_for_each_entry(younger, &rxe_net->gids, in_net)
		if (younger->rxe->ib.index > attr->device->index)
			break;
	list_add_tail_rcu(&entry->in_net, &younger->in_net);
	list_add_tail_rcu(&entry->in_device, &entry->rxe->gids);
	mutex_unlock(&rxe_gid_lock);
	put_net(net);
	rxe_default_gid_check(entry->rxe);
	return 0;
}

static void rxe_gid_leave_net(struct rxe_gid_entry *entry)
{
	if (entry->in_a_net)
		list_del_rcu(&entry->in_net);
	entry->in_a_net = false;
}

static int rxe_del_gid(const struct ib_gid_attr *attr, void **context)
{
	struct rxe_gid_entry *entry = *context;

	mutex_lock(&rxe_gid_lock);
	rxe_gid_leave_net(entry);
	list_del_rcu(&entry->in_device);
	mutex_unlock(&rxe_gid_lock);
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

static u32 rxe_gid_merit(const struct rxe_gid_entry *entry, const struct sk_buff *skb,
			 const struct rxe_batch *batch)
{
	return rxe_core_merit(entry->rxe->core, batch, entry->netdev == skb->dev,
			      rdma_dev_access_netns(&entry->rxe->ib, dev_net(skb->dev)));
}

static void rxe_gid_receive(const struct rxe_gid_entry *entry, struct sk_buff *skb,
			    struct rxe_batch *batch)
{
	batch->link = rxe_link(entry->netdev);
	rxe_core_receive(entry->rxe->core, batch, skb->truesize, rxe_gid_vlan(&entry->attr));
}

/* Like IP, this takes a packet for an address on any interface of the namespace. */
static bool rxe_gid_unicast(struct rxe_net *rxe_net, struct sk_buff *skb,
			    const struct in6_addr *address, struct rxe_batch *batch)
{
	const struct rxe_gid_entry *entry, *chosen = NULL;

	list_for_each_entry_rcu(entry, &rxe_net->gids, in_net) {
		if (!ipv6_addr_equal(address, (const struct in6_addr *)&entry->attr.gid))
			continue;
		if (!chosen || rxe_gid_merit(entry, skb, batch) > rxe_gid_merit(chosen, skb, batch))
			chosen = entry;
	}
	if (chosen)
		rxe_gid_receive(chosen, skb, batch);
	return chosen;
}

/* Once to each device with a GID on the interface. A macvlan's is a copy of its parent's. */
static bool rxe_gid_multicast(struct rxe_net *rxe_net, struct sk_buff *skb, struct rxe_batch *batch)
{
	const struct rxe_host_device *last = NULL;
	const struct rxe_gid_entry *entry;

	list_for_each_entry_rcu(entry, &rxe_net->gids, in_net) {
		if (entry->netdev != skb->dev || entry->rxe == last)
			continue;
		last = entry->rxe;
		if (!netif_is_macvlan(skb->dev) || macvlan_dev_real_dev(skb->dev) != last->netdev)
			rxe_gid_receive(entry, skb, batch);
	}
	return last;
}

void rxe_gid_deliver(struct sk_buff *skb, struct in6_addr *destination, struct rxe_batch *batch)
{
	struct rxe_net *rxe_net = net_generic(dev_net(skb->dev), rxe_net_id);
	bool found;

	if (rdma_is_multicast_addr(destination))
		found = rxe_gid_multicast(rxe_net, skb, batch);
	else
		found = rxe_gid_unicast(rxe_net, skb, destination, batch);
	if (!found)
		dev_core_stats_rx_dropped_inc(skb->dev);
}

static int __net_init rxe_net_init(struct net *net)
{
	struct rxe_net *rxe_net = net_generic(net, rxe_net_id);

	INIT_LIST_HEAD(&rxe_net->gids);
	return 0;
}

/*
 * A socket remembers the route of its last multicast, and that holds the loopback
 * interface, which the namespace waits for before it calls any subsystem's exit().
 */
static void __net_exit rxe_net_pre_exit(struct net *net)
{
	struct rxe_net *rxe_net = net_generic(net, rxe_net_id);

	if (rxe_net->listener.ipv4)
		rxe_listener_close(&rxe_net->listener, net);
}

/* ib_core may not yet have dropped the GIDs of an interface that has moved out. */
static void __net_exit rxe_net_exit(struct net *net)
{
	struct rxe_net *rxe_net = net_generic(net, rxe_net_id);
	struct rxe_gid_entry *entry, *next;

	mutex_lock(&rxe_gid_lock);
	list_for_each_entry_safe(entry, next, &rxe_net->gids, in_net)
		rxe_gid_leave_net(entry);
	mutex_unlock(&rxe_gid_lock);
}

static struct pernet_operations rxe_net_ops = {
	.init = rxe_net_init,
	.pre_exit = rxe_net_pre_exit,
	.exit = rxe_net_exit,
	.id = &rxe_net_id,
	.size = sizeof(struct rxe_net),
};

int rxe_gid_init(void)
{
	return register_pernet_subsys(&rxe_net_ops);
}

void rxe_gid_exit(void)
{
	unregister_pernet_subsys(&rxe_net_ops);
}
