// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The net_device: its making, its end, and what a user can set. */
#include <linux/random.h>

#include "ipoib.h"

static int ipoib_open(struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	priv->up = true;
	ipoib_update(priv);
	ipoib_avoid_shared_link_local(priv);
	return 0;
}

static int ipoib_stop(struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	priv->up = false;
	ipoib_update(priv);
	return 0;
}

static void ipoib_set_rx_mode(struct net_device *dev)
{
	ipoib_update_soon(ipoib_priv(dev));
}

/* The MTU never exceeds what the link can send, whatever the user asks for. */
static int ipoib_change_mtu(struct net_device *dev, int mtu)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	int err;

	mutex_lock(&priv->mutex);
	err = priv->following ? 0 : ipoib_link_set_mtu(priv->link, mtu);
	if (!err)
		WRITE_ONCE(dev->mtu, ipoib_link_mtu(priv->link));
	mutex_unlock(&priv->mutex);
	return err;
}

/* Picks another GID. There is no carrier until the port has it. */
static int ipoib_set_address(struct net_device *dev, void *sockaddr)
{
	struct sockaddr_storage *storage = sockaddr;
	const struct ipoib_address *wanted = (const void *)storage->__data;
	struct ipoib_priv *priv = ipoib_priv(dev);

	if (priv->vif_owner)
		return -EOPNOTSUPP;
	if (netif_running(dev))
		return -EBUSY;
	if (!ipoib_address_may_become(ipoib_dev_address(dev), wanted))
		return -EINVAL;
	/* Not every kernel spares us this call. */
	if (ipoib_same_gid(ipoib_dev_address(dev), wanted))
		return 0;

	dev_addr_set(dev, (const u8 *)wanted);
	priv->own_gid = true;
	priv->gid_awaited = true;
	ipoib_children_follow_gid(priv);
	return 0;
}

/* A connection sends a packet as it is. */
static netdev_features_t ipoib_fix_features(struct net_device *dev, netdev_features_t features)
{
	if (ipoib_link_connected(ipoib_priv(dev)->link))
		features &= ~(NETIF_F_CSUM_MASK | NETIF_F_ALL_TSO);
	return features;
}

/* Tools tell a parent from a child by this, so it does not name the lower device. */
static int ipoib_get_iflink(const struct net_device *dev)
{
	return READ_ONCE((ipoib_priv(dev)->parent ?: dev)->ifindex);
}

static int ipoib_set_mode(struct ipoib_priv *priv, bool connected,
			  struct netlink_ext_ack *extack)
{
	int err;

	mutex_lock(&priv->mutex);
	err = ipoib_link_set_connected(priv->link, connected);
	mutex_unlock(&priv->mutex);
	if (err)
		NL_SET_ERR_MSG_MOD(extack, "This port has no connection manager");
	return err;
}

int ipoib_set_connected(struct ipoib_priv *priv, bool connected,
			struct netlink_ext_ack *extack)
{
	int err = ipoib_set_mode(priv, connected, extack);
	struct ipoib_priv *other;

	if (err)
		return err;
	netdev_update_features(priv->dev);
	ipoib_update(priv);

	/* They are on the same port, so they cannot refuse. */
	list_for_each_entry(other, &ipoib_interfaces, node)
		if (other->vif_owner && other->parent == priv->dev)
			ipoib_set_connected(other, connected, NULL);
	return 0;
}

static int ipoib_init_provider(struct ipoib_priv *priv, u32 *qpn)
{
	int err;

	priv->ops = priv->hca->ops;
	err = priv->ops->ib_dev_init(priv->dev, qpn);
	if (!err || priv->ops == &ipoib_plain_ops)
		return err;

	ibdev_warn_ratelimited(priv->hca->device,
			       "an IPoIB interface takes the plain path: ib_dev_init: %pe\n",
			       ERR_PTR(err));
	priv->ops = &ipoib_plain_ops;
	return priv->ops->ib_dev_init(priv->dev, qpn);
}

/* Makes the core's half, and takes the first address and MTU from it. */
static int ipoib_init_link(struct ipoib_priv *priv, const struct ipoib_plan *plan, u32 qpn,
			   struct netlink_ext_ack *extack)
{
	struct ipoib_config config = {
		.qpn = qpn,
		.provider_mtu = priv->rn->rn.mtu,
		.receive_size = ipoib_cm_receive_size(plan->hca->device, plan->port),
		.max_inbound = ipoib_params.max_nonsrq_conn_qp,
		.seed = get_random_u32(),
		.pkey = plan->pkey,
		.kind = plan->port_ops->kind,
		.qkey = ipoib_params.qkey,
	};
	struct net_device *dev = priv->dev;
	struct ipoib_outcome outcome;
	struct ipoib_address address;
	int err;

