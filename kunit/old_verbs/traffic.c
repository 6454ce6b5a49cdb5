// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Connecting, and moving data. */
#include <linux/random.h>

#include "consumer.h"

#define MESSAGE		1500	/* more than one packet */
#define DATAGRAM	500
#define IMMEDIATE	cpu_to_be32(0x12345678)

/* Where each request of the mixed chain has its data, at both ends. */
enum { WRITTEN = 0, ANNOUNCED = 2048, READ_BACK = 4096, SENT = 6144, ADDED = 8192, SWAPPED = 8200 };

static u64 *word(struct end *end, u32 offset)
{
	return (u64 *)(end->buffer + offset);
}

static bool ends_agree(struct consumer *c, u32 offset)
{
	return !memcmp(c->client.buffer + offset, c->server.buffer + offset, MESSAGE);
}

static void set_atomic(struct consumer *c, struct request *request, enum ib_wr_opcode opcode,
		       u32 offset, u64 compare_add, u64 swap)
{
	set_local(request, &c->client, offset, sizeof(u64));
	request->wr.opcode = opcode;
	request->wr.wr.atomic.remote_addr = c->server.dma + offset;
	request->wr.wr.atomic.rkey = c->server.dma_mr->rkey;
	request->wr.wr.atomic.compare_add = compare_add;
	request->wr.wr.atomic.swap = swap;
}

bool case_mixed_chain(struct consumer *c)
{
	struct end *client = &c->client, *server = &c->server;
	struct request *chain = make_chain(c, 6);
	struct ib_wc wc;

	CHECK(connect_ends(c, RDMA_PS_TCP));
	get_random_bytes(client->buffer, BYTES);
	get_random_bytes(server->buffer, BYTES);
	*word(server, ADDED) = 1000;
	*word(server, SWAPPED) = 77;
	CHECK(post_receive(server, 10, 0, 0));
	CHECK(post_receive(server, 11, SENT, MESSAGE));

	set_local(&chain[0], client, WRITTEN, MESSAGE);
	set_rdma(&chain[0], IB_WR_RDMA_WRITE, server->dma + WRITTEN, server->dma_mr->rkey);
	chain[0].wr.send_flags = 0;
	set_local(&chain[1], client, READ_BACK, MESSAGE);
	set_rdma(&chain[1], IB_WR_RDMA_READ, server->dma + READ_BACK, server->dma_mr->rkey);
	set_atomic(c, &chain[2], IB_WR_ATOMIC_FETCH_AND_ADD, ADDED, 234, 0);
	set_local(&chain[3], client, ANNOUNCED, MESSAGE);
	set_rdma(&chain[3], IB_WR_RDMA_WRITE_WITH_IMM, server->dma + ANNOUNCED,
		 server->dma_mr->rkey);
	chain[3].wr.ex.imm_data = IMMEDIATE;
	set_atomic(c, &chain[4], IB_WR_ATOMIC_CMP_AND_SWP, SWAPPED, 77, 88);
	set_local(&chain[5], client, SENT, MESSAGE);
	CHECK(post(client, chain));

	CHECK(completes(client, 1, IB_WC_RDMA_READ));
	CHECK(completes(client, 2, IB_WC_FETCH_ADD));
	CHECK(completes(client, 3, IB_WC_RDMA_WRITE));
	CHECK(completes(client, 4, IB_WC_COMP_SWAP));
	CHECK(completes(client, 5, IB_WC_SEND));
	CHECK(next_completion(server, &wc));
	CHECK_EQ(wc.opcode, IB_WC_RECV_RDMA_WITH_IMM);
	CHECK(wc.ex.imm_data == IMMEDIATE);
	CHECK(completes(server, 11, IB_WC_RECV));

	CHECK(ends_agree(c, WRITTEN));
	CHECK(ends_agree(c, ANNOUNCED));
	CHECK(ends_agree(c, READ_BACK));
	CHECK(ends_agree(c, SENT));
	CHECK_EQ(*word(client, ADDED), 1000);
	CHECK_EQ(*word(server, ADDED), 1234);
	CHECK_EQ(*word(client, SWAPPED), 77);
	CHECK_EQ(*word(server, SWAPPED), 88);

	CHECK_EQ(rdma_disconnect(client->id), 0);
	CHECK(await_event(server, RDMA_CM_EVENT_DISCONNECTED));
	return true;
}

bool case_connecting_from_the_handler(struct consumer *c)
{
	struct request *send = make_chain(c, 1);

	c->client.from_handler = true;
	c->server.from_handler = true;
	CHECK(connect_ends(c, RDMA_PS_TCP));

	get_random_bytes(c->client.buffer, MESSAGE);
	set_local(send, &c->client, 0, MESSAGE);
	CHECK(post_receive(&c->server, 0, 0, MESSAGE));
	CHECK(post(&c->client, send));
	CHECK(completes(&c->server, 0, IB_WC_RECV));
	CHECK(ends_agree(c, 0));
	return true;
}

