// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Completion queues. */
#include <linux/wait_bit.h>

#include "rxe.h"

static void rxe_cq_call_handler(struct rxe_host_cq *cq)
{
	if (cq->ib.comp_handler)
		cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
}

static void rxe_cq_tasklet(struct tasklet_struct *tasklet)
{
	struct rxe_host_cq *cq = container_of(tasklet, struct rxe_host_cq, tasklet);
	unsigned long notified = READ_ONCE(cq->notified);

	rxe_cq_call_handler(cq);
	/* Releases what the handler did, and is seen by a waiter that the wake-up misses. */
	xchg(&cq->handled, notified);
	wake_up_var(&cq->handled);
}

/*
 * For the end of a QP. ib_free_cq() cancels the work that a handler queues before
 * it destroys the CQ, so no handler may run once the last QP has gone.
 */
void rxe_cq_wait_for_handler(struct rxe_host_cq *cq)
{
	unsigned long notified = READ_ONCE(cq->notified);

	/* Pairs with the xchg() in the tasklet. */
	wait_var_event(&cq->handled, (long)(smp_load_acquire(&cq->handled) - notified) >= 0);
}

/* uverbs' handler takes only its own lock. A kernel consumer's may poll and post. */
void rxe_host_cq_notify(struct rxe_host_cq *cq)
{
	if (cq->user) {
		rxe_cq_call_handler(cq);
		return;
	}
	WRITE_ONCE(cq->notified, cq->notified + 1);
	tasklet_schedule(&cq->tasklet);
}

static void rxe_cq_deliver(struct rxe_events *events, struct ib_event *event)
{
	struct ib_cq *ib = &container_of(events, struct rxe_host_cq, events)->ib;

	event->device = ib->device;
	event->element.cq = ib;
	if (ib->event_handler)
		ib->event_handler(event, ib->cq_context);
}

void rxe_host_cq_event(struct rxe_host_cq *cq, enum rxe_event event)
{
	rxe_events_raise(&cq->events, event);
}

/* Creating and resizing give the same response. */
static struct rxe_ring_memory *rxe_cq_ring(u32 entries, struct rxe_ring *ring,
					   struct ib_udata *udata)
{
	struct rxe_create_cq_resp response = {};
	struct rxe_ring_memory *memory;
	int err;

	err = rxe_core_cq_plan(entries, ring);
	if (err)
		return ERR_PTR(err);
	memory = rxe_ring_alloc(ring, udata, &response.mi);
	if (IS_ERR(memory))
		return memory;
	err = rxe_respond(udata, &response, sizeof(response));
	if (!err)
		return memory;
	rxe_ring_free(memory);
	return ERR_PTR(err);
}

static int rxe_create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr, compat_cq_args *args)
{
	struct ib_udata *udata = compat_cq_udata(args);
	struct rxe_host_cq *cq = to_cq(ib);
	struct rxe_ring ring;
	int err;

	if (attr->flags)
		return -EOPNOTSUPP;
	err = rxe_verb_fault(ib->device, RXE_VERB_CREATE_CQ, udata);
	if (err)
		return err;
	cq->ring = rxe_cq_ring(attr->cqe, &ring, udata);
	if (IS_ERR(cq->ring))
		return PTR_ERR(cq->ring);

	ib->cqe = ring.capacity;
	cq->user = udata;
	tasklet_setup(&cq->tasklet, rxe_cq_tasklet);
	rxe_events_init(&cq->events, rxe_cq_deliver);
	err = rxe_core_cq_create(to_rxe(ib->device)->core, cq, cq->user, &ring, &cq->core);
	if (err)
		rxe_ring_free(cq->ring);
	return err;
}

static int rxe_resize_cq(struct ib_cq *ib, compat_cq_entries entries, struct ib_udata *udata)
{
	struct rxe_host_device *rxe = to_rxe(ib->device);
	struct rxe_host_cq *cq = to_cq(ib);
	struct rxe_ring_memory *memory;
	struct rxe_ring ring;
	int err;

	err = rxe_verb_fault(ib->device, RXE_VERB_RESIZE_CQ, udata);
	if (err)
		return err;
	memory = rxe_cq_ring(entries, &ring, udata);
	if (IS_ERR(memory))
		return PTR_ERR(memory);

	mutex_lock(&rxe->resize_lock);
	err = rxe_core_cq_resize(cq->core, &ring);
	if (!err) {
		swap(cq->ring, memory);
		ib->cqe = ring.capacity;
	}
	mutex_unlock(&rxe->resize_lock);
	rxe_ring_free(memory);
	return err;
}

static int rxe_destroy_cq(struct ib_cq *ib, struct ib_udata *udata)
{
	struct rxe_host_cq *cq = to_cq(ib);

	tasklet_kill(&cq->tasklet);
	rxe_events_cancel(&cq->events);
	rxe_core_cq_destroy(cq->core);
	rxe_ring_free(cq->ring);
	return 0;
}

static void rxe_translate_completion(struct ib_cq *cq, const struct rxe_completion *completion,
				     struct ib_wc *wc)
{
	const struct rxe_abi_completion *entry = &completion->entry;

	*wc = (struct ib_wc) {
		.wr_id = entry->wr_id,
		.status = entry->status,
		.opcode = entry->opcode == RXE_WC_REG_MR ? IB_WC_REG_MR : entry->opcode,
		.byte_len = entry->length,
		.qp = &completion->qp->ib,
		.ex.invalidate_rkey = entry->immediate,
		.src_qp = entry->source_qpn,
		.wc_flags = entry->flags & (IB_WC_GRH | IB_WC_WITH_IMM),
		.pkey_index = entry->pkey_index,
		.port_num = entry->port,
	};
	if (entry->flags & RXE_WC_WITH_INV)
		wc->wc_flags |= IB_WC_WITH_INVALIDATE;
	if (rxe_is_infiniband(to_rxe(cq->device))) {
		wc->slid = entry->slid;
		wc->sl = entry->sl;
		wc->dlid_path_bits = entry->path_bits;
		return;
	}
	if (!(entry->flags & RXE_WC_GRH))
		return;

	wc->wc_flags |= IB_WC_WITH_NETWORK_HDR_TYPE;
	wc->network_hdr_type = entry->sl == RXE_NETWORK_IPV4 ? RDMA_NETWORK_IPV4 : RDMA_NETWORK_IPV6;
	wc->vlan_id = completion->vlan;
	if (completion->vlan != RXE_NO_VLAN)
		wc->wc_flags |= IB_WC_WITH_VLAN;
}

static int rxe_poll_cq(struct ib_cq *ib, int most, struct ib_wc *wcs)
{
	struct rxe_completion completion;
	int polled = 0;

	while (polled < most && rxe_core_cq_poll(to_cq(ib)->core, &completion))
		rxe_translate_completion(ib, &completion, &wcs[polled++]);
	return polled;
}

static int rxe_req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags flags)
{
	bool waiting = rxe_core_cq_arm(to_cq(ib)->core,
				       (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED);

	return waiting && (flags & IB_CQ_REPORT_MISSED_EVENTS);
}

const struct ib_device_ops rxe_cq_ops = {
	.create_cq = rxe_create_cq,
	.compat_resize_user_cq = rxe_resize_cq,
	.destroy_cq = rxe_destroy_cq,
	.poll_cq = rxe_poll_cq,
	.req_notify_cq = rxe_req_notify_cq,

	INIT_RDMA_OBJ_SIZE(ib_cq, rxe_host_cq, ib),
};
