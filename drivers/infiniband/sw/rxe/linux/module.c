// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The module, `rdma link add`, and what happens to a device's interface. */
#include <linux/module.h>
#include <rdma/rdma_netlink.h>

#include "rxe.h"

MODULE_DESCRIPTION("Software RoCE v2 and InfiniBand");
MODULE_VERSION(RXEPP_VERSION);
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RDMA_LINK("rxe");
MODULE_ALIAS_RDMA_LINK("rxe_ib");

struct workqueue_struct *rxe_workqueue;

/* Under RTNL. */
static struct ib_device *rxe_get_by_netdev(struct net_device *netdev, enum rdma_link_layer layer)
{
	if (layer == IB_LINK_LAYER_INFINIBAND)
		return rxe_subnet_get_by_netdev(netdev);
	return ib_device_get_by_netdev(netdev, RDMA_DRIVER_RXE);
}

/*
 * Some interfaces send their events with their own lock held, so nothing here may
 * call into their driver.
 */
static void rxe_follow(struct net_device *netdev, enum rdma_link_layer layer, unsigned long event)
{
	struct ib_device *ib = rxe_get_by_netdev(netdev, layer);

	if (event == NETDEV_UNREGISTER && layer == IB_LINK_LAYER_INFINIBAND)
		rxe_subnet_unplug(netdev);
	if (!ib)
		return;
	if (event == NETDEV_UNREGISTER) {
		ib_unregister_device_queued(ib);
	} else if (event == NETDEV_CHANGENAME) {
		rxe_sysfs_link_netdev(to_rxe(ib));
	} else {
		rxe_port_refresh(to_rxe(ib));
		rxe_mcast_sync(to_rxe(ib));
	}
	ib_device_put(ib);
}

static int rxe_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	switch (event) {
	case NETDEV_UNREGISTER:	/* also when it moves to another namespace */
	case NETDEV_UP:
	case NETDEV_DOWN:
	case NETDEV_CHANGE:
	case NETDEV_CHANGEMTU:
	case NETDEV_CHANGENAME:
		rxe_follow(netdev_notifier_info_to_dev(info), IB_LINK_LAYER_ETHERNET, event);
		rxe_follow(netdev_notifier_info_to_dev(info), IB_LINK_LAYER_INFINIBAND, event);
	}
	return NOTIFY_DONE;
}

static struct notifier_block rxe_netdev_notifier = {
	.notifier_call = rxe_netdev_event,
};

static void rxe_client_rename(struct ib_device *ib, void *data)
{
	rtnl_lock();
	rxe_sysfs_link(to_rxe(ib));
	rtnl_unlock();
	rxe_faults_show(to_rxe(ib));
}

/*
 * A provider is not told that its device is going until its consumers have gone.
 * A client is: before uverbs, which was registered earlier, destroys their QPs.
 */
static int rxe_client_add(struct ib_device *ib)
{
	if (ib->ops.owner != THIS_MODULE)
		return -EOPNOTSUPP;
	WRITE_ONCE(to_rxe(ib)->leaving, false);
	WRITE_ONCE(to_rxe(ib)->subnet.has_qp0, true);
	rxe_client_rename(ib, NULL);
	return 0;
}

static void rxe_client_remove(struct ib_device *ib, void *data)
{
	WRITE_ONCE(to_rxe(ib)->leaving, true);
	wake_up_all(&rxe_paging_news);
	rxe_faults_hide(to_rxe(ib));
	rtnl_lock();
	rxe_sysfs_unlink(to_rxe(ib));
	rtnl_unlock();
}

static struct ib_client rxe_client = {
	.name = "rxe",
	.add = rxe_client_add,
	.remove = rxe_client_remove,
	.rename = rxe_client_rename,
};

static int rxe_newlink(const char *name, struct net_device *netdev, enum rdma_link_layer layer)
{
	static DEFINE_MUTEX(one_at_a_time);
	struct ib_device *existing;
	int err;

	/* It would carry its own packets. */
	if (netdev->type == ARPHRD_INFINIBAND)
		return -EOPNOTSUPP;

	mutex_lock(&one_at_a_time);
	rtnl_lock();
	existing = rxe_get_by_netdev(netdev, layer);
	rtnl_unlock();
	if (existing) {
		ib_device_put(existing);
		err = -EEXIST;
	} else {
		err = rxe_device_add(name, netdev, layer);
	}
	mutex_unlock(&one_at_a_time);
	if (err)
		return err;

	/* The notifier could not find the device until now. */
	rtnl_lock();
	rxe_follow(netdev, layer,
		   netdev->reg_state == NETREG_REGISTERED ? NETDEV_CHANGE : NETDEV_UNREGISTER);
	rtnl_unlock();
	return 0;
}

static int rxe_newlink_roce(const char *name, struct net_device *netdev)
{
	return rxe_newlink(name, netdev, IB_LINK_LAYER_ETHERNET);
}

static int rxe_newlink_infiniband(const char *name, struct net_device *netdev)
{
	return rxe_newlink(name, netdev, IB_LINK_LAYER_INFINIBAND);
}

static struct rdma_link_ops rxe_roce_link_ops = {
	.type = "rxe",
	.newlink = rxe_newlink_roce,
};

static struct rdma_link_ops rxe_infiniband_link_ops = {
	.type = "rxe_ib",
	.newlink = rxe_newlink_infiniband,
};

static int __init rxe_init(void)
{
	int err;

	/*
	 * Storage consumers need it to make progress under memory pressure. Any
	 * user can keep it busy, so it has no priority over other tasks.
	 */
	rxe_workqueue = alloc_workqueue("rxe", WQ_UNBOUND | WQ_MEM_RECLAIM,
					min_t(int, num_present_cpus(), WQ_MAX_ACTIVE));
	if (!rxe_workqueue)
		return -ENOMEM;

	err = rxe_pagers_init();
	if (err)
		goto destroy_workqueue;
	rxe_lane_init();
	err = rxe_net_init();
	if (err)
		goto exit_pagers;
	err = register_netdevice_notifier(&rxe_netdev_notifier);
	if (err)
		goto exit_net;
	rxe_debugfs_init();
	/* It must be the older client; see rxe_client_add(). Later kernels do not link us to it. */
	request_module("ib_uverbs");
	err = ib_register_client(&rxe_client);
	if (err)
		goto unregister_notifier;
	rdma_link_register(&rxe_roce_link_ops);
	rdma_link_register(&rxe_infiniband_link_ops);
	return 0;

unregister_notifier:
	rxe_debugfs_exit();
	unregister_netdevice_notifier(&rxe_netdev_notifier);
exit_net:
	rxe_net_exit();
exit_pagers:
	rxe_pagers_exit();
destroy_workqueue:
	destroy_workqueue(rxe_workqueue);
	return err;
}

static void __exit rxe_exit(void)
{
	rdma_link_unregister(&rxe_infiniband_link_ops);
	rdma_link_unregister(&rxe_roce_link_ops);
	ib_unregister_driver(RDMA_DRIVER_RXE);
	ib_unregister_client(&rxe_client);
	rxe_debugfs_exit();
	unregister_netdevice_notifier(&rxe_netdev_notifier);
	rxe_pagers_exit();
	rxe_lane_exit();
	rxe_net_exit();
	/* A socket's callback may have been entered just before it was unhooked. */
	synchronize_rcu();
	rxe_watch_exit();
	rxe_workers_exit();
	rxe_pages_exit();
	destroy_workqueue(rxe_workqueue);
}

module_init(rxe_init);
module_exit(rxe_exit);
