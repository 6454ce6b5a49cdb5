// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Connections, through ib_cm. The handlers only note what happened and wake
 * the core; they take no lock, so an ID can be destroyed under any.
 */
#include <linux/delay.h>
#include <rdma/ib_cm.h>

#include "qp.h"

enum {
	IPOIB_CONN_REPLIED,
	IPOIB_CONN_REFUSED,
	IPOIB_CONN_BROKEN,
};

struct ipoib_conn {
	struct ipoib_priv *priv;
	struct ib_cm_id *id;
	struct ipoib_qp qp;
	struct ipoib_rx_info peer;
	unsigned long flags;
	struct ipoib_private_data reply;
	u32 psn;		/* the first that we expect */
	u32 received;
	struct rcu_head rcu;
};

/* The longest message that a connection on this port receives; 0 for none. */
u32 ipoib_cm_receive_size(struct ib_device *device, u32 port)
{
	if (!rdma_cap_ib_cm(device, port))
		return 0;
	return min_t(u64, IPOIB_CONNECTED_MTU + IPOIB_HEADER_LEN,
		     IPOIB_RX_HEAD + (device->attrs.max_recv_sge - 1) * PAGE_SIZE);
}

static void ipoib_conn_note(struct ipoib_conn *conn, unsigned int flag)
{
	/* Fully ordered; pairs with ipoib_host_conn_status(). */
	if (!test_and_set_bit(flag, &conn->flags))
		ipoib_host_wake(conn->priv);
}

static u32 ipoib_conn_shallow(const struct ipoib_conn *conn)
{
	return min(conn->qp.recv_depth, ipoib_get_cm_terms()->shallow_receives);
}

static bool ipoib_conn_deep(const struct ipoib_conn *conn)
{
	return READ_ONCE(conn->qp.rx_posted) > ipoib_conn_shallow(conn);
}

/* Without memory it makes do with what it has. */
void ipoib_host_set_deep(struct ipoib_conn *conn, bool deep)
{
	ipoib_qp_set_receives(&conn->qp, deep ? conn->qp.recv_depth : ipoib_conn_shallow(conn));
}

void ipoib_host_conn_status(struct ipoib_conn *conn, struct ipoib_conn_status *status)
{
	/* Pairs with ipoib_conn_note(). */
	unsigned long flags = smp_load_acquire(&conn->flags);

	status->replied = flags & BIT(IPOIB_CONN_REPLIED);
	status->refused = flags & BIT(IPOIB_CONN_REFUSED);
	status->broken = flags & BIT(IPOIB_CONN_BROKEN);
	status->received = READ_ONCE(conn->received);
	status->acknowledged = READ_ONCE(conn->qp.window.tail);
	status->congested = READ_ONCE(conn->qp.window.full);
	status->deep = ipoib_conn_deep(conn);
	if (status->replied)
		status->private_data = conn->reply;
}

static void ipoib_conn_failed(struct ipoib_qp *qp)
{
	ipoib_conn_note(container_of(qp, struct ipoib_conn, qp), IPOIB_CONN_BROKEN);
}

static void ipoib_conn_throttle(struct ipoib_qp *qp, bool full)
{
	ipoib_host_hold(ipoib_priv(qp->dev), full);
}

static void ipoib_conn_received(struct ipoib_qp *qp, struct sk_buff *skb, const struct ib_wc *wc)
{
	struct ipoib_conn *conn = container_of(qp, struct ipoib_conn, qp);

	WRITE_ONCE(conn->received, conn->received + 1);
	if (conn->received % IPOIB_BUSY_PACKETS == 0 && !ipoib_conn_deep(conn))
		ipoib_host_wake(conn->priv);
	ipoib_receive(qp->dev, NULL, skb, &conn->peer);
}

void ipoib_host_send_connected(struct ipoib_conn *conn, struct sk_buff *skb)
{
	struct ib_send_wr wr = {};

	/* Offloads are off in this mode, but not for a packet from before the change. */
	if (skb_is_gso(skb)) {
		ipoib_segment(conn->priv, skb);
		return;
	}
	if (skb->ip_summed == CHECKSUM_PARTIAL && skb_checksum_help(skb)) {
		ipoib_host_drop(conn->priv, skb, IPOIB_DROP_NO_ROOM);
		return;
	}

	__skb_pull(skb, sizeof(struct ipoib_address));
	skb_dst_drop(skb);
	ipoib_qp_send(&conn->qp, skb, &wr, NULL);
}

