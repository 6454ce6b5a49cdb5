// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * IPoIB's accelerated operations. An interface has an ordinary UD QP, for its
 * number, keys and groups, but nothing is ever posted to it: ../accel/ takes
 * its traffic.
 */
#include <rdma/ib_ipoib_accel_ops.h>

#include <accel/host.h>

#include "rxe.h"
#include "rxe_trace.h"

static_assert(RXE_MAX_MTU == IPOIB_MAX_DATAGRAM);

/* For the IP and transport headers that GRO pulls out of a page. */
#define RXE_ACCEL_HEADER_ROOM 256

struct rxe_accel_queue {
	struct napi_struct napi;
	struct work_struct work;
	struct rxe_host_accel *accel;
} ____cacheline_aligned_in_smp;

struct rxe_host_accel {
	struct net_device *dev;
	struct rxe_core_accel *core;
	struct ib_cq *cq;
	struct ib_qp *qp;
	u32 count;
	struct rxe_accel_queue queues[];
};

static struct rxe_host_accel *rxe_accel(const struct net_device *dev)
{
	return ipoib_rdma_netdev(dev)->provider;
}

void rxe_host_accel_schedule(struct rxe_host_accel *accel, u32 queue)
{
	napi_schedule(&accel->queues[queue].napi);
}

static void rxe_accel_work(struct work_struct *work)
{
	local_bh_disable();
	napi_schedule(&container_of(work, struct rxe_accel_queue, work)->napi);
	local_bh_enable();
}

void rxe_host_accel_defer(struct rxe_host_accel *accel, u32 queue)
{
	queue_work(rxe_workqueue, &accel->queues[queue].work);
}

/* NULL unless the datagram is in one piece, in a page that no process or capture has too. */
static struct sk_buff *rxe_accel_borrow(struct napi_struct *napi,
					const struct rxe_accel_datagram *datagram)
{
	struct sk_buff *skb, *batch = rxe_skb(datagram->buffer);
	u32 run, rest = datagram->bytes - IPOIB_HEADER_LEN;
	struct rxe_bookmark bookmark = {};
	struct page *page;
	void *start;

	if (skb_cloned(batch) || skb_zcopy(batch) || skb_has_shared_frag(batch) ||
	    skb_has_frag_list(batch))
		return NULL;
	start = rxe_host_buffer_run(datagram->buffer, &bookmark, datagram->offset, &run);
	if (run < datagram->bytes)
		return NULL;
	page = virt_to_head_page(start);
	skb = sendpage_ok(page) ? napi_alloc_skb(napi, RXE_ACCEL_HEADER_ROOM) : NULL;
	if (!skb)
		return NULL;

	skb_put_data(skb, start, IPOIB_HEADER_LEN);
	get_page(page);
	skb_add_rx_frag(skb, 0, page, start + IPOIB_HEADER_LEN - page_address(page), rest,
			max_t(u32, rest, div_u64((u64)batch->truesize * rest, batch->len)));
	return skb;
}

static struct sk_buff *rxe_accel_copy(struct napi_struct *napi,
				      const struct rxe_accel_datagram *datagram)
{
	struct sk_buff *skb = napi_alloc_skb(napi, datagram->bytes);

	if (skb && !skb_copy_bits(rxe_skb(datagram->buffer), datagram->offset,
				  skb_put(skb, datagram->bytes), datagram->bytes))
		return skb;
	kfree_skb(skb);
	return NULL;
}

void rxe_host_accel_receive(struct rxe_host_accel *accel, u32 queue,
			    const struct rxe_accel_datagram *datagram)
{
	struct napi_struct *napi = &accel->queues[queue].napi;
	struct ipoib_rx_info info = { .sqpn = datagram->source_qpn, .slid = datagram->source_lid };
	struct sk_buff *skb = datagram->may_borrow ? rxe_accel_borrow(napi, datagram) : NULL;

	BUILD_BUG_ON(NET_SKB_PAD < IPOIB_RX_HEADROOM);
	skb = skb ?: rxe_accel_copy(napi, datagram);
	if (!skb) {
		DEV_STATS_INC(accel->dev, rx_dropped);
		return;
	}

	memcpy(info.sgid.raw, datagram->source, sizeof(info.sgid.raw));
	memcpy(info.dgid.raw, datagram->destination, sizeof(info.dgid.raw));
	ipoib_rdma_netdev(accel->dev)->receive(accel->dev, napi, skb, &info);
}