bool case_connecting_from_an_assigned_handler(struct consumer *c)
{
	c->client.assigns_handler = true;
	c->server.assigns_handler = true;
	return case_connecting_from_the_handler(c);
}

struct connecting {
	struct work_struct work;
	struct consumer *consumer;
	bool done;
};

static void connect_in_work(struct work_struct *work)
{
	struct connecting *connecting = container_of(work, struct connecting, work);

	connecting->done = connect_ends(connecting->consumer, RDMA_PS_TCP);
}

/* The mutex is still to be taken here, and lockdep says so if it is not. */
bool case_connecting_beside_an_assigned_handler(struct consumer *c)
{
	struct connecting connecting = { .consumer = c };

	c->client.assigns_handler = true;
	c->server.assigns_handler = true;
	INIT_WORK_ONSTACK(&connecting.work, connect_in_work);
	queue_work(system_long_wq, &connecting.work);
	flush_work(&connecting.work);
	destroy_work_on_stack(&connecting.work);
	return connecting.done;
}

bool case_a_handler_that_waits_for_the_accept(struct consumer *c)
{
	struct rdma_conn_param param = {};
	int err = 0;

	c->server.handler_waits = true;
	if (request_connection(c, RDMA_PS_TCP))
		err = rdma_accept(c->server.id, &param);
	WRITE_ONCE(c->server.handler_waits, false);
	wake_up(&c->server.wait);
	CHECK_EQ(err, -EDEADLK);
	return true;
}

bool case_an_assigned_handler_that_waits(struct consumer *c)
{
	c->server.assigns_handler = true;
	return case_a_handler_that_waits_for_the_accept(c);
}

bool case_rejection(struct consumer *c)
{
	CHECK(request_connection(c, RDMA_PS_TCP));
	CHECK_EQ(rdma_reject(c->server.id, "not now", 8), 0);
	CHECK(await_event(&c->client, RDMA_CM_EVENT_REJECTED));
	CHECK_EQ(c->client.reject_reason, IB_CM_REJ_CONSUMER_DEFINED);
	CHECK(!memcmp(c->client.reject_text, "not now", 8));
	return true;
}

static bool send_datagram(struct consumer *c)
{
	struct end *client = &c->client, *server = &c->server;
	struct request *send = make_chain(c, 1);
	struct ib_wc wc;

	get_random_bytes(client->buffer, DATAGRAM);
	set_local(send, client, 0, DATAGRAM);
	send->wr.opcode = IB_WR_SEND_WITH_IMM;
	send->wr.ex.imm_data = IMMEDIATE;
	send->wr.wr.ud.ah = client->ah;
	send->wr.wr.ud.remote_qpn = client->remote_qpn;
	send->wr.wr.ud.remote_qkey = client->remote_qkey;
	CHECK(post_receive(server, 0, 0, BYTES));
	CHECK(post(client, send));

	CHECK(completes(client, 0, IB_WC_SEND));
	CHECK(next_completion(server, &wc));
	CHECK_EQ(wc.status, IB_WC_SUCCESS);
	CHECK_EQ(wc.byte_len, sizeof(struct ib_grh) + DATAGRAM);
	CHECK_EQ(wc.src_qp, client->id->qp->qp_num);
	CHECK(wc.ex.imm_data == IMMEDIATE);
	CHECK(!memcmp(server->buffer + sizeof(struct ib_grh), client->buffer, DATAGRAM));
	return true;
}

bool case_datagram_by_the_vector_of_rdma_cm(struct consumer *c)
{
	return connect_ends(c, RDMA_PS_UDP) && send_datagram(c);
}

/* The GID of an end's IP address, and where its device has it. */
static bool find_gid(struct end *end, union ib_gid *gid, u8 *port, u16 *index)
{
	rdma_ip2gid((struct sockaddr *)&end->id->route.addr.src_addr, gid);
	CHECK_EQ(ib_find_gid(end->id->device, gid, port, index), 0);
	return true;
}

bool case_datagram_by_an_old_vector(struct consumer *c)
{
	struct ib_ah_attr attr = { .ah_flags = IB_AH_GRH, .grh.hop_limit = 33 };
	union ib_gid source;
	u16 index;

	CHECK(connect_ends(c, RDMA_PS_UDP));
	CHECK(find_gid(&c->server, &attr.grh.dgid, &attr.port_num, NULL));
	CHECK(find_gid(&c->client, &source, &attr.port_num, &index));
	attr.grh.sgid_index = index;
	memcpy(attr.dmac, c->client.id->route.addr.dev_addr.dst_dev_addr, ETH_ALEN);
	DESTROY(c->client.ah, ib_destroy_ah);
	CREATE(c->client.ah, ib_create_ah(c->client.pd, &attr));
	CHECK(send_datagram(c));

	/* An IPv4 header stands at the end of the GRH's room. */
	CHECK_EQ(((struct iphdr *)(c->server.buffer + sizeof(struct ib_grh)))[-1].ttl, 33);
	return true;
}

