// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The rings of a queue pair. Completions are handled in softirq context.
 *
 * Stopping does not wait for flushed completions, which a broken device may
 * never deliver. Instead the handlers are told to ignore what comes, the QP is
 * reset or destroyed, and only then are the buffers freed.
 */
#include "qp.h"

struct ipoib_rx_slot {
	struct ib_cqe cqe;
	void *head;
	u64 head_dma;
	struct page *pages[IPOIB_RX_PAGES];
	u64 dma[IPOIB_RX_PAGES];
};

struct ipoib_tx_slot {
	struct ib_cqe cqe;
	struct sk_buff *skb;
	struct ipoib_ah *ah;
	u32 mapped;
	u64 dma[IPOIB_TX_SGES];
};

static bool ipoib_rx_new_page(struct ipoib_qp *qp, struct ipoib_rx_slot *slot, u32 i, gfp_t gfp)
{
	struct page *page = alloc_page(gfp | __GFP_NOWARN);
	u64 dma;

	if (!page)
		return false;

	dma = ib_dma_map_page(qp->device, page, 0, PAGE_SIZE, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(qp->device, dma)) {
		put_page(page);
		return false;
	}

	slot->pages[i] = page;
	slot->dma[i] = dma;
	return true;
}

static bool ipoib_rx_fill(struct ipoib_qp *qp, struct ipoib_rx_slot *slot)
{
	void *head = kmalloc(IPOIB_RX_HEAD, GFP_KERNEL);
	u32 i;

	if (!head)
		return false;

	slot->head_dma = ib_dma_map_single(qp->device, head, IPOIB_RX_HEAD, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(qp->device, slot->head_dma)) {
		kfree(head);
		return false;
	}
	slot->head = head;

	for (i = 0; i < qp->rx_pages; i++)
		if (!ipoib_rx_new_page(qp, slot, i, GFP_KERNEL | __GFP_RETRY_MAYFAIL))
			return false;
	return true;
}

static void ipoib_rx_empty(struct ipoib_qp *qp, struct ipoib_rx_slot *slot)
{
	u32 i;

	if (!slot->head)
		return;

	ib_dma_unmap_single(qp->device, slot->head_dma, IPOIB_RX_HEAD, DMA_FROM_DEVICE);
	kfree(slot->head);
	for (i = 0; i < qp->rx_pages && slot->pages[i]; i++) {
		ib_dma_unmap_page(qp->device, slot->dma[i], PAGE_SIZE, DMA_FROM_DEVICE);
		put_page(slot->pages[i]);
	}
	memset(slot, 0, sizeof(*slot));
}

static int ipoib_rx_post(struct ipoib_qp *qp, struct ipoib_rx_slot *slot)
{
	struct ib_recv_wr wr = {
		.wr_cqe = &slot->cqe,
		.sg_list = qp->rx_sge,
		.num_sge = qp->rx_pages + 1,
	};
	u32 i;

	qp->rx_sge[0] = (struct ib_sge){ slot->head_dma, IPOIB_RX_HEAD, qp->lkey };
	for (i = 0; i < qp->rx_pages; i++)
		qp->rx_sge[i + 1] = (struct ib_sge){ slot->dma[i], PAGE_SIZE, qp->lkey };
	return ib_post_recv(qp->qp, &wr, NULL);
}

static void ipoib_rx_copy(struct ipoib_qp *qp, struct sk_buff *skb, const void *from, u64 dma,
			  u32 len)
{
	ib_dma_sync_single_for_cpu(qp->device, dma, len, DMA_FROM_DEVICE);
	skb_put_data(skb, from, len);
	ib_dma_sync_single_for_device(qp->device, dma, len, DMA_FROM_DEVICE);
}

/* Whatever happens, the slot is whole afterwards. */
static struct sk_buff *ipoib_rx_take(struct ipoib_qp *qp, struct ipoib_rx_slot *slot, u32 len)
{
	u32 head = min_t(u32, len, IPOIB_RX_HEAD), rest = len - head, i;
	bool small = rest <= PAGE_SIZE / 2;
	struct sk_buff *skb;

