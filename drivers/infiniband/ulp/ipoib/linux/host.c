// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The core's service, and the start, groups and stop of a link's data path. */
#include <rdma/ib_cache.h>

#include "ipoib.h"

void ipoib_service(struct work_struct *work)
{
	struct ipoib_priv *priv = container_of(work, struct ipoib_priv, service.work);
	u32 again_ms;

	ipoib_report_too_big(priv);

	mutex_lock(&priv->mutex);
	again_ms = ipoib_link_service(priv->link, ktime_to_ms(ktime_get()));
	mutex_unlock(&priv->mutex);
	ipoib_receive_strangers(priv);

	if (again_ms)
		queue_delayed_work(system_dfl_wq, &priv->service, msecs_to_jiffies(again_ms));
}

void ipoib_host_quiesce(void)
{
	synchronize_net();
}

bool ipoib_host_start(struct ipoib_priv *priv, const struct ib_gid_attr *source,
		      u16 pkey_index, u32 qkey, const u64 *services, u32 service_count)
{
	struct ipoib_rdma_netdev *rn = priv->rn;

	rn->sgid_attr = source;
	rn->pkey_index = pkey_index;
	rn->qkey = qkey;
	if (priv->ops->ib_dev_open(priv->dev)) {
		rn->sgid_attr = NULL;
		return false;
	}
	rdma_hold_gid_attr(source);

	if (ipoib_cm_listen(priv, services, service_count)) {
		ipoib_host_stop(priv);
		return false;
	}

	netif_tx_wake_all_queues(priv->dev);
	return true;
}

void ipoib_host_stop(struct ipoib_priv *priv)
{
	ipoib_queues_purge(priv);
	ipoib_cm_unlisten(priv);
	priv->ops->ib_dev_stop(priv->dev);
	rdma_put_gid_attr(priv->rn->sgid_attr);
	priv->rn->sgid_attr = NULL;
	if (priv->port_ops->stopped)
		priv->port_ops->stopped(priv);
}

bool ipoib_host_attach(struct ipoib_priv *priv, const struct ipoib_gid *mgid, u16 lid,
		       bool broadcast)
{
	const struct ipoib_port_ops *port = priv->port_ops;
	union ib_gid gid;
	int err;

	memcpy(&gid, mgid, sizeof(gid));
	err = port->listen ? port->listen(priv, &gid) : 0;
	if (!err) {
		err = priv->ops->attach_mcast(priv->dev, &gid, lid, broadcast);
		if (err && port->unlisten)
			port->unlisten(priv, &gid);
	}

	ipoib_debug(priv, mcast_debug_level, "joining %pI6c: %d\n", mgid, err);
	return !err;
}

void ipoib_host_detach(struct ipoib_priv *priv, const struct ipoib_gid *mgid, u16 lid)
{
	union ib_gid gid;
	int err;

	memcpy(&gid, mgid, sizeof(gid));
	err = priv->ops->detach_mcast(priv->dev, &gid, lid);
	if (priv->port_ops->unlisten)
		priv->port_ops->unlisten(priv, &gid);
	ipoib_debug(priv, mcast_debug_level, "leaving %pI6c: %d\n", mgid, err);
}
