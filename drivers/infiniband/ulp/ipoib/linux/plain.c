// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The plain path: the operations table that any provider's verbs can fill. */
#include <linux/if_vlan.h>

#include "qp.h"

static struct ipoib_qp *ipoib_plain(const struct net_device *dev)
{
	return ipoib_rdma_netdev(dev)->provider;
}

/* A RoCE QP hears IPv4 and every VLAN of its port, which all have the same link-local GID. */
static bool ipoib_plain_on_link(const struct net_device *lower, const struct ib_wc *wc,
				const union rdma_network_hdr *network)
{
	u16 vlan = wc->wc_flags & IB_WC_WITH_VLAN && wc->vlan_id < VLAN_N_VID ? wc->vlan_id : 0;

	return (wc->wc_flags & IB_WC_GRH) && ib_get_rdma_header_version(network) == 6 &&
	       vlan == (is_vlan_dev(lower) ? vlan_dev_vlan_id(lower) : 0);
}

static void ipoib_plain_received(struct ipoib_qp *qp, struct sk_buff *skb, const struct ib_wc *wc)
{
	const union rdma_network_hdr *network = (const void *)skb->data;
	struct ipoib_rdma_netdev *rn = ipoib_rdma_netdev(qp->dev);
	struct ipoib_rx_info info = { .sqpn = wc->src_qp, .slid = rn->lower ? 0 : wc->slid };

	if (skb->len < sizeof(*network) ||
	    (rn->lower && !ipoib_plain_on_link(rn->lower, wc, network))) {
		DEV_STATS_INC(qp->dev, rx_dropped);
		kfree_skb(skb);
		return;
	}

	if (wc->wc_flags & IB_WC_GRH) {
		info.sgid = network->ibgrh.sgid;
		info.dgid = network->ibgrh.dgid;
	}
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

/* Only this path reports failures. */
bool ipoib_host_recover(struct ipoib_priv *priv)
{
	ipoib_qp_reset(ipoib_plain(priv->dev));
	return !ipoib_plain_start(ipoib_plain(priv->dev));
}

static void ipoib_plain_failed(struct ipoib_qp *qp)
{
	ipoib_link_report_failure(ipoib_priv(qp->dev)->link);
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
	struct ipoib_qp *qp;
	int err;

	qp = kzalloc(sizeof(*qp), GFP_KERNEL);
	if (!qp)
		return -ENOMEM;

	qp->dev = dev;
	qp->type = IB_QPT_UD;
	qp->send_depth = rn->send_queue_size;
	qp->recv_depth = rn->recv_queue_size;
	qp->recv_wanted = rn->recv_queue_size;
	qp->recv_size = sizeof(union rdma_network_hdr) + IPOIB_MAX_DATAGRAM;
	qp->throttle = ipoib_plain_throttle;
	qp->received = ipoib_plain_received;
	qp->failed = ipoib_plain_failed;

	err = ipoib_qp_create(qp);
	if (err) {
		kfree(qp);
		return err;
	}

	rn->provider = qp;
	rn->recv_cq = qp->cq;
	dev->hw_features = NETIF_F_SG;
	*qpn = qp->qp->qp_num;
	return 0;
}

static void ipoib_plain_cleanup(struct net_device *dev)
{
	ipoib_qp_destroy(ipoib_plain(dev));
	kfree(ipoib_plain(dev));
}

static int ipoib_plain_open(struct net_device *dev)
{
	return ipoib_plain_start(ipoib_plain(dev));
}

static void ipoib_plain_stop(struct net_device *dev)
{
	ipoib_qp_reset(ipoib_plain(dev));
}

static void ipoib_plain_send(struct net_device *dev, struct sk_buff *skb,
			     struct ipoib_ah *ah, u32 dqpn, u32 qkey)
{
	struct ib_ud_wr wr = { .ah = ah->ah, .remote_qpn = dqpn, .remote_qkey = qkey };

	ipoib_qp_send(ipoib_plain(dev), skb, &wr.wr, ah);
}

/* The QP has had its Q_Key since it was opened. */
static int ipoib_plain_attach(struct net_device *dev, const union ib_gid *mgid, u16 lid,
			      bool set_qkey)
{
	union ib_gid gid = *mgid;

	return ib_attach_mcast(ipoib_plain(dev)->qp, &gid, lid);
}

static int ipoib_plain_detach(struct net_device *dev, const union ib_gid *mgid, u16 lid)
{
	union ib_gid gid = *mgid;

	return ib_detach_mcast(ipoib_plain(dev)->qp, &gid, lid);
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
