// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ip link add link ib0 type eipoib: the net_device, its making and its end. */
#include <compat/netdev.h>

#include "eipoib.h"

/* The stack makes up for whatever a VIF lacks of these. */
#define EIPOIB_OFFLOADS	(NETIF_F_SG | NETIF_F_HW_CSUM | NETIF_F_HIGHDMA | NETIF_F_ALL_TSO)

LIST_HEAD(eipoib_interfaces);

/* The service looks at netif_running(). */
static int eipoib_open_or_stop(struct net_device *dev)
{
	eipoib_host_wake(netdev_priv(dev));
	return 0;
}

static int eipoib_add_vlan(struct net_device *dev, __be16 protocol, u16 vlan)
{
	struct eipoib_priv *priv = netdev_priv(dev);

	return eipoib_core_add_vlan(priv->core, vlan);
}

static int eipoib_remove_vlan(struct net_device *dev, __be16 protocol, u16 vlan)
{
	struct eipoib_priv *priv = netdev_priv(dev);

	eipoib_core_remove_vlan(priv->core, vlan);
	return 0;
}

static int eipoib_get_iflink(const struct net_device *dev)
{
	struct eipoib_priv *priv = netdev_priv(dev);

	return READ_ONCE(priv->pif->ifindex);
}

static const struct net_device_ops eipoib_netdev_ops = {
	.ndo_open = eipoib_open_or_stop,
	.ndo_stop = eipoib_open_or_stop,
	.ndo_start_xmit = eipoib_start_xmit,
	.ndo_set_mac_address = eth_mac_addr,
	.ndo_validate_addr = eth_validate_addr,
	.ndo_vlan_rx_add_vid = eipoib_add_vlan,
	.ndo_vlan_rx_kill_vid = eipoib_remove_vlan,
	.ndo_get_iflink = eipoib_get_iflink,
	.ndo_get_stats64 = dev_get_tstats64,
};

bool eipoib_is_ours(const struct net_device *dev)
{
	return dev->netdev_ops == &eipoib_netdev_ops;
}

/* May be called twice, and on an interface that is only partly made. */
static void eipoib_free(struct net_device *dev)
{
	struct eipoib_priv *priv = netdev_priv(dev);

	skb_queue_purge(&priv->waiting);
	if (priv->core)
		eipoib_core_destroy(priv->core);
	priv->core = NULL;
	free_percpu(dev->tstats);
	dev->tstats = NULL;
	dev_put(priv->pif);
	priv->pif = NULL;
}

static void eipoib_setup(struct net_device *dev)
{
	struct eipoib_priv *priv = netdev_priv(dev);

	priv->dev = dev;
	priv->bridge_mtu = UINT_MAX;
	INIT_LIST_HEAD(&priv->vifs);
	INIT_LIST_HEAD(&priv->ending);
	skb_queue_head_init(&priv->waiting);

	ether_setup(dev);
	dev->netdev_ops = &eipoib_netdev_ops;
	dev->ethtool_ops = &eipoib_ethtool_ops;
	dev->needs_free_netdev = true;
	dev->priv_destructor = eipoib_free;

	dev->priv_flags &= ~IFF_TX_SKB_SHARING;
	dev->priv_flags |= IFF_NO_QUEUE | IFF_LIVE_ADDR_CHANGE | IFF_UNICAST_FLT;
	dev->hw_features = EIPOIB_OFFLOADS;
	dev->vlan_features = EIPOIB_OFFLOADS;
	dev->features = EIPOIB_OFFLOADS | NETIF_F_HW_VLAN_CTAG_TX | NETIF_F_HW_VLAN_CTAG_RX |
			NETIF_F_HW_VLAN_CTAG_FILTER;
	compat_set_lltx(dev);
	dev->needed_headroom = EIPOIB_LINK_HEADER - ETH_HLEN;
	dev->max_mtu = ETH_MAX_MTU;
}

static int eipoib_validate(struct nlattr *tb[], struct nlattr *data[],
			   struct netlink_ext_ack *extack)
{
	const struct nlattr *address = tb[IFLA_ADDRESS];