u32 ipoib_host_flush(struct ipoib_conn *conn, u32 wait_ms)
{
	ktime_t deadline = ktime_add_ms(ktime_get(), wait_ms);

	while (READ_ONCE(conn->qp.window.tail) != READ_ONCE(conn->qp.window.head) &&
	       ktime_before(ktime_get(), deadline))
		fsleep(USEC_PER_MSEC);
	return max_t(s64, ktime_ms_delta(deadline, ktime_get()), 0);
}

static int ipoib_conn_event(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct ipoib_conn *conn = id->context;
	enum ib_cm_rej_reason reason;

	switch (event->event) {
	case IB_CM_REP_RECEIVED:
		memcpy(&conn->reply, event->private_data, sizeof(conn->reply));
		ipoib_conn_note(conn, IPOIB_CONN_REPLIED);
		break;
	case IB_CM_REJ_RECEIVED:
		reason = event->param.rej_rcvd.reason;
		ipoib_debug(conn->priv, debug_level, "%pI6c rejected a connection: %s\n",
			    &conn->peer.sgid, ibcm_reject_msg(reason));
		ipoib_conn_note(conn, ipoib_is_refusal(reason) ? IPOIB_CONN_REFUSED :
								 IPOIB_CONN_BROKEN);
		break;
	case IB_CM_REQ_ERROR:
	case IB_CM_REP_ERROR:
	case IB_CM_DREQ_RECEIVED:
	/* ib_cm itself disconnects what a restarted peer's REQ shows to be stale. */
	case IB_CM_DREP_RECEIVED:
	case IB_CM_DREQ_ERROR:
		ipoib_conn_note(conn, IPOIB_CONN_BROKEN);
		break;
	default:
		break;
	}
	return 0;
}

static struct ipoib_conn *ipoib_conn_alloc(struct ipoib_priv *priv, const union ib_gid *remote)
{
	struct ipoib_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL);

	if (!conn)
		return NULL;

	conn->priv = priv;
	conn->psn = get_random_u32() & GENMASK(23, 0);
	conn->peer.sgid = *remote;
	conn->qp.dev = priv->dev;
	conn->qp.type = IB_QPT_RC;
	conn->qp.received = ipoib_conn_received;
	conn->qp.throttle = ipoib_conn_throttle;
	conn->qp.failed = ipoib_conn_failed;
	return conn;
}

void ipoib_host_close(struct ipoib_conn *conn)
{
	ipoib_debug(conn->priv, debug_level, "closing a connection with %pI6c\n",
		    &conn->peer.sgid);
	if (conn->id)
		ib_destroy_cm_id(conn->id);
	if (conn->qp.qp)
		ipoib_qp_destroy(&conn->qp);
	kfree_rcu(conn, rcu);
}

static int ipoib_conn_move(struct ipoib_conn *conn, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask, err;

	err = ib_cm_init_qp_attr(conn->id, &attr, &mask);
	if (err)
		return err;

	/* ib_cm learns the PSN of a REP only when it is sent. */
	attr.rq_psn = conn->psn;
	attr.qp_access_flags = 0;
	attr.max_rd_atomic = 0;
	attr.max_dest_rd_atomic = 0;
	attr.min_rnr_timer = ipoib_get_cm_terms()->rnr_timer;
	return ib_modify_qp(conn->qp.qp, &attr, mask);
}

static int ipoib_conn_ready(struct ipoib_conn *conn)
{
	return ipoib_conn_move(conn, IB_QPS_INIT) ?: ipoib_qp_start(&conn->qp) ?:
	       ipoib_conn_move(conn, IB_QPS_RTR) ?: ipoib_conn_move(conn, IB_QPS_RTS);
}

static int ipoib_send_req(struct ipoib_conn *conn, const struct ipoib_ah *ah, u64 service,
			  u32 path_mtu, const struct ipoib_private_data *data)
{
	const struct ipoib_cm_terms *terms = ipoib_get_cm_terms();
	struct sa_path_rec path = *ipoib_ah_path(ah);
	struct ib_cm_req_param req = {
		.primary_path = &path,
		.ppath_sgid_attr = conn->priv->rn->sgid_attr,
		.service_id = cpu_to_be64(service),
		.qp_num = conn->qp.qp->qp_num,
		.qp_type = IB_QPT_RC,
		.starting_psn = conn->psn,
		.private_data = data,
		.private_data_len = sizeof(*data),
		.remote_cm_response_timeout = terms->response_time,
		.local_cm_response_timeout = terms->response_time,
		.max_cm_retries = terms->message_retries,
		.retry_count = terms->retries,
		.rnr_retry_count = terms->rnr_retries,
	};

	path.mtu = min_t(u8, path.mtu, ib_mtu_int_to_enum(path_mtu));
	return ib_send_cm_req(conn->id, &req);
}

