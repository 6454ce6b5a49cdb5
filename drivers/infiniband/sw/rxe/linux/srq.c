// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Shared receive queues. */
#include "rxe.h"

static void rxe_srq_deliver(struct rxe_events *events, struct ib_event *event)
{
	struct ib_srq *ib = &container_of(events, struct rxe_host_srq, events)->ib;

	event->device = ib->device;
	event->element.srq = ib;
	if (ib->event_handler)
		ib->event_handler(event, ib->srq_context);
}

void rxe_host_srq_event(struct rxe_host_srq *srq, enum rxe_event event)
{
	rxe_events_raise(&srq->events, event);
}

static struct rxe_ring_memory *rxe_srq_ring(u32 requests, u32 *sges, struct rxe_ring *ring,
					    struct ib_udata *udata, struct mminfo *info)
{
	int err = rxe_core_srq_plan(requests, sges, ring);

	return err ? ERR_PTR(err) : rxe_ring_alloc(ring, udata, info);
}

static int rxe_create_srq(struct ib_srq *ib, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	struct rxe_create_srq_resp response = {};
	struct rxe_host_srq *srq = to_srq(ib);
	struct rxe_ring ring;
	int err;

	if (init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	err = rxe_verb_fault(ib->device, RXE_VERB_CREATE_SRQ, udata);
	if (err)
		return err;
	srq->sges = init->attr.max_sge;
	srq->ring = rxe_srq_ring(init->attr.max_wr, &srq->sges, &ring, udata, &response.mi);
	if (IS_ERR(srq->ring))
		return PTR_ERR(srq->ring);

	srq->requests = ring.capacity;
	rxe_events_init(&srq->events, rxe_srq_deliver);
	err = rxe_respond(udata, &response, sizeof(response)) ?:
	      rxe_core_srq_create(to_pd(ib->pd)->core, srq, srq->sges, &ring, &srq->core);
	if (err) {
		rxe_ring_free(srq->ring);
		return err;
	}
	init->attr.max_wr = srq->requests;
	init->attr.max_sge = srq->sges;
	return 0;
}

/* This command has no response, so it says where the process wants one. */
static int rxe_srq_tell_mapping(struct ib_udata *udata, const struct mminfo *info)
{
	struct rxe_modify_srq_cmd command;

	if (!udata)
		return 0;
	if (udata->inlen < sizeof(command))
		return -EINVAL;
	if (ib_copy_from_udata(&command, udata, sizeof(command)) ||
	    copy_to_user(u64_to_user_ptr(command.mmap_info_addr), info, sizeof(*info)))
		return -EFAULT;
	return 0;
}

static int rxe_modify_srq(struct ib_srq *ib, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
			  struct ib_udata *udata)
{
	const u32 *limit = mask & IB_SRQ_LIMIT ? &attr->srq_limit : NULL;
	struct rxe_host_device *rxe = to_rxe(ib->device);
	struct rxe_host_srq *srq = to_srq(ib);
	struct rxe_ring_memory *memory;
	struct mminfo info = {};
	u32 sges = srq->sges;
	struct rxe_ring ring;
	int err;

	if (mask & ~(IB_SRQ_LIMIT | IB_SRQ_MAX_WR))
		return -EOPNOTSUPP;
	err = rxe_verb_fault(ib->device, RXE_VERB_MODIFY_SRQ, udata);
	if (err)
		return err;
	if (!(mask & IB_SRQ_MAX_WR))
		return rxe_core_srq_modify(srq->core, NULL, limit);

	memory = rxe_srq_ring(attr->max_wr, &sges, &ring, udata, &info);
	if (IS_ERR(memory))
		return PTR_ERR(memory);
	err = rxe_srq_tell_mapping(udata, &info);
	if (!err) {
		mutex_lock(&rxe->resize_lock);
		err = rxe_core_srq_modify(srq->core, &ring, limit);
		if (!err) {
			swap(srq->ring, memory);
			srq->requests = ring.capacity;
			attr->max_wr = ring.capacity;
		}
		mutex_unlock(&rxe->resize_lock);
	}
	rxe_ring_free(memory);
	return err;
}

static int rxe_query_srq(struct ib_srq *ib, struct ib_srq_attr *attr)
{
	struct rxe_host_srq *srq = to_srq(ib);

	attr->max_wr = READ_ONCE(srq->requests);
	attr->max_sge = srq->sges;
	attr->srq_limit = rxe_core_srq_limit(srq->core);
	return 0;
}

static int rxe_destroy_srq(struct ib_srq *ib, struct ib_udata *udata)
{
	struct rxe_host_srq *srq = to_srq(ib);

	rxe_events_cancel(&srq->events);
	rxe_core_srq_destroy(srq->core);
	rxe_ring_free(srq->ring);
	return 0;
}

const struct ib_device_ops rxe_srq_ops = {
	.create_srq = rxe_create_srq,
	.modify_srq = rxe_modify_srq,
	.query_srq = rxe_query_srq,
	.destroy_srq = rxe_destroy_srq,

	INIT_RDMA_OBJ_SIZE(ib_srq, rxe_host_srq, ib),
};
