// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What happens to our interfaces, and to the lower devices of those on RoCE. */
#include <net/addrconf.h>

#include "ipoib.h"

static void ipoib_own_event(struct ipoib_priv *priv, unsigned long event)
{
	switch (event) {
	case NETDEV_UP:
	case NETDEV_DOWN:
		/* Not from ndo_stop, where a child may be half closed in the same batch. */
		ipoib_children_follow_state(priv);
		break;
	case NETDEV_CHANGE:
		ipoib_announce(priv);
		break;
	case NETDEV_CHANGEADDR:
		/* For the broadcast address, which the core sets without asking. */
		ipoib_update_soon(priv);
		break;
	}
}

static int ipoib_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);
	struct ipoib_priv *priv, *next;
	LIST_HEAD(doomed);

	if (ipoib_is_ours(dev)) {
		ipoib_own_event(ipoib_priv(dev), event);
		return NOTIFY_DONE;
	}

	switch (event) {
	case NETDEV_UP:
	case NETDEV_DOWN:
	case NETDEV_CHANGE:
	case NETDEV_CHANGEMTU:
		list_for_each_entry(priv, &ipoib_interfaces, node)
			if (priv->rn->lower == dev)
				ipoib_update(priv);
		break;
	case NETDEV_UNREGISTER:
		/* A move to another namespace sends this event too. */
		if (dev->reg_state != NETREG_UNREGISTERING)
			break;
		list_for_each_entry_safe_reverse(priv, next, &ipoib_interfaces, node)
			if (priv->rn->lower == dev)
				ipoib_unregister(priv, &doomed);
		unregister_netdevice_many(&doomed);
		break;
	}
	return NOTIFY_DONE;
}

/* The port's first GID outlives the address, so the RDMA core may say nothing. */
static int ipoib_address_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct inet6_ifaddr *ifa = info;

	if (ifa->idev->dev->type == ARPHRD_ETHER &&
	    ipv6_addr_type(&ifa->addr) & IPV6_ADDR_LINKLOCAL)
		ipoib_update_all_soon();
	return NOTIFY_DONE;
}

static struct notifier_block ipoib_netdev_notifier = { .notifier_call = ipoib_netdev_event };
static struct notifier_block ipoib_address_notifier = { .notifier_call = ipoib_address_event };

int ipoib_watch_start(void)
{
	int err;

	err = register_netdevice_notifier(&ipoib_netdev_notifier);
	if (err)
		return err;

	err = register_inet6addr_notifier(&ipoib_address_notifier);
	if (err)
		unregister_netdevice_notifier(&ipoib_netdev_notifier);
	return err;
}

void ipoib_watch_stop(void)
{
	unregister_inet6addr_notifier(&ipoib_address_notifier);
	unregister_netdevice_notifier(&ipoib_netdev_notifier);
	ipoib_update_cancel();
}
