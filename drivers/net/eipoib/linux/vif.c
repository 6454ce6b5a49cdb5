// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* VIFs as the kernel has them: IPoIB children whose master is the Ethernet interface. */
#include <net/addrconf.h>

#include <compat/netdev.h>

#include "eipoib.h"

static void eipoib_vif_unlink(struct eipoib_vif *vif)
{
	if (netdev_master_upper_dev_get(vif->dev) == vif->priv->dev)
		netdev_upper_dev_unlink(vif->dev, vif->priv->dev);
}

/* The interface may be unregistered by now, but is not freed until RTNL is released. */
static void eipoib_vif_release(struct ipoib_vif_owner *owner)
{
	struct eipoib_vif *vif = container_of(owner, struct eipoib_vif, owner);

	eipoib_core_vif_gone(vif->priv->core, vif);
	eipoib_vif_unlink(vif);
	list_del(&vif->node);
	kfree_rcu(vif, rcu);
}

void eipoib_detach_vifs(struct eipoib_priv *priv, struct list_head *doomed)
{
	struct eipoib_vif *vif;

	list_for_each_entry(vif, &priv->vifs, node) {
		eipoib_vif_unlink(vif);
		ipoib_vif_destroy(vif->dev, doomed);
	}
}

/* So that "ip link show master eib0" tells whom each VIF stands for. */
static int eipoib_vif_label(struct eipoib_vif *vif)
{
	char text[sizeof("00:00:00:00:00:00 vlan 65535")];
	int length;

	if (is_zero_ether_addr(vif->owner.data))
		length = scnprintf(text, sizeof(text), "listener");
	else
		length = scnprintf(text, sizeof(text), "%pM", vif->owner.data);
	if (vif->station.vlan)
		length += scnprintf(text + length, sizeof(text) - length, " vlan %u",
				    vif->station.vlan);
	return min(dev_set_alias(vif->dev, text, length), 0);
}

/*
 * Nobody reports the groups of all hosts and all nodes. IPv4 joins every interface
 * to the first, but IPv6 leaves one alone whose MTU is under 1280.
 */
static int eipoib_vif_join_all_nodes(struct eipoib_vif *vif)
{
	char group[sizeof(struct eipoib_address)];

	ipv6_ib_mc_map(&in6addr_linklocal_allnodes, vif->dev->broadcast, group);
	return dev_mc_add(vif->dev, group);
}

static struct net_device *eipoib_vif_register(struct eipoib_vif *vif, u16 pkey)
{
	/* A namespace that is being dismantled must get no new interface. */
	struct net *net = maybe_get_net(dev_net(vif->priv->dev));
	struct net_device *dev;

	if (!net)
		return ERR_PTR(-ENODEV);
	dev = ipoib_vif_create(vif->priv->pif, net, "eibv%d", pkey, &vif->owner);
	put_net(net);
	return dev;
}

struct eipoib_vif *eipoib_host_vif_create(struct eipoib_priv *priv,
					  const struct eipoib_station *station, u16 pkey)
{
	struct eipoib_vif *vif = kzalloc(sizeof(*vif), GFP_KERNEL);

	if (!vif)
		return NULL;

	vif->priv = priv;
	vif->station = *station;
	vif->owner.slid = eipoib_slid;
	vif->owner.receive = eipoib_receive;
	vif->owner.too_long = eipoib_returned;
	vif->owner.release = eipoib_vif_release;
	memcpy(vif->owner.data, &station->mac, ETH_ALEN);

	vif->dev = eipoib_vif_register(vif, pkey);
	if (IS_ERR(vif->dev)) {
		kfree(vif);
		return NULL;
	}
	list_add_tail(&vif->node, &priv->vifs);

	compat_set_no_addrconf(vif->dev);
	if (eipoib_vif_label(vif) || eipoib_vif_join_all_nodes(vif) ||
	    netdev_master_upper_dev_link(vif->dev, priv->dev, NULL, NULL, NULL) ||
	    dev_open(vif->dev, NULL)) {
		eipoib_host_vif_destroy(vif);
		return NULL;
	}
	return vif;
}

bool eipoib_host_vif_up(const struct eipoib_vif *vif)
{
	return netif_running(vif->dev) && net_eq(dev_net(vif->dev), dev_net(vif->priv->dev));
}

void eipoib_host_vif_destroy(struct eipoib_vif *vif)
{
	ipoib_vif_destroy(vif->dev, &vif->priv->ending);
}

void eipoib_host_vif_address(const struct eipoib_vif *vif, struct eipoib_address *address)
{
	memcpy(address, vif->dev->dev_addr, sizeof(*address));
}

bool eipoib_host_join(struct eipoib_vif *vif, const struct eipoib_address *group)
{
	return !dev_mc_add(vif->dev, (const u8 *)group);
}

void eipoib_host_leave(struct eipoib_vif *vif, const struct eipoib_address *group)
{
	dev_mc_del(vif->dev, (const u8 *)group);
}