	if (plan->lower)
		memcpy(config.lower_mac, plan->lower->dev_addr, ETH_ALEN);
	priv->link = ipoib_link_create(priv, &config, &address);
	if (!priv->link)
		return -ENOMEM;

	/*
	 * This is only a wish: systemd-networkd makes up an address for each child,
	 * and counts on getting one that works.
	 */
	if (plan->address) {
		address.gid = plan->address->gid;
		priv->own_gid = true;
	}
	dev_addr_set(dev, (const u8 *)&address);

	err = ipoib_set_mode(priv, plan->connected, extack);
	if (err)
		return err;
	if (plan->mtu && ipoib_link_set_mtu(priv->link, plan->mtu))
		NL_SET_ERR_MSG_MOD(extack, "That MTU is ignored: it needs mode connected");

	ipoib_consult(priv, &outcome);
	dev->mtu = outcome.mtu;
	dev_addr_set(dev, (const u8 *)&outcome.address);
	return 0;
}

static void ipoib_put_pkey(struct ipoib_priv *priv)
{
	if (priv->hca->pkeys && priv->rn->lower)
		priv->hca->pkeys->put(priv->hca->device, priv->rn->rn.port_num, priv->rn->pkey);
}

/* Takes what the interface needs of its RDMA device. ipoib_uninit() gives it back. */
static int ipoib_init(struct ipoib_priv *priv, const struct ipoib_plan *plan,
		      struct netlink_ext_ack *extack)
{
	struct ipoib_hca *hca = plan->hca;
	struct net_device *dev = priv->dev;
	u32 qpn;
	int err;

	err = netif_set_real_num_tx_queues(dev, 1);
	if (err)
		return err;

	/* On InfiniBand the table is the SM's. */
	err = hca->pkeys && plan->lower ? hca->pkeys->get(hca->device, plan->port, plan->pkey) : 0;
	if (err) {
		NL_SET_ERR_MSG_MOD(extack, "The port's P_Key table has no room for this key");
		return err;
	}

	err = ipoib_init_provider(priv, &qpn);
	if (err) {
		NL_SET_ERR_MSG_MOD(extack, "The RDMA device could not make a UD queue pair");
		goto put_pkey;
	}
	dev->features |= dev->hw_features;

	err = ipoib_queues_create(priv) ?: ipoib_init_link(priv, plan, qpn, extack) ?:
	      ipoib_receive_init(priv);
	if (err)
		goto cleanup_provider;

	list_add_tail(&priv->node, &ipoib_interfaces);
	return 0;

cleanup_provider:
	priv->ops->ib_dev_cleanup(dev);
put_pkey:
	ipoib_put_pkey(priv);
	return err;
}

static void ipoib_uninit(struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	list_del_init(&priv->node);
	list_del_rcu(&priv->hca_node);
	timer_delete_sync(&priv->retry);
	cancel_delayed_work_sync(&priv->service);
	skb_queue_purge(&priv->too_big);
	ipoib_receive_cleanup(priv);
	priv->ops->ib_dev_cleanup(dev);
	ipoib_put_pkey(priv);
	if (priv->vif_owner)
		priv->vif_owner->release(priv->vif_owner);
}

static int ipoib_alloc_priv(struct net_device *dev, const struct ipoib_plan *plan)
{
	struct ipoib_rdma_netdev *rn = ipoib_rdma_netdev(dev);
	struct ipoib_priv *priv;

	priv = kzalloc(struct_size(priv, held, BITS_TO_LONGS(dev->num_tx_queues)),
		       GFP_KERNEL_ACCOUNT);
	if (!priv)
		return -ENOMEM;

	dev->tstats = netdev_alloc_pcpu_stats(struct pcpu_sw_netstats);
	if (!dev->tstats) {
		kfree(priv);
		return -ENOMEM;
	}

	priv->dev = dev;
	priv->rn = rn;
	priv->parent = plan->parent;
	priv->hca = plan->hca;
	priv->port_ops = plan->port_ops;
	priv->origin = plan->origin;
	priv->umcast = plan->umcast;
	INIT_LIST_HEAD(&priv->hca_node);
	mutex_init(&priv->mutex);
	timer_setup(&priv->retry, ipoib_retry, 0);
	INIT_DELAYED_WORK(&priv->service, ipoib_service);
	skb_queue_head_init(&priv->too_big);

	*rn = (struct ipoib_rdma_netdev) {
		.rn = { .clnt_priv = priv, .hca = plan->hca->device, .port_num = plan->port },
		.lower = plan->lower,
		.pd = plan->hca->pd,
		.send_queue_size = ipoib_params.send_queue_size,
		.recv_queue_size = ipoib_params.recv_queue_size,
		.pkey = plan->pkey,
		.receive = ipoib_receive,
	};
	dev_hold(rn->lower);
	dev_hold(priv->parent);
	return 0;
}

