// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The devices and interfaces that there are, and what any file may do to one. */
#include "ipoib.h"

LIST_HEAD(ipoib_hcas);
LIST_HEAD(ipoib_interfaces);

bool ipoib_is_ours(const struct net_device *dev)
{
	/* No two modules can have one kind. */
	return dev->rtnl_link_ops && !strcmp(dev->rtnl_link_ops->kind, IPOIB_KIND);
}

void ipoib_host_wake(struct ipoib_priv *priv)
{
	mod_delayed_work(system_dfl_wq, &priv->service, 0);
}

/* Under RTNL. Queues an interface and its children for unregistration. */
void ipoib_unregister(struct ipoib_priv *priv, struct list_head *doomed)
{
	struct ipoib_priv *other, *next;

	list_for_each_entry_safe(other, next, &ipoib_interfaces, node) {
		if (other != priv && other->parent != priv->dev)
			continue;
		list_del_init(&other->node);
		unregister_netdevice_queue(other->dev, doomed);
	}
}
