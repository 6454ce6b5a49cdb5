// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* RDMA devices as they come and go, and the choice of a data path for each. */
#include "ipoib.h"

/* An InfiniBand port always gets one, as it does from Linux's driver. */
static void ipoib_create_parent(struct ipoib_hca *hca, u32 port)
{
	struct ipoib_plan plan = { .origin = IPOIB_BY_DEVICE_ADD };
	struct net *net;
	int err;

	if (ipoib_infiniband_plan(hca, port, &plan))
		net = read_pnet(&hca->device->coredev.rdma_net);
	else if (READ_ONCE(ipoib_params.auto_create) && ipoib_roce_plan(hca, port, &plan))
		net = dev_net(plan.lower);
	else
		return;

	err = PTR_ERR_OR_ZERO(ipoib_create("ib%d", net, &plan));
	if (err)
		ibdev_warn(hca->device, "no IPoIB interface on port %u: %pe\n",
			   port, ERR_PTR(err));
}

static bool ipoib_ops_whole(const struct ib_ipoib_accel_ops *ops)
{
	return ops->create_netdev && ops->ib_dev_init && ops->ib_dev_cleanup &&
	       ops->ib_dev_open && ops->ib_dev_stop && ops->send &&
	       ops->attach_mcast && ops->detach_mcast;
}

static const struct ib_ipoib_accel_ops *ipoib_choose_ops(struct ib_device *device)
{
	const struct ib_ipoib_accel_ops *ops = ib_get_ipoib_accel_ops(device);
	const char *reason;

	if (!ops) {
		reason = "the provider has no table";
	} else if (!ipoib_ops_whole(ops)) {
		reason = "the provider's table lacks an entry";
	} else if (!READ_ONCE(ipoib_params.accel)) {
		reason = "accel=0";
	} else {
		ibdev_info(device, "IPoIB takes the accelerated path\n");
		return ops;
	}

	ibdev_info(device, "IPoIB takes the plain path: %s\n", reason);
	return &ipoib_plain_ops;
}

/* The least maximum MTU of the ports that can carry IPoIB, or 0 if there are none. */
static enum ib_mtu ipoib_survey_ports(struct ib_device *device)
{
	struct ib_port_attr attr;
	enum ib_mtu mtu = 0;
	u32 port;

	rdma_for_each_port(device, port)
		if ((rdma_protocol_ib(device, port) || rdma_protocol_roce_udp_encap(device, port)) &&
		    !ib_query_port(device, port, &attr))
			mtu = min_not_zero(mtu, attr.max_mtu);
	return mtu;
}

static void ipoib_hca_event(struct ib_event_handler *handler, struct ib_event *event)
{
	if (event->event == IB_EVENT_GID_CHANGE || event->event == IB_EVENT_PKEY_CHANGE ||
	    event->event == IB_EVENT_PORT_ERR || event->event == IB_EVENT_PORT_ACTIVE ||
	    event->event == IB_EVENT_LID_CHANGE || event->event == IB_EVENT_CLIENT_REREGISTER)
		ipoib_update_all_soon();
}

static int ipoib_add_hca(struct ib_device *device)
{
	/* Asked here once: some providers take RTNL to answer. */
	enum ib_mtu max_mtu = ipoib_survey_ports(device);
	struct ipoib_hca *hca;
	struct ib_pd *pd;
	u32 port;

	if (!max_mtu)
		return -EOPNOTSUPP;

	hca = kzalloc(sizeof(*hca), GFP_KERNEL);
	if (!hca)
		return -ENOMEM;

	pd = ib_alloc_pd(device, 0);
	if (IS_ERR(pd)) {
		kfree(hca);
		return PTR_ERR(pd);
	}

	hca->device = device;
	hca->pd = pd;
	hca->max_mtu = max_mtu;
	hca->ops = ipoib_choose_ops(device);
	hca->pkeys = ib_get_pkey_table_ops(device);
	hca->link_ops = &ipoib_link_ops;
	hca->sysfs_group = &ipoib_sysfs_group;
	INIT_LIST_HEAD(&hca->interfaces);
	INIT_WORK(&hca->reaper, ipoib_reap_ahs);
	ipoib_roce_init(hca);
	INIT_IB_EVENT_HANDLER(&hca->events, device, ipoib_hca_event);
	ib_register_event_handler(&hca->events);
	ib_set_client_data(device, &ipoib_client, hca);

	rtnl_lock();
	list_add_tail(&hca->node, &ipoib_hcas);
	rdma_for_each_port(device, port)
		ipoib_create_parent(hca, port);
	rtnl_unlock();
	return 0;
}

static void ipoib_remove_hca(struct ib_device *device, void *client_data)
{
	struct ipoib_hca *hca = client_data;
	struct ipoib_priv *priv, *next;
	LIST_HEAD(doomed);

	rtnl_lock();
	list_del(&hca->node);
	/* Backwards, so that a parent has no children left to take with it. */
	list_for_each_entry_safe_reverse(priv, next, &ipoib_interfaces, node)
		if (priv->hca == hca)
			ipoib_unregister(priv, &doomed);
	unregister_netdevice_many(&doomed);
	rtnl_unlock();

	ib_unregister_event_handler(&hca->events);
	cancel_delayed_work_sync(&hca->rescan);
	rcu_barrier();	/* for ipoib_host_free_ah() */
	flush_work(&hca->reaper);
	ib_dealloc_pd(hca->pd);
	kfree(hca);
}

struct ib_client ipoib_client = {
	.name = "ipoib",
	.add = ipoib_add_hca,
	.remove = ipoib_remove_hca,
	.get_net_dev_by_params = ipoib_infiniband_find,
};
