// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The devices above and below an interface. All under RTNL. */
#include "eipoib.h"

static int eipoib_note_bridge(struct net_device *upper, struct netdev_nested_priv *walk)
{
	unsigned int *mtu = walk->data;

	if (netif_is_bridge_master(upper))
		*mtu = min(*mtu, upper->mtu);
	return 0;
}

/* A bridge has the least MTU of its ports, and drops what is too long for one in silence. */
void eipoib_follow_bridges(struct eipoib_priv *priv)
{
	unsigned int mtu = UINT_MAX;
	struct netdev_nested_priv walk = { .data = &mtu };

	rcu_read_lock();
	netdev_walk_all_upper_dev_rcu(priv->dev, eipoib_note_bridge, &walk);
	rcu_read_unlock();
	WRITE_ONCE(priv->bridge_mtu, mtu);
}
