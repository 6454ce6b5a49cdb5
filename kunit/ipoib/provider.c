// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/etherdevice.h>
#include <rdma/ib_mad.h>

#include "provider.h"

/* The core wants its own structure inside one of the driver's. */
struct fake_ah { struct ib_ah ib; };
struct fake_cq { struct ib_cq ib; };
struct fake_pd { struct ib_pd ib; };
struct fake_qp { struct ib_qp ib; };

static struct fake_device *to_fake(struct ib_device *device)
{
	return container_of(device, struct fake_device, ib);
}

static struct fake_device *fake_record(struct net_device *dev, const char *letter)
{
	struct fake_device *fake = to_fake(ipoib_rdma_netdev(dev)->rn.hca);

	strlcat(fake->calls, letter, sizeof(fake->calls));
	return fake;
}

static struct net_device *fake_create_netdev(struct ib_device *device, const char *name,
					     void (*setup)(struct net_device *dev))
{
	return alloc_netdev(sizeof(struct ipoib_rdma_netdev), name, NET_NAME_UNKNOWN, setup);
}

static int fake_dev_init(struct net_device *dev, u32 *qpn)
{
	struct fake_device *fake = fake_record(dev, "I");

	if (fake->init_error)
		return fake->init_error;
	ipoib_rdma_netdev(dev)->rn.mtu = FAKE_TABLE_MTU;
	*qpn = FAKE_TABLE_QPN;
	return 0;
}

static void fake_dev_cleanup(struct net_device *dev)
{
	fake_record(dev, "i");
}

static int fake_dev_open(struct net_device *dev)
{
	fake_record(dev, "O");
	return 0;
}

static void fake_dev_stop(struct net_device *dev)
{
	fake_record(dev, "o");
}

static void fake_send(struct net_device *dev, struct sk_buff *skb, struct ipoib_ah *ah,
		      u32 dqpn, u32 qkey)
{
	struct fake_device *fake = to_fake(ipoib_rdma_netdev(dev)->rn.hca);

	/* The stack sends IPv6 packets of its own. */
	if (*(__be16 *)skb->data == htons(ETH_P_ARP)) {
		fake->sent_qpn = dqpn;
		fake->sent_qkey = qkey;
		complete(&fake->sent);
	}
	consume_skb(skb);
}

static bool fake_is_broadcast(const struct net_device *dev, const union ib_gid *mgid)
{
	return !memcmp(mgid, dev->broadcast + 4, sizeof(*mgid));
}

static int fake_attach(struct net_device *dev, const union ib_gid *mgid, u16 lid, bool set_qkey)
{
	if (set_qkey)
		fake_record(dev, fake_is_broadcast(dev, mgid) ? "A" : "?");
	return 0;
}

static int fake_detach(struct net_device *dev, const union ib_gid *mgid, u16 lid)
{
	if (fake_is_broadcast(dev, mgid))
		fake_record(dev, "a");
	return 0;
}

static const struct ib_ipoib_accel_ops fake_table = {
	.tag = IB_IPOIB_ACCEL_TAG,
	.create_netdev = fake_create_netdev,
	.ib_dev_init = fake_dev_init,
	.ib_dev_cleanup = fake_dev_cleanup,
	.ib_dev_open = fake_dev_open,
	.ib_dev_stop = fake_dev_stop,
	.send = fake_send,
	.attach_mcast = fake_attach,
	.detach_mcast = fake_detach,
};

static int fake_get_params(struct ib_device *device, u32 port, enum rdma_netdev_t type,
			   struct rdma_netdev_alloc_params *params)
{
	if (type != RDMA_NETDEV_IPOIB_ACCEL || !to_fake(device)->has_table)
		return -EOPNOTSUPP;
	params->param = &to_fake(device)->table;
	return 0;
}

static int fake_query_device(struct ib_device *device, struct ib_device_attr *attr,
			     struct ib_udata *udata)
{
	attr->kernel_cap_flags = IBK_LOCAL_DMA_LKEY;
	attr->max_send_sge = 2;
	attr->max_recv_sge = 2;
	return 0;
}

