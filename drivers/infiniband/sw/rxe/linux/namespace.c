// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A network namespace listens on UDP port 4791 for as long as it has a tenant: a
 * device on one of its interfaces, or a GID. A VLAN or a macvlan on a device's
 * interface gives it GIDs too, wherever it is moved. InfiniBand ports are tenants
 * of another UDP port.
 *
 * Tenants do not keep a namespace alive. ib_core drops them a moment after their
 * interface has gone, so a namespace that ends first evicts them.
 */
#include <net/netns/generic.h>

#include "rxe.h"

struct rxe_net {
	struct rxe_listener roce;
	struct rxe_listener infiniband;
	struct list_head tenants[RXE_TENANCIES];	/* RCU */
};

static unsigned int rxe_net_id;
static DEFINE_MUTEX(rxe_net_lock);

static struct rxe_net *rxe_net(const struct net *net)
{
	return net_generic(net, rxe_net_id);
}

/* Each device's tenants together, the oldest device first. */
static void rxe_net_insert(struct rxe_tenant *tenant, struct list_head *tenants)
{
	struct rxe_tenant *younger;

	list_for_each_entry(younger, tenants, list)
		if (younger->rxe->ib.index > tenant->rxe->ib.index)
			break;
	list_add_tail_rcu(&tenant->list, &younger->list);
}

/* Fails if another has the UDP port. */
int rxe_net_enter(struct rxe_tenant *tenant, struct net_device *netdev, enum rxe_tenancy tenancy)
{
	struct rxe_listener *listener;
	struct rxe_net *home;
	struct net *net;
	int err;

	rcu_read_lock();
	net = maybe_get_net(dev_net(netdev));
	rcu_read_unlock();
	if (!net)
		return -ENODEV;

	home = rxe_net(net);
	listener = tenancy == RXE_AS_SUBNET_PORT ? &home->infiniband : &home->roce;
	mutex_lock(&rxe_net_lock);
	err = rxe_listener_open(listener, net);
	if (!err) {
		tenant->net = net;
		rxe_net_insert(tenant, &home->tenants[tenancy]);
	}
	mutex_unlock(&rxe_net_lock);
	put_net(net);
	return err;
}

static void rxe_net_evict(struct rxe_tenant *tenant)
{
	struct net *net = tenant->net;
	struct rxe_net *home = rxe_net(net);

	lockdep_assert_held(&rxe_net_lock);
	list_del_rcu(&tenant->list);
	tenant->net = NULL;
	if (list_empty(&home->tenants[RXE_AS_DEVICE]) && list_empty(&home->tenants[RXE_AS_GID]))
		rxe_listener_close(&home->roce, net);
	if (list_empty(&home->tenants[RXE_AS_SUBNET_PORT]))
		rxe_listener_close(&home->infiniband, net);
}

/* RCU readers may see a GID for a grace period more. */
void rxe_net_leave(struct rxe_tenant *tenant)
{
	mutex_lock(&rxe_net_lock);
	if (tenant->net)
		rxe_net_evict(tenant);
	mutex_unlock(&rxe_net_lock);
}

/* These two are for RCU readers. */
const struct list_head *rxe_net_gids(const struct net *net)
{
	return &rxe_net(net)->tenants[RXE_AS_GID];
}

const struct list_head *rxe_net_subnet_ports(const struct net *net)
{
	return &rxe_net(net)->tenants[RXE_AS_SUBNET_PORT];
}

static int __net_init rxe_net_create(struct net *net)
{
	struct rxe_net *home = rxe_net(net);
	int tenancy;

	home->roce.layer = IB_LINK_LAYER_ETHERNET;
	home->infiniband.layer = IB_LINK_LAYER_INFINIBAND;
	for (tenancy = 0; tenancy < RXE_TENANCIES; tenancy++)
		INIT_LIST_HEAD(&home->tenants[tenancy]);
	return 0;
}

/*
 * A socket remembers the route of its last multicast, and that holds the loopback
 * interface, which the namespace waits for before it calls any subsystem's exit().
 */
static void __net_exit rxe_net_pre_exit(struct net *net)
{
	struct rxe_tenant *tenant, *next;
	int tenancy;

	mutex_lock(&rxe_net_lock);
	for (tenancy = 0; tenancy < RXE_TENANCIES; tenancy++)
		list_for_each_entry_safe(tenant, next, &rxe_net(net)->tenants[tenancy], list)
			rxe_net_evict(tenant);
	mutex_unlock(&rxe_net_lock);
}

static struct pernet_operations rxe_net_ops = {
	.init = rxe_net_create,
	.pre_exit = rxe_net_pre_exit,
	.id = &rxe_net_id,
	.size = sizeof(struct rxe_net),
};

int rxe_net_init(void)
{
	return register_pernet_subsys(&rxe_net_ops);
}

void rxe_net_exit(void)
{
	unregister_pernet_subsys(&rxe_net_ops);
}
