// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The life of the two ends, and the helpers that the cases share. */
#include <linux/inet.h>
#include <linux/module.h>

#include "consumer.h"

MODULE_DESCRIPTION("A test consumer of the old verbs");
MODULE_LICENSE("Dual BSD/GPL");

static char *client_address = "192.0.2.1";
module_param(client_address, charp, 0);
static char *server_address = "192.0.2.1";
module_param(server_address, charp, 0);

/* The core misses an ARP reply that is instant, as on a veth, and finds it only after this. */
#define RESOLVE_MS 1000

static char failures[512];

bool check_equal(const char *function, int line, const char *text, s64 got, s64 expected)
{
	size_t used = strlen(failures);

	if (got != expected)
		snprintf(failures + used, sizeof(failures) - used, "[%s:%d: %s is %lld, not %lld]",
			 function, line, text, got, expected);
	return got == expected;
}

static void on_completion(struct ib_cq *cq, void *context)
{
	struct end *end = context;

	WRITE_ONCE(end->notified, true);
	wake_up(&end->wait);
}

static bool open_end(struct end *end)
{
	struct ib_device *device = end->id->device;

	CREATE(end->pd, ib_alloc_pd(device));
	CREATE(end->cq, ib_create_cq(device, on_completion, NULL, end, 8 * DEPTH, 0));
	CREATE(end->dma_mr, ib_get_dma_mr(end->pd, ALL_ACCESS));
	end->buffer = kzalloc(BYTES, GFP_KERNEL);
	CHECK(end->buffer);
	end->dma = ib_dma_map_single(device, end->buffer, BYTES, DMA_BIDIRECTIONAL);
	CHECK(!ib_dma_mapping_error(device, end->dma));
	return true;
}

static bool create_qp(struct end *end)
{
	struct ib_qp_init_attr attr = {
		.cap = { DEPTH, DEPTH, 1, 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = end->id->qp_type,
	};

	CHECK(open_end(end));
	attr.send_cq = end->cq;
	attr.recv_cq = end->cq;
	CHECK_EQ(rdma_create_qp(end->id, end->pd, &attr), 0);
	end->cap = attr.cap;
	return true;
}

/* Does what an event calls for. */
static bool take_step(struct end *end, enum rdma_cm_event_type event)
{
	struct rdma_conn_param param = {
		.responder_resources = 4,
		.initiator_depth = 4,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};

	switch (event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		CHECK_EQ(rdma_resolve_route(end->id, RESOLVE_MS), 0);
		return true;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		CHECK(create_qp(end));
		CHECK_EQ(rdma_connect(end->id, &param), 0);
		return true;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		CHECK(create_qp(end));
		param.qp_num = end->id->qp->qp_num;
		CHECK_EQ(rdma_accept(end->id, &param), 0);
		return true;
	default:
		return true;
	}
}

static bool note_event(struct end *end, struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_REJECTED) {
		end->reject_reason = event->status;
		CHECK(event->param.conn.private_data_len >= sizeof(end->reject_text));
		memcpy(end->reject_text, event->param.conn.private_data, sizeof(end->reject_text));
	}
	if (event->event == RDMA_CM_EVENT_ESTABLISHED && end->id->qp_type == IB_QPT_UD) {
		end->remote_qpn = event->param.ud.qp_num;
		end->remote_qkey = event->param.ud.qkey;
		CREATE(end->ah, ib_create_ah(end->pd, &event->param.ud.ah_attr));
	}
	return true;
}

static int on_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct end *end = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		/* A datagram client repeats a request that is answered late. */
		if (end->id)
			return -EALREADY;
		end->id = id;
	}
	if (note_event(end, event) && end->from_handler)
		take_step(end, event->event);
	smp_mb__before_atomic();	/* pairs with await_event() */
	set_bit(event->event, &end->events);
	wake_up(&end->wait);
	wait_event_timeout(end->wait, !READ_ONCE(end->handler_waits), PATIENCE);
	return 0;
}

bool await_event(struct end *end, enum rdma_cm_event_type event)
{
	wait_event_timeout(end->wait, test_bit_acquire(event, &end->events), PATIENCE);
	CHECK_EQ(end->events & BIT(event), BIT(event));
	return true;
}

static bool await_and_step(struct end *end, enum rdma_cm_event_type event)
{
	return await_event(end, event) && (end->from_handler || take_step(end, event));
}

static bool bind_id(struct rdma_cm_id **id, struct end *end, enum rdma_port_space space,
		    const char *address)
{
	struct sockaddr_in local = { .sin_family = AF_INET, .sin_addr.s_addr = in_aton(address) };

	CREATE(*id, rdma_create_id(on_cm_event, end, space,
				   space == RDMA_PS_UDP ? IB_QPT_UD : IB_QPT_RC));
	if (end->assigns_handler)
		(*id)->event_handler = on_cm_event;
	CHECK_EQ(rdma_bind_addr(*id, (struct sockaddr *)&local), 0);
	CHECK((*id)->device);
	return true;
}

bool open_client(struct consumer *c)
{
	return bind_id(&c->client.id, &c->client, RDMA_PS_TCP, client_address) &&
	       open_end(&c->client);
}

