// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Queue pairs: their life and attributes, and the timer of their runner. */
#include "rxe.h"

static enum hrtimer_restart rxe_qp_timer(struct hrtimer *timer)
{
	rxe_core_qp_timer(container_of(timer, struct rxe_host_qp, timer)->core);
	return HRTIMER_NORESTART;
}

void rxe_host_qp_set_timer(struct rxe_host_qp *qp, u64 deadline)
{
	hrtimer_start(&qp->timer, ns_to_ktime(deadline), HRTIMER_MODE_ABS_SOFT);
}

static void rxe_qp_deliver(struct rxe_events *events, struct ib_event *event)
{
	struct ib_qp *ib = &container_of(events, struct rxe_host_qp, events)->ib;

	event->device = ib->device;
	event->element.qp = ib;
	if (ib->event_handler)
		ib->event_handler(event, ib->qp_context);
}

void rxe_host_qp_event(struct rxe_host_qp *qp, enum rxe_event event)
{
	rxe_events_raise(&qp->events, event);
}

static int rxe_qp_alloc_rings(struct rxe_host_qp *qp, struct rxe_qp_init *init,
			      struct ib_udata *udata)
{
	struct rxe_create_qp_resp response = {};

	qp->sends = rxe_ring_alloc(&init->sends, udata, &response.sq_mi);
	if (IS_ERR(qp->sends))
		return PTR_ERR(qp->sends);
	if (!init->srq)
		qp->receives = rxe_ring_alloc(&init->receives, udata, &response.rq_mi);
	return PTR_ERR_OR_ZERO(qp->receives) ?: rxe_respond(udata, &response, sizeof(response));
}

static int rxe_destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	struct rxe_host_qp *qp = to_qp(ib);

	if (qp->core) {
		/* The process did not ask for this, and its CQ's mapping outlives the device. */
		if (ib->uobject && READ_ONCE(to_rxe(ib->device)->leaving))
			rxe_core_qp_abort(qp->core);
		rxe_core_qp_stop(qp->core);
		hrtimer_cancel(&qp->timer);
		rxe_watch_cancel(qp);
		rxe_worker_cancel(qp);
		rxe_events_cancel(&qp->events);
		if (qp->sk)
			rxe_transmit_close(qp);
		rxe_core_qp_destroy(qp->core);
		rxe_cq_wait_for_handler(to_cq(ib->send_cq));
		rxe_cq_wait_for_handler(to_cq(ib->recv_cq));
	}
	rxe_ring_free(qp->receives);
	rxe_ring_free(qp->sends);
	return 0;
}

