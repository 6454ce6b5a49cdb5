// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The plain path: the operations table that any provider's verbs can fill. */
#include <linux/if_vlan.h>

#include "qp.h"

#define IPOIB_RECOVERY_DELAY	msecs_to_jiffies(10)
#define IPOIB_RECOVERY_RETRY	HZ

struct ipoib_plain {
	struct ipoib_qp qp;
	struct delayed_work recovery;
	struct mutex mutex;	/* the QP's state, and open */
	bool open;
};

static struct ipoib_plain *ipoib_plain(const struct net_device *dev)
{
	return ipoib_rdma_netdev(dev)->provider;
}

/* A QP hears every VLAN of its port, and they all have the same link-local GID. */
static bool ipoib_plain_on_link(const struct net_device *lower, const struct ib_wc *wc)
{
	u16 vlan = wc->wc_flags & IB_WC_WITH_VLAN && wc->vlan_id < VLAN_N_VID ? wc->vlan_id : 0;

	return vlan == (is_vlan_dev(lower) ? vlan_dev_vlan_id(lower) : 0);
}

static void ipoib_plain_received(struct ipoib_qp *qp, struct sk_buff *skb, const struct ib_wc *wc)
{
	const union rdma_network_hdr *network = (const void *)skb->data;
	struct ipoib_rdma_netdev *rn = ipoib_rdma_netdev(qp->dev);
	struct ipoib_rx_info info = { .sqpn = wc->src_qp };

	if (skb->len < sizeof(*network) || !(wc->wc_flags & IB_WC_GRH) ||
	    ib_get_rdma_header_version(network) != 6 || !ipoib_plain_on_link(rn->lower, wc)) {
		DEV_STATS_INC(qp->dev, rx_dropped);
		kfree_skb(skb);
		return;
	}

	info.sgid = network->ibgrh.sgid;
	info.dgid = network->ibgrh.dgid;
	__skb_pull(skb, sizeof(*network));
	rn->receive(qp->dev, NULL, skb, &info);
}

static int ipoib_plain_start(struct ipoib_qp *qp)
{
	struct ipoib_rdma_netdev *rn = ipoib_rdma_netdev(qp->dev);
	struct ib_qp_attr init = {
		.qp_state = IB_QPS_INIT,
		.port_num = rn->rn.port_num,
		.pkey_index = rn->pkey_index,
		.qkey = rn->qkey,
	};
	struct ib_qp_attr next = { .qp_state = IB_QPS_RTR };
	int err;

	err = ib_modify_qp(qp->qp, &init,
			   IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_QKEY) ?:
	      ib_modify_qp(qp->qp, &next, IB_QP_STATE);
	if (!err) {
		next.qp_state = IB_QPS_RTS;
		err = ib_modify_qp(qp->qp, &next, IB_QP_STATE | IB_QP_SQ_PSN) ?:
		      ipoib_qp_start(qp);
	}
	if (err)
		ipoib_qp_reset(qp);
	return err;
}

/* An error leaves the QP in SQE or ERR. A reset cures both, and keeps its groups. */
static void ipoib_plain_recover(struct work_struct *work)
{
	struct ipoib_plain *plain = container_of(work, struct ipoib_plain, recovery.work);

	mutex_lock(&plain->mutex);
	if (plain->open) {
		ipoib_qp_reset(&plain->qp);
		if (ipoib_plain_start(&plain->qp))
			queue_delayed_work(system_dfl_wq, &plain->recovery,
					   IPOIB_RECOVERY_RETRY);
	}
	mutex_unlock(&plain->mutex);
}

static void ipoib_plain_failed(struct ipoib_qp *qp)
{
	struct ipoib_plain *plain = container_of(qp, struct ipoib_plain, qp);

	queue_delayed_work(system_dfl_wq, &plain->recovery, IPOIB_RECOVERY_DELAY);
}

static void ipoib_plain_throttle(struct ipoib_qp *qp, bool full)
{
	if (full)
		netif_stop_queue(qp->dev);
	else
		netif_wake_queue(qp->dev);
}