static int rxe_accel_poll(struct napi_struct *napi, int budget)
{
	struct rxe_accel_queue *queue = container_of(napi, struct rxe_accel_queue, napi);
	struct rxe_host_accel *accel = queue->accel;
	int done = rxe_core_accel_poll(accel->core, queue - accel->queues, budget);

	if (done < budget)
		napi_complete_done(napi, done);
	return done;
}

void rxe_host_accel_stop(struct rxe_host_accel *accel, u32 queue)
{
	netif_stop_subqueue(accel->dev, queue);
}

void rxe_host_accel_wake(struct rxe_host_accel *accel)
{
	netif_tx_wake_all_queues(accel->dev);
}

bool rxe_host_accel_tracing(void)
{
	return trace_rxe_ipoib_header_enabled();
}

void rxe_host_accel_trace(struct rxe_host_accel *accel, const struct rxe_accel_header *header)
{
	trace_rxe_ipoib_header(accel->dev, header);
}

static void rxe_accel_send(struct net_device *dev, struct sk_buff *skb, struct ipoib_ah *ah,
			   u32 dqpn, u32 qkey)
{
	struct rxe_accel_packet packet = {
		.buffer = rxe_buffer(skb),
		.bytes = skb->len,
		.flow = skb_get_hash(skb),
		.qpn = dqpn,
		.qkey = qkey,
		.checksum = skb->ip_summed == CHECKSUM_PARTIAL,
		.checksum_start = skb_checksum_start_offset(skb),
		.checksum_offset = skb->csum_offset,
		.mss = skb_shinfo(skb)->gso_size,
	};
	struct rxe_accel_sent sent;

	rcu_read_lock();
	rxe_core_accel_send(rxe_accel(dev)->core, skb_get_queue_mapping(skb), to_ah(ah->ah)->core,
			    &packet, &sent);
	rcu_read_unlock();

	dev_sw_netstats_tx_add(dev, sent.datagrams, sent.bytes);
	if (sent.lost) {
		DEV_STATS_INC(dev, tx_dropped);
		kfree_skb(skb);
	} else {
		consume_skb(skb);
	}
}

static struct net_device *rxe_accel_create_netdev(struct ib_device *device, const char *name,
						  void (*setup)(struct net_device *dev))
{
	return alloc_netdev_mqs(sizeof(struct ipoib_rdma_netdev), name, NET_NAME_UNKNOWN, setup,
				num_possible_cpus(), 1);
}

static int rxe_accel_create_qp(struct rxe_host_accel *accel, struct ib_pd *pd)
{
	struct ib_cq_init_attr cq_attr = { .cqe = 1 };
	struct ib_qp_init_attr attr = {
		.qp_type = IB_QPT_UD,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1 },
	};

	accel->cq = ib_create_cq(pd->device, NULL, NULL, NULL, &cq_attr);
	if (IS_ERR(accel->cq))
		return PTR_ERR(accel->cq);

	attr.send_cq = accel->cq;
	attr.recv_cq = accel->cq;
	accel->qp = ib_create_qp(pd, &attr);
	if (IS_ERR(accel->qp))
		ib_destroy_cq(accel->cq);
	return PTR_ERR_OR_ZERO(accel->qp);
}

static void rxe_accel_destroy_qp(struct rxe_host_accel *accel)
{
	ib_destroy_qp(accel->qp);
	ib_destroy_cq(accel->cq);
}