bool request_connection(struct consumer *c, enum rdma_port_space space)
{
	CHECK(bind_id(&c->listener, &c->server, space, server_address));
	CHECK_EQ(rdma_listen(c->listener, 1), 0);
	CHECK(bind_id(&c->client.id, &c->client, space, client_address));
	CHECK_EQ(rdma_resolve_addr(c->client.id, NULL,
				   (struct sockaddr *)&c->listener->route.addr.src_addr,
				   RESOLVE_MS), 0);
	CHECK(await_and_step(&c->client, RDMA_CM_EVENT_ADDR_RESOLVED));
	CHECK(await_and_step(&c->client, RDMA_CM_EVENT_ROUTE_RESOLVED));
	CHECK(await_event(&c->server, RDMA_CM_EVENT_CONNECT_REQUEST));
	return true;
}

bool connect_ends(struct consumer *c, enum rdma_port_space space)
{
	CHECK(request_connection(c, space));
	CHECK(await_and_step(&c->server, RDMA_CM_EVENT_CONNECT_REQUEST));
	CHECK(await_event(&c->client, RDMA_CM_EVENT_ESTABLISHED));
	CHECK(space == RDMA_PS_UDP || await_event(&c->server, RDMA_CM_EVENT_ESTABLISHED));
	return true;
}

struct request *make_chain(struct consumer *c, int count)
{
	int i;

	memset(c->chain, 0, sizeof(c->chain));
	for (i = 0; i < count; i++) {
		c->chain[i].wr.next = i + 1 < count ? &c->chain[i + 1].wr : NULL;
		c->chain[i].wr.wr_id = i;
		c->chain[i].wr.opcode = IB_WR_SEND;
		c->chain[i].wr.send_flags = IB_SEND_SIGNALED;
	}
	return c->chain;
}

void set_local(struct request *request, struct end *end, u32 offset, u32 length)
{
	request->sge = (struct ib_sge) { end->dma + offset, length, end->dma_mr->lkey };
	request->wr.sg_list = &request->sge;
	request->wr.num_sge = 1;
}

void set_rdma(struct request *request, enum ib_wr_opcode opcode, u64 address, u32 rkey)
{
	request->wr.opcode = opcode;
	request->wr.wr.rdma.remote_addr = address;
	request->wr.wr.rdma.rkey = rkey;
}

bool post(struct end *end, struct request *first)
{
	struct ib_send_wr *bad;

	CHECK_EQ(ib_post_send(end->id->qp, &first->wr, &bad), 0);
	return true;
}

bool post_receive(struct end *end, u64 wr_id, u32 offset, u32 length)
{
	struct ib_sge sge = { end->dma + offset, length, end->dma_mr->lkey };
	struct ib_recv_wr wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1 }, *bad;

	CHECK_EQ(ib_post_recv(end->id->qp, &wr, &bad), 0);
	return true;
}

bool next_completion(struct end *end, struct ib_wc *wc)
{
	for (;;) {
		WRITE_ONCE(end->notified, false);
		CHECK_EQ(ib_req_notify_cq(end->cq, IB_CQ_NEXT_COMP), 0);
		if (ib_poll_cq(end->cq, 1, wc) == 1)
			return true;
		CHECK(wait_event_timeout(end->wait, READ_ONCE(end->notified), PATIENCE));
	}
}

bool completes(struct end *end, u64 wr_id, enum ib_wc_opcode opcode)
{
	struct ib_wc wc;

	CHECK(next_completion(end, &wc));
	CHECK_EQ(wc.wr_id, wr_id);
	CHECK_EQ(wc.status, IB_WC_SUCCESS);
	CHECK_EQ(wc.opcode, opcode);
	return true;
}

#define RELEASE(object, verb) \
	check_equal(__func__, __LINE__, #verb, (object) ? verb(object) : 0, 0)

static void close_end(struct end *end)
{
	if (!end->id)
		return;
	if (end->id->qp)
		rdma_destroy_qp(end->id);
	RELEASE(end->loop, ib_destroy_qp);
	RELEASE(end->srq, ib_destroy_srq);
	RELEASE(end->ah, ib_destroy_ah);
	RELEASE(end->fast_mr, ib_dereg_mr);
	RELEASE(end->dma_mr, ib_dereg_mr);
	RELEASE(end->cq, ib_destroy_cq);
	RELEASE(end->pd, ib_dealloc_pd);
	if (end->pages)
		ib_free_fast_reg_page_list(end->pages);
	if (end->buffer)
		ib_dma_unmap_single(end->id->device, end->dma, BYTES, DMA_BIDIRECTIONAL);
	kfree(end->buffer);
	rdma_destroy_id(end->id);
}

const char *run_case(bool (*body)(struct consumer *c))
{
	struct consumer *c = kzalloc(sizeof(*c), GFP_KERNEL);

	if (!c)
		return "out of memory";
	failures[0] = '\0';
	init_waitqueue_head(&c->client.wait);
	init_waitqueue_head(&c->server.wait);

	check_equal(__func__, __LINE__, "the result", body(c), true);

	if (c->listener)
		rdma_destroy_id(c->listener);
	close_end(&c->client);
	close_end(&c->server);
	kfree(c);
	return failures[0] ? failures : NULL;
}
