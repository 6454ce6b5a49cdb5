// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What runs under RTNL of its own accord: the core's service, and following the PIF. */
#include "eipoib.h"

static void eipoib_service(struct work_struct *work);

/* One work item for all, so that nothing under RTNL ever has to cancel it. */
static DECLARE_DELAYED_WORK(eipoib_work, eipoib_service);

void eipoib_host_wake(struct eipoib_priv *priv)
{
	mod_delayed_work(system_dfl_wq, &eipoib_work, 0);
}

static void eipoib_service(struct work_struct *work)
{
	struct eipoib_priv *priv;
	LIST_HEAD(doomed);
	u32 seconds = 0;

	rtnl_lock();
	list_for_each_entry(priv, &eipoib_interfaces, node) {
		u32 again = eipoib_core_service(priv->core, netif_running(priv->dev), eipoib_now());

		seconds = min_not_zero(seconds, again);
		eipoib_send_waiting(priv);
		list_splice_init(&priv->ending, &doomed);
	}
	unregister_netdevice_many(&doomed);
	rtnl_unlock();

	if (seconds)
		queue_delayed_work(system_dfl_wq, &eipoib_work, seconds * HZ);
}

static void eipoib_follow_pif(struct eipoib_priv *priv, unsigned long event)
{
	struct net_device *dev = priv->dev, *pif = priv->pif;
	LIST_HEAD(doomed);

	switch (event) {
	case NETDEV_UP:
	case NETDEV_DOWN:
	case NETDEV_CHANGE:
		netif_stacked_transfer_operstate(pif, dev);
		break;
	case NETDEV_UNREGISTER:
		/* A move to another namespace sends this event too. */
		if (pif->reg_state != NETREG_UNREGISTERING)
			break;
		eipoib_dellink(dev, &doomed);
		unregister_netdevice_many(&doomed);
		break;
	}
}

static int eipoib_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info), *master;
	struct eipoib_priv *priv;

	if (event == NETDEV_PRECHANGEUPPER)
		return notifier_from_errno(eipoib_check_link(info));

	/* It may have just become a forwarding port of a bridge. */
	if (eipoib_is_ours(dev) && (event == NETDEV_CHANGE || event == NETDEV_CHANGEUPPER)) {
		priv = netdev_priv(dev);
		eipoib_core_topology_changed(priv->core);
		eipoib_host_wake(priv);
	}

	/* A VIF is to be replaced, or its new address announced. */
	master = netdev_master_upper_dev_get(dev);
	if (master && eipoib_is_ours(master) &&
	    (event == NETDEV_DOWN || event == NETDEV_CHANGEADDR))
		eipoib_host_wake(netdev_priv(master));

	if (event == NETDEV_CHANGEUPPER || event == NETDEV_CHANGEMTU)
		list_for_each_entry(priv, &eipoib_interfaces, node)
			eipoib_follow_bridges(priv);

	list_for_each_entry(priv, &eipoib_interfaces, node) {
		if (priv->pif == dev) {
			eipoib_follow_pif(priv, event);
			break;
		}
	}
	return NOTIFY_DONE;
}

static struct notifier_block eipoib_notifier = { .notifier_call = eipoib_netdev_event };

int eipoib_service_start(void)
{
	return register_netdevice_notifier(&eipoib_notifier);
}

/* Once every interface is gone. */
void eipoib_service_stop(void)
{
	unregister_netdevice_notifier(&eipoib_notifier);
	cancel_delayed_work_sync(&eipoib_work);
}