static void ipoib_free_priv(struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	if (priv->link)
		ipoib_link_destroy(priv->link);
	dev_put(priv->parent);
	dev_put(priv->rn->lower);
	free_percpu(dev->tstats);
	kvfree(priv->ahead);
	priv->rn->rn.clnt_priv = NULL;
	kfree(priv);
}

static const struct net_device_ops ipoib_netdev_ops = {
	.ndo_uninit = ipoib_uninit,
	.ndo_open = ipoib_open,
	.ndo_stop = ipoib_stop,
	.ndo_start_xmit = ipoib_start_xmit,
	.ndo_select_queue = ipoib_select_queue,
	.ndo_set_rx_mode = ipoib_set_rx_mode,
	.ndo_change_mtu = ipoib_change_mtu,
	.ndo_set_mac_address = ipoib_set_address,
	.ndo_fix_features = ipoib_fix_features,
	.ndo_get_iflink = ipoib_get_iflink,
	.ndo_get_stats64 = dev_get_tstats64,
};

void ipoib_setup(struct net_device *dev)
{
	dev->netdev_ops = &ipoib_netdev_ops;
	dev->header_ops = &ipoib_header_ops;
	dev->ethtool_ops = &ipoib_ethtool_ops;
	dev->needs_free_netdev = true;
	dev->priv_destructor = ipoib_free_priv;

	dev->type = ARPHRD_INFINIBAND;
	dev->flags = IFF_BROADCAST | IFF_MULTICAST;
	dev->features = NETIF_F_VLAN_CHALLENGED;
	dev->addr_len = sizeof(struct ipoib_address);
	dev->hard_header_len = sizeof(struct ipoib_link_header);
	dev->tx_queue_len = 2 * ipoib_params.send_queue_size;
	dev->min_mtu = IPOIB_MIN_MTU;
	dev->max_mtu = IPOIB_CONNECTED_MTU;
	netif_keep_dst(dev);	/* for ipoib_report_too_big() */
}

/*
 * Tools find an interface's RDMA device in `device`/infiniband/. Not every provider
 * has a `device`. The link goes with the interface's folder.
 */
static void ipoib_link_to_adapter(struct net_device *dev)
{
	struct ib_device *hca = ipoib_rdma_netdev(dev)->rn.hca;

	if (compat_only_sysfs_link_entry_to_kobj(&dev->dev.kobj, &hca->dev.kobj, "device", NULL))
		netdev_dbg(dev, "%s has no device in sysfs\n", dev_name(&hca->dev));
}

/* Under RTNL. If this fails, the caller frees @dev. */
int ipoib_register(struct net_device *dev, const struct ipoib_plan *plan,
		   struct netlink_ext_ack *extack)
{
	struct ipoib_address *broadcast = (struct ipoib_address *)dev->broadcast;
	int err;

	err = ipoib_alloc_priv(dev, plan);
	if (err)
		return err;

	err = ipoib_init(ipoib_priv(dev), plan, extack);
	if (err)
		goto free_priv;

	ipoib_broadcast_address(plan->pkey, broadcast);
	if (plan->broadcast)
		broadcast->gid = plan->broadcast->gid;
	ipoib_set_partition(&broadcast->gid, plan->pkey);
	if (!plan->parent) {
		dev->dev_id = plan->port - 1;
		dev->dev_port = plan->port - 1;
	}
	dev->sysfs_groups[0] = plan->hca->sysfs_group;
	if (!plan->lower)
		SET_NETDEV_DEV(dev, plan->hca->device->dev.parent);
	netdev_lockdep_set_classes(dev);
	netif_carrier_off(dev);

	err = register_netdevice(dev);
	if (!err) {
		list_add_tail_rcu(&ipoib_priv(dev)->hca_node, &plan->hca->interfaces);
		if (!dev->dev.parent)
			ipoib_link_to_adapter(dev);
		ipoib_update(ipoib_priv(dev));
		return 0;
	}

	/* After a late failure, the core calls ndo_uninit and the destructor. */
	if (dev->reg_state != NETREG_UNINITIALIZED || !ipoib_priv(dev))
		return err;
	ipoib_uninit(dev);
free_priv:
	ipoib_free_priv(dev);
	return err;
}

/* Under RTNL: an interface that rtnetlink did not allocate. */
struct net_device *ipoib_create(const char *name, struct net *net, const struct ipoib_plan *plan)
{
	struct net_device *dev;
	int err;

	dev = plan->hca->ops->create_netdev(plan->hca->device, name, ipoib_setup);
	if (!dev)
		return ERR_PTR(-ENOMEM);

	dev_net_set(dev, net);
	dev->rtnl_link_ops = plan->hca->link_ops;
	err = ipoib_register(dev, plan, NULL);
	if (!err)
		return dev;
	free_netdev(dev);
	return ERR_PTR(err);
}