static int fake_query_port(struct ib_device *device, u32 port, struct ib_port_attr *attr)
{
	attr->state = IB_PORT_ACTIVE;
	attr->max_mtu = IB_MTU_4096;
	return 0;
}

static int fake_query_pkey(struct ib_device *device, u32 port, u16 index, u16 *pkey)
{
	*pkey = IB_DEFAULT_PKEY_FULL;
	return 0;
}

/* No QP1, so the core's other clients leave the device alone. */
static int fake_port_immutable(struct ib_device *device, u32 port, struct ib_port_immutable *facts)
{
	facts->core_cap_flags = RDMA_CORE_CAP_PROT_ROCE_UDP_ENCAP | RDMA_CORE_CAP_ETH_AH;
	facts->pkey_tbl_len = 1;
	facts->gid_tbl_len = 8;
	return 0;
}

static int fake_create_qp(struct ib_qp *qp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	qp->qp_num = FAKE_VERBS_QPN;
	to_fake(qp->device)->verbs_qps++;
	return 0;
}

static int fake_destroy_qp(struct ib_qp *qp, struct ib_udata *udata)
{
	to_fake(qp->device)->verbs_qps--;
	return 0;
}

static int fake_modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask,
			  struct ib_udata *udata)
{
	static const char * const letters[IB_QPS_ERR + 1] = {
		[IB_QPS_RESET] = "0", [IB_QPS_INIT] = "I", [IB_QPS_RTR] = "R", [IB_QPS_RTS] = "S",
	};
	struct fake_device *fake = to_fake(qp->device);

	strlcat(fake->states, letters[attr->qp_state] ?: "?", sizeof(fake->states));
	if (attr->qp_state == IB_QPS_RESET) {
		fake->receives = 0;
		WRITE_ONCE(fake->failed, false);
	}
	return 0;
}

/* Nothing completes: a reset must free what was posted. */
static int fake_post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad)
{
	if (!READ_ONCE(to_fake(qp->device)->failed))
		complete(&to_fake(qp->device)->sent);
	return 0;
}

static int fake_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad)
{
	to_fake(qp->device)->receive = wr->wr_cqe;
	to_fake(qp->device)->receives++;
	return 0;
}

static int fake_create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
			  compat_cq_args *args)
{
	to_fake(cq->device)->cq = cq;
	return 0;
}

static int fake_poll_cq(struct ib_cq *cq, int count, struct ib_wc *wc)
{
	*wc = (struct ib_wc) {
		.wr_cqe = xchg(&to_fake(cq->device)->flushed, NULL),
		.status = IB_WC_WR_FLUSH_ERR,
	};
	return !!wc->wr_cqe;
}

void fake_fail_qp(struct fake_device *fake)
{
	WRITE_ONCE(fake->failed, true);
	WRITE_ONCE(fake->flushed, fake->receive);
	local_bh_disable();
	fake->cq->comp_handler(fake->cq, fake->cq->cq_context);
	local_bh_enable();
}

static int fake_destroy_ah(struct ib_ah *ah, u32 flags)
{
	to_fake(ah->device)->ahs_destroyed++;
	to_fake(ah->device)->ahs_destroyed_atomically += !preemptible();
	return 0;
}

static int fake_modify_cq(struct ib_cq *cq, u16 count, u16 usecs)
{
	to_fake(cq->device)->moderation_usecs = usecs;
	return 0;
}

/* The verbs that the core insists on, or that need no more than an answer. */
#define FAKE_VERB(type, name, answer, ...) \
	static type fake_##name(__VA_ARGS__) { return answer; }

FAKE_VERB(int, gid, 0, const struct ib_gid_attr *attr, void **context)
FAKE_VERB(int, pd, 0, struct ib_pd *pd, struct ib_udata *udata)
FAKE_VERB(int, create_ah, 0, struct ib_ah *ah, struct rdma_ah_init_attr *attr,
	  struct ib_udata *udata)