static int rxe_accel_init(struct net_device *dev, u32 *qpn)
{
	struct ipoib_rdma_netdev *rn = ipoib_rdma_netdev(dev);
	u32 count = min(dev->num_tx_queues, num_possible_cpus());
	struct rxe_host_accel *accel;
	int err;
	u32 i;

	accel = kvzalloc(struct_size(accel, queues, count), GFP_KERNEL_ACCOUNT);
	if (!accel)
		return -ENOMEM;
	accel->dev = dev;
	accel->count = count;

	err = rxe_accel_create_qp(accel, rn->pd);
	if (err)
		goto free;

	err = rxe_core_accel_create(to_qp(accel->qp)->core, accel,
				    rn->lower ? rxe_link(rn->lower) : 0, count,
				    rn->send_queue_size * RXE_MAX_MTU, &accel->core) ?:
	      netif_set_real_num_tx_queues(dev, count);
	if (err)
		goto destroy;

	for (i = 0; i < count; i++) {
		accel->queues[i].accel = accel;
		INIT_WORK(&accel->queues[i].work, rxe_accel_work);
		netif_napi_add(dev, &accel->queues[i].napi, rxe_accel_poll);
	}

	dev->hw_features = NETIF_F_SG | NETIF_F_HW_CSUM | NETIF_F_TSO | NETIF_F_TSO6 |
			   NETIF_F_TSO_ECN;
	netif_set_tso_max_size(dev, RXE_ACCEL_TSO_BYTES);
	netif_set_tso_max_segs(dev, RXE_ACCEL_TSO_SEGMENTS);
	rn->rn.mtu = RXE_MAX_MTU;
	rn->provider = accel;
	*qpn = accel->qp->qp_num;
	return 0;

destroy:
	rxe_accel_destroy_qp(accel);
	if (accel->core)
		rxe_core_accel_destroy(accel->core);
free:
	kvfree(accel);
	return err;
}

static void rxe_accel_cleanup(struct net_device *dev)
{
	struct rxe_host_accel *accel = rxe_accel(dev);
	u32 i;

	rxe_accel_destroy_qp(accel);
	rxe_core_accel_destroy(accel->core);
	for (i = 0; i < accel->count; i++) {
		cancel_work_sync(&accel->queues[i].work);
		__netif_napi_del(&accel->queues[i].napi);
	}
	synchronize_net();
	kvfree(accel);
}

static int rxe_accel_move(struct rxe_host_accel *accel, enum ib_qp_state state, int mask)
{
	struct ipoib_rdma_netdev *rn = ipoib_rdma_netdev(accel->dev);
	struct ib_qp_attr attr = {
		.qp_state = state,
		.port_num = RXE_PORT,
		.pkey_index = rn->pkey_index,
		.qkey = rn->qkey,
	};

	return ib_modify_qp(accel->qp, &attr, IB_QP_STATE | mask);
}

static void rxe_accel_stop(struct net_device *dev)
{
	struct rxe_host_accel *accel = rxe_accel(dev);
	u32 i;

	for (i = 0; i < accel->count; i++)
		napi_disable(&accel->queues[i].napi);
	rxe_accel_move(accel, IB_QPS_RESET, 0);
	/* For those who saw the QP before it was reset. */
	synchronize_net();

	local_bh_disable();
	for (i = 0; i < accel->count; i++)
		rxe_core_accel_purge(accel->core, i);
	local_bh_enable();
}

static int rxe_accel_open(struct net_device *dev)
{
	struct rxe_host_accel *accel = rxe_accel(dev);
	int err;
	u32 i;

	for (i = 0; i < accel->count; i++)
		napi_enable(&accel->queues[i].napi);

	err = rxe_accel_move(accel, IB_QPS_INIT, IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_QKEY) ?:
	      rxe_accel_move(accel, IB_QPS_RTR, 0) ?:
	      rxe_accel_move(accel, IB_QPS_RTS, IB_QP_SQ_PSN);
	if (err)
		rxe_accel_stop(dev);
	return err;
}

/* The QP has had its Q_Key since it was opened. */
static int rxe_accel_attach(struct net_device *dev, const union ib_gid *mgid, u16 lid,
			    bool set_qkey)
{
	union ib_gid gid = *mgid;

	return ib_attach_mcast(rxe_accel(dev)->qp, &gid, lid);
}

static int rxe_accel_detach(struct net_device *dev, const union ib_gid *mgid, u16 lid)
{
	union ib_gid gid = *mgid;

	return ib_detach_mcast(rxe_accel(dev)->qp, &gid, lid);
}

const struct ib_ipoib_accel_ops rxe_ipoib_ops = {
	.tag = IB_IPOIB_ACCEL_TAG,
	.create_netdev = rxe_accel_create_netdev,
	.ib_dev_init = rxe_accel_init,
	.ib_dev_cleanup = rxe_accel_cleanup,
	.ib_dev_open = rxe_accel_open,
	.ib_dev_stop = rxe_accel_stop,
	.send = rxe_accel_send,
	.attach_mcast = rxe_accel_attach,
	.detach_mcast = rxe_accel_detach,
};