struct ipoib_conn *ipoib_host_connect(struct ipoib_priv *priv, struct ipoib_ah *ah,
				      u64 service, u32 path_mtu,
				      const struct ipoib_private_data *data)
{
	struct ipoib_conn *conn = ipoib_conn_alloc(priv, &ah->dgid);
	struct ib_cm_id *id;
	int err;

	if (!conn)
		return NULL;

	id = ib_create_cm_id(priv->hca->device, ipoib_conn_event, conn);
	err = PTR_ERR_OR_ZERO(id);
	if (!err) {
		conn->id = id;
		conn->qp.send_depth = priv->rn->send_queue_size;
		err = ipoib_qp_create(&conn->qp) ?:
		      ipoib_send_req(conn, ah, service, path_mtu, data);
	}

	ipoib_debug(priv, debug_level, "calling %pI6c: %d\n", &ah->dgid, err);
	if (!err)
		return conn;
	ipoib_host_close(conn);
	return NULL;
}

bool ipoib_host_confirm(struct ipoib_conn *conn)
{
	return !ipoib_conn_ready(conn) && !ib_send_cm_rtu(conn->id, NULL, 0);
}

bool ipoib_host_accept(struct ipoib_conn *conn, const struct ipoib_private_data *data)
{
	struct ipoib_rdma_netdev *rn = conn->priv->rn;
	struct ib_cm_rep_param rep = {
		.starting_psn = conn->psn,
		.private_data = data,
		.private_data_len = sizeof(*data),
		.rnr_retry_count = ipoib_get_cm_terms()->rnr_retries,
	};

	/* The peer does not say how deep its send queue is, but it is likely to be as ours. */
	conn->qp.recv_depth = min(rn->recv_queue_size, rn->send_queue_size);
	conn->qp.recv_wanted = ipoib_conn_shallow(conn);
	conn->qp.recv_size = ipoib_cm_receive_size(rn->rn.hca, rn->rn.port_num);
	if (ipoib_qp_create(&conn->qp))
		return false;

	rep.qp_num = conn->qp.qp->qp_num;
	return !ipoib_conn_ready(conn) && !ib_send_cm_rep(conn->id, &rep);
}

/* An error makes ib_cm reject the request and destroy its ID. */
static int ipoib_cm_request(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	const struct ib_cm_req_event_param *req = &event->param.req_rcvd;
	const struct sa_path_rec *path = req->primary_path;
	struct ipoib_priv *priv = id->context;
	struct ipoib_request request;
	struct ipoib_conn *conn;

	if (event->event != IB_CM_REQ_RECEIVED)
		return -EINVAL;

	request.local = req->ppath_sgid_attr;
	memcpy(&request.remote, &path->dgid, sizeof(request.remote));
	memcpy(&request.private_data, event->private_data, sizeof(request.private_data));
	request.path_mtu = max(ib_mtu_enum_to_int(path->mtu), 0);
	request.pkey = be16_to_cpu(path->pkey);
	request.reliable = req->qp_type == IB_QPT_RC;

	conn = ipoib_conn_alloc(priv, &path->dgid);
	if (!conn)
		return -ENOMEM;

	conn->peer.sqpn = ipoib_private_data_qpn(&request.private_data);
	conn->peer.dgid = path->sgid;
	conn->id = id;
	id->context = conn;
	id->cm_handler = ipoib_conn_event;
	if (ipoib_link_request(priv->link, conn, &request))
		return 0;

	kfree(conn);
	return -ECONNREFUSED;
}

/* If this fails, the caller still calls ipoib_cm_unlisten(). */
int ipoib_cm_listen(struct ipoib_priv *priv, const u64 *services, u32 count)
{
	struct ib_cm_id *id;
	int err = 0;
	u32 i;

	for (i = 0; i < count && !err; i++) {
		id = ib_create_cm_id(priv->hca->device, ipoib_cm_request, priv);
		if (IS_ERR(id))
			return PTR_ERR(id);
		priv->listeners[i] = id;
		err = ib_cm_listen(id, cpu_to_be64(services[i]));
	}
	return err;
}

void ipoib_cm_unlisten(struct ipoib_priv *priv)
{
	u32 i;

	for (i = 0; i < IPOIB_MAX_SERVICES && priv->listeners[i]; i++) {
		ib_destroy_cm_id(priv->listeners[i]);
		priv->listeners[i] = NULL;
	}
}