FAKE_VERB(int, destroy_cq, 0, struct ib_cq *cq, struct ib_udata *udata)
FAKE_VERB(int, notify_cq, 0, struct ib_cq *cq, enum ib_cq_notify_flags flags)
FAKE_VERB(int, mcast, 0, struct ib_qp *qp, union ib_gid *gid, u16 lid)
FAKE_VERB(struct ib_mr *, get_dma_mr, ERR_PTR(-EIO), struct ib_pd *pd, int access)
FAKE_VERB(struct ib_mr *, reg_user_mr, ERR_PTR(-EIO), struct ib_pd *pd, u64 start, u64 length,
	  u64 iova, int access, COMPAT_REG_USER_MR_TAIL)
FAKE_VERB(int, dereg_mr, -EIO, struct ib_mr *mr, struct ib_udata *udata)
FAKE_VERB(enum rdma_link_layer, link_layer, IB_LINK_LAYER_ETHERNET, struct ib_device *device,
	  u32 port)

static const struct ib_device_ops fake_ops = {
	.owner = THIS_MODULE,
	.rdma_netdev_get_params = fake_get_params,
	.query_device = fake_query_device,
	.query_port = fake_query_port,
	.query_pkey = fake_query_pkey,
	.get_port_immutable = fake_port_immutable,
	.get_link_layer = fake_link_layer,
	.add_gid = fake_gid,
	.del_gid = fake_gid,
	.alloc_pd = fake_pd,
	.dealloc_pd = fake_pd,
	.create_ah = fake_create_ah,
	.destroy_ah = fake_destroy_ah,
	.create_cq = fake_create_cq,
	.modify_cq = fake_modify_cq,
	.destroy_cq = fake_destroy_cq,
	.poll_cq = fake_poll_cq,
	.req_notify_cq = fake_notify_cq,
	.create_qp = fake_create_qp,
	.modify_qp = fake_modify_qp,
	.destroy_qp = fake_destroy_qp,
	.post_send = fake_post_send,
	.post_recv = fake_post_recv,
	.attach_mcast = fake_mcast,
	.detach_mcast = fake_mcast,
	.get_dma_mr = fake_get_dma_mr,
	.reg_user_mr = fake_reg_user_mr,
	.dereg_mr = fake_dereg_mr,
	INIT_RDMA_OBJ_SIZE(ib_ah, fake_ah, ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, fake_cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, fake_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, fake_qp, ib),
};

static netdev_tx_t fake_xmit(struct sk_buff *skb, struct net_device *dev)
{
	consume_skb(skb);
	return NETDEV_TX_OK;
}

static const struct net_device_ops fake_netdev_ops = {
	.ndo_start_xmit = fake_xmit,
};

static void fake_setup_lower(struct net_device *dev)
{
	ether_setup(dev);
	eth_hw_addr_random(dev);
	dev->netdev_ops = &fake_netdev_ops;
	dev->flags |= IFF_NOARP;	/* so no DAD */
}

struct fake_device *fake_alloc(void)
{
	struct fake_device *fake = ib_alloc_device(fake_device, ib);

	if (!fake)
		return NULL;

	fake->lower = alloc_netdev(0, "fake%d", NET_NAME_ENUM, fake_setup_lower);
	if (!fake->lower) {
		ib_dealloc_device(&fake->ib);
		return NULL;
	}

	fake->has_table = true;
	fake->table = fake_table;
	init_completion(&fake->sent);
	fake->ib.node_type = RDMA_NODE_IB_CA;
	fake->ib.phys_port_cnt = 1;
	fake->ib.num_comp_vectors = 1;
	ib_set_device_ops(&fake->ib, &fake_ops);
	return fake;
}

int fake_register(struct fake_device *fake)
{
	return register_netdev(fake->lower) ?: ib_device_set_netdev(&fake->ib, fake->lower, 1) ?:
	       ib_register_device(&fake->ib, "fake%d", NULL);
}

void fake_unregister(struct fake_device *fake)
{
	struct net_device *lower = fake->lower;

	if (refcount_read(&fake->ib.refcount))
		ib_unregister_device(&fake->ib);
	ib_dealloc_device(&fake->ib);
	if (lower->reg_state == NETREG_REGISTERED)
		unregister_netdev(lower);
	free_netdev(lower);
}