static int rxe_create_qp(struct ib_qp *ib, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct rxe_host_qp *qp = to_qp(ib);
	struct rxe_qp_init init = {
		.host = qp,
		.type = attr->qp_type,
		.send_requests = attr->cap.max_send_wr,
		.send_sges = attr->cap.max_send_sge,
		.inline_bytes = attr->cap.max_inline_data,
		.receive_requests = attr->cap.max_recv_wr,
		.receive_sges = attr->cap.max_recv_sge,
		.srq = attr->srq ? to_srq(attr->srq)->core : NULL,
		.signal_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR,
		.user = udata,
	};
	int err;

	if (attr->create_flags)
		return -EOPNOTSUPP;
	err = rxe_verb_fault(ib->device, RXE_VERB_CREATE_QP, udata) ?: rxe_core_qp_plan(&init);
	if (err)
		return err;
	if (!ib->pd || !attr->send_cq || !attr->recv_cq)
		return -EINVAL;
	init.pd = to_pd(ib->pd)->core;
	init.send_cq = to_cq(attr->send_cq)->core;
	init.receive_cq = to_cq(attr->recv_cq)->core;

	if (udata)
		rxe_describe_process(&qp->owner);
	mutex_init(&qp->lock);
	rxe_worker_init(qp);
	hrtimer_setup(&qp->timer, rxe_qp_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	INIT_LIST_HEAD(&qp->watch.list);
	rxe_events_init(&qp->events, rxe_qp_deliver);

	err = rxe_qp_alloc_rings(qp, &init, udata) ?:
	      rxe_core_qp_create(&init, &qp->core, &ib->qp_num) ?:
	      rxe_transmit_open(qp);
	if (err) {
		rxe_destroy_qp(ib, udata);
		return err;
	}

	attr->cap.max_send_wr = init.send_requests;
	attr->cap.max_send_sge = init.send_sges;
	attr->cap.max_inline_data = init.inline_bytes;
	attr->cap.max_recv_wr = init.receive_requests;
	attr->cap.max_recv_sge = init.receive_sges;
	qp->cap = attr->cap;
	qp->sig_type = attr->sq_sig_type;
	if (udata)
		rxe_default_gid_prepare(to_rxe(ib->device));
	return 0;
}

static int rxe_modify_locked(struct rxe_host_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct rxe_qp_attr wanted = {
		.state = attr->qp_state,
		.mtu = ib_mtu_enum_to_int(attr->path_mtu),
		.qkey = attr->qkey,
		.rq_psn = attr->rq_psn,
		.sq_psn = attr->sq_psn,
		.dest_qpn = attr->dest_qp_num,
		.access = attr->qp_access_flags,
		.pkey_index = attr->pkey_index,
		.notify_drained = attr->en_sqd_async_notify,
		.max_rd_atomic = attr->max_rd_atomic,
		.max_dest_rd_atomic = attr->max_dest_rd_atomic,
		.min_rnr_timer = attr->min_rnr_timer,
		.timeout = attr->timeout,
		.retry_count = attr->retry_cnt,
		.rnr_retry = attr->rnr_retry,
	};
	enum ib_qp_state from, to;
	int err;

	from = mask & IB_QP_CUR_STATE ? attr->cur_qp_state : rxe_core_qp_state(qp->core);
	to = mask & IB_QP_STATE ? attr->qp_state : from;
	if (from > IB_QPS_ERR || to > IB_QPS_ERR ||
	    !ib_modify_qp_is_ok(from, to, qp->ib.qp_type, mask))
		return -EINVAL;
	if ((mask & IB_QP_PORT) && attr->port_num != RXE_PORT)
		return -EINVAL;
	if (mask & IB_QP_AV) {
		err = rxe_translate_address(qp->ib.device, &attr->ah_attr, &wanted.address);
		if (err)
			return err;
	}

	err = rxe_core_qp_modify(qp->core, from, &wanted, mask);
	if (!err && (mask & IB_QP_AV))
		rxe_remember_address(&qp->ah_attr, &attr->ah_attr);
	return err;
}

static int rxe_modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct rxe_host_qp *qp = to_qp(ib);
	int err;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return -EOPNOTSUPP;
	mutex_lock(&qp->lock);
	err = rxe_modify_locked(qp, attr, mask);
	mutex_unlock(&qp->lock);
	return err;
}

static int rxe_query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
			struct ib_qp_init_attr *init)
{
	struct rxe_host_qp *qp = to_qp(ib);
	struct rxe_qp_attr now;

	mutex_lock(&qp->lock);
	rxe_core_qp_query(qp->core, &now);
	*attr = (struct ib_qp_attr) {
		.qp_state = now.state,
		.cur_qp_state = now.state,
		.path_mtu = ib_mtu_int_to_enum(now.mtu),
		.qkey = now.qkey,
		.rq_psn = now.rq_psn,
		.sq_psn = now.sq_psn,
		.dest_qp_num = now.dest_qpn,
		.qp_access_flags = now.access,
		.cap = qp->cap,
		.ah_attr = qp->ah_attr,
		.pkey_index = now.pkey_index,
		.en_sqd_async_notify = now.notify_drained,
		.sq_draining = now.draining,
		.max_rd_atomic = now.max_rd_atomic,
		.max_dest_rd_atomic = now.max_dest_rd_atomic,
		.min_rnr_timer = now.min_rnr_timer,
		.port_num = RXE_PORT,
		.timeout = now.timeout,
		.retry_cnt = now.retry_count,
		.rnr_retry = now.rnr_retry,
	};
	mutex_unlock(&qp->lock);

	*init = (struct ib_qp_init_attr) {
		.event_handler = ib->event_handler,
		.qp_context = ib->qp_context,
		.send_cq = ib->send_cq,
		.recv_cq = ib->recv_cq,
		.srq = ib->srq,
		.cap = qp->cap,
		.sq_sig_type = qp->sig_type,
		.qp_type = ib->qp_type,
		.port_num = RXE_PORT,
	};
	return 0;
}

const struct ib_device_ops rxe_qp_ops = {
	.create_qp = rxe_create_qp,
	.modify_qp = rxe_modify_qp,
	.query_qp = rxe_query_qp,
	.destroy_qp = rxe_destroy_qp,

	INIT_RDMA_OBJ_SIZE(ib_qp, rxe_host_qp, ib),
};