	BUILD_BUG_ON(NET_SKB_PAD < IPOIB_RX_HEADROOM);
	skb = netdev_alloc_skb(qp->dev, small ? len : head);
	if (!skb)
		return NULL;

	ipoib_rx_copy(qp, skb, slot->head, slot->head_dma, head);
	if (small) {
		if (rest)
			ipoib_rx_copy(qp, skb, page_address(slot->pages[0]), slot->dma[0], rest);
		return skb;
	}

	for (i = 0; rest; i++) {
		u32 size = min_t(u32, rest, PAGE_SIZE);
		struct page *page = slot->pages[i];
		u64 dma = slot->dma[i];

		if (!ipoib_rx_new_page(qp, slot, i, GFP_ATOMIC)) {
			kfree_skb(skb);
			return NULL;
		}
		ib_dma_unmap_page(qp->device, dma, PAGE_SIZE, DMA_FROM_DEVICE);
		skb_add_rx_frag(skb, i, page, 0, size, PAGE_SIZE);
		rest -= size;
	}
	return skb;
}

static void ipoib_rx_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct ipoib_rx_slot *slot = container_of(wc->wr_cqe, struct ipoib_rx_slot, cqe);
	struct ipoib_qp *qp = cq->cq_context;
	struct sk_buff *skb = NULL;

	spin_lock_bh(&qp->rx_lock);
	if (!qp->receiving)
		goto unlock;

	if (wc->status == IB_WC_WR_FLUSH_ERR) {
		qp->failed(qp);
		goto unlock;
	}

	if (wc->status != IB_WC_SUCCESS || wc->byte_len > qp->recv_size) {
		DEV_STATS_INC(qp->dev, rx_errors);
	} else {
		skb = ipoib_rx_take(qp, slot, wc->byte_len);
		if (!skb)
			DEV_STATS_INC(qp->dev, rx_dropped);
	}

	if (qp->rx_posted > qp->recv_wanted) {
		ipoib_rx_empty(qp, slot);
		WRITE_ONCE(qp->rx_posted, qp->rx_posted - 1);
	} else if (ipoib_rx_post(qp, slot)) {
		qp->failed(qp);
	}
	if (skb)
		qp->received(qp, skb, wc);
unlock:
	spin_unlock_bh(&qp->rx_lock);
}

static void ipoib_tx_unmap(struct ipoib_qp *qp, struct ipoib_tx_slot *slot)
{
	const struct sk_buff *skb = slot->skb;
	u32 i;

	if (slot->mapped)
		ib_dma_unmap_single(qp->device, slot->dma[0], skb_headlen(skb), DMA_TO_DEVICE);
	for (i = 1; i < slot->mapped; i++)
		ib_dma_unmap_page(qp->device, slot->dma[i],
				  skb_frag_size(&skb_shinfo(skb)->frags[i - 1]), DMA_TO_DEVICE);
	slot->mapped = 0;
}

static bool ipoib_tx_add(struct ipoib_qp *qp, struct ipoib_tx_slot *slot, u64 dma, u32 len)
{
	if (ib_dma_mapping_error(qp->device, dma))
		return false;

	qp->tx_sge[slot->mapped] = (struct ib_sge){ dma, len, qp->lkey };
	slot->dma[slot->mapped++] = dma;
	return true;
}

static bool ipoib_tx_map(struct ipoib_qp *qp, struct ipoib_tx_slot *slot)
{
	struct sk_buff *skb = slot->skb;
	u64 dma;
	u32 i;

	if (skb_shinfo(skb)->nr_frags >= qp->max_send_sge && skb_linearize(skb))
		return false;

	dma = ib_dma_map_single(qp->device, skb->data, skb_headlen(skb), DMA_TO_DEVICE);
	if (!ipoib_tx_add(qp, slot, dma, skb_headlen(skb)))
		return false;

	for (i = 0; i < skb_shinfo(skb)->nr_frags; i++) {
		const skb_frag_t *frag = &skb_shinfo(skb)->frags[i];

		dma = ib_dma_map_page(qp->device, skb_frag_page(frag), skb_frag_off(frag),
				      skb_frag_size(frag), DMA_TO_DEVICE);
		if (!ipoib_tx_add(qp, slot, dma, skb_frag_size(frag)))
			return false;
	}
	return true;
}