static struct net_device *ipoib_plain_create_netdev(struct ib_device *device, const char *name,
						    void (*setup)(struct net_device *dev))
{
	return alloc_netdev(sizeof(struct ipoib_rdma_netdev), name, NET_NAME_UNKNOWN, setup);
}

static int ipoib_plain_init(struct net_device *dev, u32 *qpn)
{
	struct ipoib_rdma_netdev *rn = ipoib_rdma_netdev(dev);
	struct ipoib_plain *plain;
	int err;

	plain = kzalloc(sizeof(*plain), GFP_KERNEL);
	if (!plain)
		return -ENOMEM;

	mutex_init(&plain->mutex);
	INIT_DELAYED_WORK(&plain->recovery, ipoib_plain_recover);
	plain->qp.dev = dev;
	plain->qp.type = IB_QPT_UD;
	plain->qp.send_depth = rn->send_queue_size;
	plain->qp.recv_depth = rn->recv_queue_size;
	plain->qp.recv_wanted = rn->recv_queue_size;
	plain->qp.recv_size = sizeof(union rdma_network_hdr) + IPOIB_MAX_DATAGRAM;
	plain->qp.throttle = ipoib_plain_throttle;
	plain->qp.received = ipoib_plain_received;
	plain->qp.failed = ipoib_plain_failed;

	err = ipoib_qp_create(&plain->qp);
	if (err) {
		kfree(plain);
		return err;
	}

	rn->provider = plain;
	rn->recv_cq = plain->qp.cq;
	dev->hw_features = NETIF_F_SG;
	*qpn = plain->qp.qp->qp_num;
	return 0;
}

static void ipoib_plain_cleanup(struct net_device *dev)
{
	struct ipoib_plain *plain = ipoib_plain(dev);

	ipoib_qp_destroy(&plain->qp);
	kfree(plain);
}

static int ipoib_plain_open(struct net_device *dev)
{
	struct ipoib_plain *plain = ipoib_plain(dev);
	int err;

	mutex_lock(&plain->mutex);
	err = ipoib_plain_start(&plain->qp);
	plain->open = !err;
	mutex_unlock(&plain->mutex);

	if (err)
		cancel_delayed_work_sync(&plain->recovery);
	return err;
}

static void ipoib_plain_stop(struct net_device *dev)
{
	struct ipoib_plain *plain = ipoib_plain(dev);

	mutex_lock(&plain->mutex);
	plain->open = false;
	ipoib_qp_reset(&plain->qp);
	mutex_unlock(&plain->mutex);

	cancel_delayed_work_sync(&plain->recovery);
}

static void ipoib_plain_send(struct net_device *dev, struct sk_buff *skb,
			     struct ipoib_ah *ah, u32 dqpn, u32 qkey)
{
	struct ib_ud_wr wr = { .ah = ah->ah, .remote_qpn = dqpn, .remote_qkey = qkey };

	ipoib_qp_send(&ipoib_plain(dev)->qp, skb, &wr.wr, ah);
}

/* The QP has had its Q_Key since it was opened. */
static int ipoib_plain_attach(struct net_device *dev, const union ib_gid *mgid, u16 lid,
			      bool set_qkey)
{
	union ib_gid gid = *mgid;

	return ib_attach_mcast(ipoib_plain(dev)->qp.qp, &gid, lid);
}

static int ipoib_plain_detach(struct net_device *dev, const union ib_gid *mgid, u16 lid)
{
	union ib_gid gid = *mgid;

	return ib_detach_mcast(ipoib_plain(dev)->qp.qp, &gid, lid);
}

const struct ib_ipoib_accel_ops ipoib_plain_ops = {
	.tag = IB_IPOIB_ACCEL_TAG,
	.create_netdev = ipoib_plain_create_netdev,
	.ib_dev_init = ipoib_plain_init,
	.ib_dev_cleanup = ipoib_plain_cleanup,
	.ib_dev_open = ipoib_plain_open,
	.ib_dev_stop = ipoib_plain_stop,
	.send = ipoib_plain_send,
	.attach_mcast = ipoib_plain_attach,
	.detach_mcast = ipoib_plain_detach,
};
