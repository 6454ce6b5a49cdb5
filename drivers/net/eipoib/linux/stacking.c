// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The devices above and below an interface. All under RTNL. */
#include "eipoib.h"

static int eipoib_note_bridge(struct net_device *upper, struct netdev_nested_priv *walk)
{
	unsigned int *mtu = walk->data;
	struct net_device *port;
	struct list_head *iter;

	if (netif_is_bridge_master(upper) || netif_is_ovs_master(upper))
		netdev_for_each_lower_dev(upper, port, iter)
			*mtu = min(*mtu, port->mtu);
	return 0;
}

/* A bridge drops what is too long for one of its ports, in silence. */
void eipoib_follow_bridges(struct eipoib_priv *priv)
{
	unsigned int mtu = UINT_MAX;
	struct netdev_nested_priv walk = { .data = &mtu };

	rcu_read_lock();
	netdev_walk_all_upper_dev_rcu(priv->dev, eipoib_note_bridge, &walk);
	rcu_read_unlock();
	WRITE_ONCE(priv->bridge_mtu, mtu);
}

static int eipoib_leads_to(struct net_device *dev, struct netdev_nested_priv *walk);

/* Whether what @upper sends can pass through @lower. */
static bool eipoib_runs_over(struct net_device *upper, struct net_device *lower)
{
	struct netdev_nested_priv walk = { .data = lower };

	return upper && (eipoib_leads_to(upper, &walk) ||
			 netdev_walk_all_lower_dev(upper, eipoib_leads_to, &walk));
}

/* The core's graph ends at a PIF, so it cannot see these loops. The walk goes on below. */
static int eipoib_leads_to(struct net_device *dev, struct netdev_nested_priv *walk)
{
	struct eipoib_priv *priv = netdev_priv(dev);

	return dev == walk->data ||
	       (eipoib_is_ours(dev) && eipoib_runs_over(ipoib_pif_lower(priv->pif), walk->data));
}

/* The bridge that will get the frames of @dev once @link is made, perhaps by way of a bond. */
static struct net_device *eipoib_bridge_of(struct net_device *dev,
					   const struct netdev_notifier_changeupper_info *link)
{
	do {
		if (dev == link->info.dev && link->master)
			dev = link->upper_dev;
		else
			dev = netdev_master_upper_dev_get(dev);
	} while (dev && !netif_is_bridge_master(dev));
	return dev;
}

static bool eipoib_would_be_bridged_to_lower(struct eipoib_priv *priv,
					     const struct netdev_notifier_changeupper_info *link)
{
	struct net_device *lower = ipoib_pif_lower(priv->pif);
	struct net_device *bridge = lower ? eipoib_bridge_of(lower, link) : NULL;

	if (!bridge)
		return false;
	return eipoib_runs_over(bridge, priv->dev) ||
	       (eipoib_runs_over(bridge, link->upper_dev) &&
		eipoib_runs_over(link->info.dev, priv->dev));
}

/*
 * Refuses a link between any two devices that would hand IPoIB's own packets back to it.
 * A new interface has nothing above it, so it is always such a link that closes a loop.
 */
int eipoib_check_link(const struct netdev_notifier_changeupper_info *link)
{
	struct eipoib_priv *priv;

	if (!link->linking || list_empty(&eipoib_interfaces))
		return 0;

	/* The core has already looked for a loop of its own links. */
	if (eipoib_runs_over(link->info.dev, link->upper_dev)) {
		NL_SET_ERR_MSG_MOD(link->info.extack,
				   "That is a loop: IPoIB would run over its own Ethernet interface");
		return -ELOOP;
	}

	list_for_each_entry(priv, &eipoib_interfaces, node) {
		if (eipoib_would_be_bridged_to_lower(priv, link)) {
			NL_SET_ERR_MSG_MOD(link->info.extack,
					   "That is a loop: IPoIB would be bridged to the device that it runs over");
			return -ELOOP;
		}
	}
	return 0;
}