static bool fails_with_bad_vectors(struct ib_qp *qp, const struct ib_qp_attr *good, int mask)
{
	struct ib_qp_attr attr = *good;

	attr.ah_attr.port_num = 2;
	CHECK_EQ(ib_modify_qp(qp, &attr, mask), -EINVAL);
	attr = *good;
	attr.ah_attr.grh.sgid_index = 200;
	CHECK(ib_modify_qp(qp, &attr, mask) < 0);
	attr = *good;
	attr.ah_attr.grh.dgid.raw[0] = 0xfd;	/* IPv6, from an IPv4 source */
	CHECK_EQ(ib_modify_qp(qp, &attr, mask), -EINVAL);
	return true;
}

static bool connect_to_itself(struct end *end, struct ib_qp *qp)
{
	const int to_rtr = IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			   IB_QP_MIN_RNR_TIMER | IB_QP_MAX_DEST_RD_ATOMIC;
	struct ib_qp_attr attr;
	u16 index;
	u8 port;

	/* Old callers set only the members that they know. */
	memset(&attr, 0xa5, sizeof(attr));
	CHECK(find_gid(end, &attr.ah_attr.grh.dgid, &port, &index));

	attr.qp_state = IB_QPS_INIT;
	attr.port_num = port;
	attr.pkey_index = 0;
	attr.qp_access_flags = 0;
	CHECK_EQ(ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX |
			      IB_QP_ACCESS_FLAGS), 0);

	attr.qp_state = IB_QPS_RTR;
	attr.ah_attr.ah_flags = IB_AH_GRH;
	attr.ah_attr.port_num = port;
	attr.ah_attr.sl = 0;
	attr.ah_attr.static_rate = 0;
	attr.ah_attr.grh.sgid_index = index;
	attr.ah_attr.grh.flow_label = 0;
	attr.ah_attr.grh.traffic_class = 0;
	attr.ah_attr.grh.hop_limit = 64;
	attr.path_mtu = IB_MTU_1024;
	attr.dest_qp_num = qp->qp_num;
	attr.rq_psn = 0;
	attr.min_rnr_timer = 12;
	attr.max_dest_rd_atomic = 1;
	CHECK(fails_with_bad_vectors(qp, &attr, to_rtr));
	CHECK_EQ(ib_modify_qp(qp, &attr, to_rtr), 0);

	attr.qp_state = IB_QPS_RTS;
	attr.sq_psn = 0;
	attr.timeout = 18;
	attr.retry_cnt = 7;
	attr.rnr_retry = 7;
	attr.max_rd_atomic = 1;
	CHECK_EQ(ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_TIMEOUT |
			      IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC), 0);
	return true;
}

bool case_connecting_by_hand_with_an_srq(struct consumer *c)
{
	struct ib_srq_init_attr srq_attr = { .attr = { .max_wr = DEPTH, .max_sge = 1 } };
	struct ib_qp_init_attr qp_attr = {
		.cap = { .max_send_wr = 1, .max_send_sge = 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct request *send = make_chain(c, 1);
	struct ib_sge sge = { .length = MESSAGE };
	struct ib_recv_wr receive = { .wr_id = 9, .sg_list = &sge, .num_sge = 1 }, *bad_receive;
	struct ib_send_wr *bad_send;
	struct end *end = &c->client;

	CHECK(open_client(c));
	CREATE(end->srq, ib_create_srq(end->pd, &srq_attr));
	qp_attr.send_cq = end->cq;
	qp_attr.recv_cq = end->cq;
	qp_attr.srq = end->srq;
	CREATE(end->loop, ib_create_qp(end->pd, &qp_attr));
	CHECK(connect_to_itself(end, end->loop));

	sge.addr = end->dma + SENT;
	sge.lkey = end->dma_mr->lkey;
	CHECK_EQ(ib_post_srq_recv(end->srq, &receive, &bad_receive), 0);
	get_random_bytes(end->buffer, MESSAGE);
	set_local(send, end, 0, MESSAGE);
	send->wr.send_flags = 0;
	CHECK_EQ(ib_post_send(end->loop, &send->wr, &bad_send), 0);
	CHECK(completes(end, 9, IB_WC_RECV));
	CHECK(!memcmp(end->buffer + SENT, end->buffer, MESSAGE));
	CHECK_EQ(ib_destroy_srq(end->srq), -EBUSY);
	return true;
}