	if (address && (nla_len(address) != ETH_ALEN || !is_valid_ether_addr(nla_data(address)))) {
		NL_SET_ERR_MSG_MOD(extack, "The address is not a unicast MAC");
		return -EADDRNOTAVAIL;
	}
	return 0;
}

static int eipoib_register(struct net_device *dev, struct net_device *pif, u16 pkey,
			   struct netlink_ext_ack *extack)
{
	struct eipoib_priv *priv = netdev_priv(dev);
	struct eipoib_config config = {
		.max_stations = READ_ONCE(eipoib_max_vifs),
		.ageing = READ_ONCE(eipoib_ageing_time),
		.partition_places = ipoib_pif_partition_places(pif),
		.pkey = pkey,
	};
	int err;

	netif_inherit_tso_max(dev, pif);
	netdev_lockdep_set_classes(dev);

	priv->pif = pif;
	dev_hold(pif);
	priv->core = eipoib_core_create(priv, &config);
	dev->tstats = netdev_alloc_pcpu_stats(struct pcpu_sw_netstats);
	err = priv->core && dev->tstats ? register_netdevice(dev) : -ENOMEM;
	if (err) {
		/* After a late failure, the core has yet to call the destructor. */
		if (dev->reg_state == NETREG_UNINITIALIZED)
			eipoib_free(dev);
		return err;
	}

	err = netdev_upper_dev_link(pif, dev, extack);
	if (err) {
		unregister_netdevice(dev);
		return err;
	}

	list_add_tail(&priv->node, &eipoib_interfaces);
	netif_stacked_transfer_operstate(pif, dev);
	return 0;
}

static int eipoib_make_link(struct net *link_net, struct net_device *dev, struct nlattr *tb[],
			    struct nlattr *data[], struct netlink_ext_ack *extack)
{
	struct net_device *pif;
	int pkey, err;

	if (!tb[IFLA_LINK]) {
		NL_SET_ERR_MSG_MOD(extack, "Name a link: ip link add link ib0 name eib0 type eipoib");
		return -EINVAL;
	}
	pif = __dev_get_by_index(link_net, nla_get_u32(tb[IFLA_LINK]));
	if (!pif) {
		NL_SET_ERR_MSG_MOD(extack, "The link does not exist");
		return -ENODEV;
	}

	pkey = ipoib_pif_claim(pif, extack);
	if (pkey < 0)
		return pkey;

	if (!tb[IFLA_ADDRESS])
		eth_hw_addr_random(dev);
	/* What exceeds a port's MTU is dropped by the bridge, before we could answer it. */
	if (!tb[IFLA_MTU])
		dev->mtu = max_t(unsigned int, pif->mtu, ETH_DATA_LEN);
	err = eipoib_register(dev, pif, pkey, extack);
	if (err)
		ipoib_pif_release(pif);
	return err;
}
COMPAT_DEFINE_NEWLINK(eipoib_newlink, eipoib_make_link)

/* The links are cut here and not in ndo_uninit(), as the PIF or a VIF may go first. */
void eipoib_dellink(struct net_device *dev, struct list_head *doomed)
{
	struct eipoib_priv *priv = netdev_priv(dev);

	list_del(&priv->node);
	eipoib_detach_vifs(priv, doomed);
	netdev_upper_dev_unlink(priv->pif, dev);
	ipoib_pif_release(priv->pif);
	unregister_netdevice_queue(dev, doomed);
}

static struct net *eipoib_get_link_net(const struct net_device *dev)
{
	struct eipoib_priv *priv = netdev_priv(dev);

	return dev_net(priv->pif);
}

struct rtnl_link_ops eipoib_link_ops __read_mostly = {
	.kind = "eipoib",
	.priv_size = sizeof(struct eipoib_priv),
	.setup = eipoib_setup,
	.validate = eipoib_validate,
	.newlink = eipoib_newlink,
	.dellink = eipoib_dellink,
	.get_link_net = eipoib_get_link_net,
};
