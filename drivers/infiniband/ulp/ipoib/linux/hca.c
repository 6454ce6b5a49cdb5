// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* RDMA devices as they come and go, and the choice of a data path for each. */
#include <rdma/ib_cache.h>

#include "ipoib.h"

/* Waits between looks for a lost default GID, each twice the last: 10 s in all. */
#define IPOIB_FIRST_RESCAN_MS	10
#define IPOIB_LAST_RESCAN_MS	5120

static LIST_HEAD(ipoib_hcas);

/*
 * Under RTNL. ib_device_get_netdev() is not exported by every kernel, and
 * ib_device_get_by_netdev() names no port and only one of an interface's devices.
 */
static struct net_device *ipoib_port_netdev(struct ib_device *device, u32 port)
{
	struct net_device *lower;

	if (!rdma_protocol_roce_udp_encap(device, port))
		return NULL;

	rcu_read_lock();
	lower = rcu_dereference(device->port_data[port].netdev);
	dev_hold(lower);
	rcu_read_unlock();
	if (!lower && device->ops.get_netdev)
		lower = device->ops.get_netdev(device, port);
	if (!lower)
		return NULL;

	if (lower->reg_state != NETREG_REGISTERED) {
		dev_put(lower);
		return NULL;
	}
	/* RTNL keeps it registered. */
	dev_put(lower);
	return lower;
}

static bool ipoib_lacks_default_gid(struct ib_device *device)
{
	union ib_gid gid;
	u32 port;

	rdma_for_each_port(device, port)
		if (rdma_protocol_roce_udp_encap(device, port) &&
		    rdma_query_gid(device, port, 0, &gid))
			return true;
	return false;
}

static void ipoib_rescan(struct work_struct *work)
{
	struct ipoib_hca *hca = container_of(work, struct ipoib_hca, rescan.work);
	unsigned int wait_ms = 2 * READ_ONCE(hca->rescan_ms);

	if (!ipoib_lacks_default_gid(hca->device))
		return;

	rdma_roce_rescan_device(hca->device);
	WRITE_ONCE(hca->rescan_ms, wait_ms);
	if (wait_ms <= IPOIB_LAST_RESCAN_MS)
		queue_delayed_work(system_dfl_wq, &hca->rescan, msecs_to_jiffies(wait_ms));
}

/*
 * When a MAC changes, the RDMA core replaces the GID that it made from it. If an
 * interface still holds the old one, the new one finds its place taken, and the
 * core does not try again. The last references go a while after this call.
 */
void ipoib_gid_released(struct ipoib_hca *hca)
{
	WRITE_ONCE(hca->rescan_ms, IPOIB_FIRST_RESCAN_MS);
	mod_delayed_work(system_dfl_wq, &hca->rescan, msecs_to_jiffies(IPOIB_FIRST_RESCAN_MS));
}

/* Plans a parent interface on the RoCE port of @lower, if it has one. */
bool ipoib_find_port(struct net_device *lower, struct ipoib_plan *plan)
{
	struct ipoib_hca *hca;
	u32 port;

	list_for_each_entry(hca, &ipoib_hcas, node) {
		rdma_for_each_port(hca->device, port) {
			if (ipoib_port_netdev(hca->device, port) != lower)
				continue;
			plan->hca = hca;
			plan->port = port;
			plan->lower = lower;
			plan->pkey = IPOIB_DEFAULT_PKEY;
			return true;
		}
	}
	return false;
}

static void ipoib_auto_create(struct ipoib_hca *hca, u32 port)
{
	struct ipoib_plan plan = {
		.origin = IPOIB_BY_DEVICE_ADD,
		.hca = hca,
		.port = port,
		.lower = ipoib_port_netdev(hca->device, port),
		.pkey = IPOIB_DEFAULT_PKEY,
	};
	int err;

	if (!plan.lower)
		return;

	err = PTR_ERR_OR_ZERO(ipoib_create("ib%d", dev_net(plan.lower), &plan));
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

/* The least maximum MTU of the RoCEv2 ports, or 0 if there are none. */
static enum ib_mtu ipoib_survey_ports(struct ib_device *device)
{
	struct ib_port_attr attr;
	enum ib_mtu mtu = 0;
	u32 port;

	rdma_for_each_port(device, port) {
		if (rdma_protocol_ib(device, port))
			ibdev_info(device, "port %u is InfiniBand: this ib_ipoib serves only RoCE\n",
				   port);
		else if (rdma_protocol_roce_udp_encap(device, port) &&
			 !ib_query_port(device, port, &attr))
			mtu = min_not_zero(mtu, attr.max_mtu);
	}
	return mtu;
}

static void ipoib_hca_event(struct ib_event_handler *handler, struct ib_event *event)
{
	if (event->event == IB_EVENT_GID_CHANGE || event->event == IB_EVENT_PKEY_CHANGE ||
	    event->event == IB_EVENT_PORT_ERR || event->event == IB_EVENT_PORT_ACTIVE)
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
	INIT_WORK(&hca->reaper, ipoib_reap_ahs);
	INIT_DELAYED_WORK(&hca->rescan, ipoib_rescan);
	INIT_IB_EVENT_HANDLER(&hca->events, device, ipoib_hca_event);
	ib_register_event_handler(&hca->events);
	ib_set_client_data(device, &ipoib_client, hca);

	rtnl_lock();
	list_add_tail(&hca->node, &ipoib_hcas);
	if (READ_ONCE(ipoib_params.auto_create))
		rdma_for_each_port(device, port)
			ipoib_auto_create(hca, port);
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
};