static void ipoib_tx_follow(struct ipoib_qp *qp, enum ipoib_flow flow)
{
	if (flow != IPOIB_FLOW_AS_BEFORE)
		qp->throttle(qp, flow == IPOIB_FLOW_STOP);
}

/* Ends the oldest send. */
static void ipoib_tx_retire(struct ipoib_qp *qp)
{
	struct ipoib_tx_slot *slot = &qp->tx[qp->window.tail & (qp->send_depth - 1)];

	ipoib_tx_unmap(qp, slot);
	consume_skb(slot->skb);
	if (slot->ah)
		ipoib_ah_put(slot->ah);
	ipoib_tx_follow(qp, ipoib_window_ended(&qp->window));
}

static void ipoib_tx_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct ipoib_qp *qp = cq->cq_context;

	spin_lock_bh(&qp->tx_lock);
	if (qp->sending) {
		ipoib_tx_retire(qp);
		if (wc->status != IB_WC_SUCCESS) {
			DEV_STATS_INC(qp->dev, tx_errors);
			qp->failed(qp);
		}
	}
	spin_unlock_bh(&qp->tx_lock);
}

static bool ipoib_tx_post(struct ipoib_qp *qp, struct sk_buff *skb, struct ib_send_wr *wr,
			  struct ipoib_ah *ah)
{
	struct ipoib_tx_slot *slot = &qp->tx[qp->window.head & (qp->send_depth - 1)];

	slot->cqe.done = ipoib_tx_done;
	slot->skb = skb;
	slot->ah = ah;
	if (!ipoib_tx_map(qp, slot))
		goto unmap;

	wr->opcode = IB_WR_SEND;
	wr->send_flags = IB_SEND_SIGNALED;
	wr->wr_cqe = &slot->cqe;
	wr->sg_list = qp->tx_sge;
	wr->num_sge = slot->mapped;
	if (ib_post_send(qp->qp, wr, NULL))
		goto unmap;

	if (ah)
		ipoib_ah_get(ah);
	ipoib_tx_follow(qp, ipoib_window_posted(&qp->window));
	return true;

unmap:
	ipoib_tx_unmap(qp, slot);
	return false;
}

void ipoib_qp_send(struct ipoib_qp *qp, struct sk_buff *skb, struct ib_send_wr *wr,
		   struct ipoib_ah *ah)
{
	u32 len = skb->len;
	bool sent;

	spin_lock(&qp->tx_lock);
	sent = qp->sending && ipoib_window_has_room(&qp->window) && ipoib_tx_post(qp, skb, wr, ah);
	spin_unlock(&qp->tx_lock);

	if (sent) {
		dev_sw_netstats_tx_add(qp->dev, 1, len);
	} else {
		DEV_STATS_INC(qp->dev, tx_dropped);
		kfree_skb(skb);
	}
}

int ipoib_qp_create(struct ipoib_qp *qp)
{
	struct ib_pd *pd = ipoib_rdma_netdev(qp->dev)->pd;
	struct ib_qp_init_attr attr = {
		.qp_type = qp->type,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
	};
	int err = -ENOMEM;

	spin_lock_init(&qp->tx_lock);
	spin_lock_init(&qp->rx_lock);
	ipoib_window_init(&qp->window, qp->send_depth, qp->type == IB_QPT_RC);
	qp->device = pd->device;
	qp->lkey = pd->local_dma_lkey;
	qp->max_send_sge = min_t(u32, IPOIB_TX_SGES, qp->device->attrs.max_send_sge);
	if (qp->recv_depth)
		qp->rx_pages = DIV_ROUND_UP(qp->recv_size - IPOIB_RX_HEAD, PAGE_SIZE);

	qp->tx = kvcalloc(qp->send_depth, sizeof(*qp->tx), GFP_KERNEL);
	qp->rx = kvcalloc(qp->recv_depth, sizeof(*qp->rx), GFP_KERNEL);
	if (!qp->tx || !qp->rx)
		goto free_slots;

	qp->cq = ib_alloc_cq_any(qp->device, qp, qp->send_depth + qp->recv_depth,
				 IB_POLL_SOFTIRQ);
	if (IS_ERR(qp->cq)) {
		err = PTR_ERR(qp->cq);
		goto free_slots;
	}

	attr.send_cq = qp->cq;
	attr.recv_cq = qp->cq;
	attr.cap.max_send_wr = qp->send_depth ?: 1;
	attr.cap.max_recv_wr = qp->recv_depth ?: 1;
	attr.cap.max_send_sge = qp->max_send_sge;
	attr.cap.max_recv_sge = qp->rx_pages + 1;
	qp->qp = ib_create_qp(pd, &attr);
	if (!IS_ERR(qp->qp))
		return 0;

	err = PTR_ERR(qp->qp);
	ib_free_cq(qp->cq);
free_slots:
	kvfree(qp->rx);
	kvfree(qp->tx);
	qp->qp = NULL;
	return err;
}

static void ipoib_qp_set_live(struct ipoib_qp *qp, bool live)
{
	spin_lock_bh(&qp->tx_lock);
	qp->sending = live;
	ipoib_tx_follow(qp, ipoib_window_release(&qp->window));
	spin_unlock_bh(&qp->tx_lock);

	spin_lock_bh(&qp->rx_lock);
	qp->receiving = live;
	spin_unlock_bh(&qp->rx_lock);
}

static int ipoib_rx_add(struct ipoib_qp *qp, struct ipoib_rx_slot *slot)
{
	int err = -ENOMEM;

	slot->cqe.done = ipoib_rx_done;
	if (ipoib_rx_fill(qp, slot)) {
		spin_lock_bh(&qp->rx_lock);
		err = ipoib_rx_post(qp, slot);
		if (!err)
			WRITE_ONCE(qp->rx_posted, qp->rx_posted + 1);
		spin_unlock_bh(&qp->rx_lock);
	}
	if (err)
		ipoib_rx_empty(qp, slot);
	return err;
}

int ipoib_qp_set_receives(struct ipoib_qp *qp, u32 wanted)
{
	int err = 0;
	u32 i;

	spin_lock_bh(&qp->rx_lock);
	qp->recv_wanted = wanted;
	spin_unlock_bh(&qp->rx_lock);

	/* While there are too few, no completion empties a slot. */
	for (i = 0; i < qp->recv_depth && READ_ONCE(qp->rx_posted) < wanted && !err; i++)
		if (!qp->rx[i].head)
			err = ipoib_rx_add(qp, &qp->rx[i]);
	return err;
}

int ipoib_qp_start(struct ipoib_qp *qp)
{
	ipoib_qp_set_live(qp, true);
	return ipoib_qp_set_receives(qp, qp->recv_wanted);
}

static void ipoib_qp_free_buffers(struct ipoib_qp *qp)
{
	u32 i;

	while (qp->window.tail != qp->window.head)
		ipoib_tx_retire(qp);
	for (i = 0; i < qp->recv_depth; i++)
		ipoib_rx_empty(qp, &qp->rx[i]);
	qp->rx_posted = 0;
}

void ipoib_qp_reset(struct ipoib_qp *qp)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RESET };
	int err;

	ipoib_qp_set_live(qp, false);
	err = ib_modify_qp(qp->qp, &attr, IB_QP_STATE);
	if (err)
		netdev_err(qp->dev, "the queue pair did not reset: %pe\n", ERR_PTR(err));

	/* No completion may be left for the next start, nor in a handler's hands. */
	ib_process_cq_direct(qp->cq, -1);
	synchronize_net();
	ipoib_qp_free_buffers(qp);
}

void ipoib_qp_destroy(struct ipoib_qp *qp)
{
	ipoib_qp_set_live(qp, false);
	ib_destroy_qp(qp->qp);
	ib_free_cq(qp->cq);
	ipoib_qp_free_buffers(qp);
	kvfree(qp->rx);
	kvfree(qp->tx);
}
