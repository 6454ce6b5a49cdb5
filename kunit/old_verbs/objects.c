// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Queries, and the life of objects. */
#include "consumer.h"

#define LIMIT 8	/* of clients, and of rdma_cm handlers */

/* The limits are true if the device grants each, and no more. */
bool case_device_attributes(struct consumer *c)
{
	struct ib_qp_init_attr qp_attr = { .cap = { 1, 1, 1, 1 }, .qp_type = IB_QPT_RC };
	struct end *end = &c->client;
	struct ib_device_attr attr;

	CHECK(open_client(c));
	memset(&attr, 0xa5, sizeof(attr));
	CHECK_EQ(ib_query_device(end->id->device, &attr), 0);
	CHECK(attr.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS);
	CHECK(attr.sys_image_guid == end->id->device->node_guid);
	CHECK_EQ(attr.atomic_cap, IB_ATOMIC_HCA);
	CHECK_EQ(attr.max_fmr, 0);

	qp_attr.send_cq = end->cq;
	qp_attr.recv_cq = end->cq;
	qp_attr.cap.max_send_sge = attr.max_sge + 1;
	CHECK_ERR(ib_create_qp(end->pd, &qp_attr), -EINVAL);
	qp_attr.cap.max_send_sge = attr.max_sge;
	qp_attr.cap.max_recv_sge = attr.max_sge;
	CREATE(end->loop, ib_create_qp(end->pd, &qp_attr));

	CHECK_ERR(ib_alloc_fast_reg_mr(end->pd, attr.max_fast_reg_page_list_len + 1), -EINVAL);
	CREATE(end->fast_mr, ib_alloc_fast_reg_mr(end->pd, attr.max_fast_reg_page_list_len));
	return true;
}

bool case_gids(struct consumer *c)
{
	union ib_gid own, read;
	struct ib_device *device;
	struct ib_port_attr attr;
	u16 index;
	u8 port;

	CHECK(open_client(c));
	device = c->client.id->device;
	rdma_ip2gid((struct sockaddr *)&c->client.id->route.addr.src_addr, &own);
	CHECK_EQ(ib_find_gid(device, &own, &port, &index), 0);
	CHECK_EQ(port, 1);
	CHECK_EQ(ib_query_gid(device, port, index, &read), 0);
	CHECK(!memcmp(&read, &own, sizeof(own)));

	CHECK_EQ(ib_query_port(device, port, &attr), 0);
	CHECK_EQ(ib_get_cached_gid(device, port, attr.gid_tbl_len - 1, &read), 0);
	CHECK(!memchr_inv(&read, 0, sizeof(read)));
	CHECK_EQ(ib_query_gid(device, port, attr.gid_tbl_len, &read), -EINVAL);
	CHECK_EQ(ib_query_gid(device, port + 1, 0, &read), -EINVAL);
	own.raw[0] = 0x20;
	CHECK_EQ(ib_find_cached_gid(device, &own, &port, &index), -ENOENT);
	return true;
}

static bool lane_is(u16 speed, int expected_rate, const char *expected_name)
{
	char *name;
	int rate;

	ib_active_speed_enum_to_rate(speed, &rate, &name);
	CHECK_EQ(rate, expected_rate);
	CHECK(!strcmp(name, expected_name));
	return true;
}

/* The speeds are the bits of PortInfo, and the rates those of the port's "rate" in sysfs. */
bool case_lane_rates(struct consumer *c)
{
	return lane_is(1, 25, " SDR") && lane_is(2, 50, " DDR") && lane_is(4, 100, " QDR") &&
	       lane_is(8, 100, " FDR10") && lane_is(16, 140, " FDR") && lane_is(32, 250, " EDR") &&
	       lane_is(64, 500, " HDR") && lane_is(128, 1000, " NDR") &&
	       lane_is(256, 2000, " XDR") && lane_is(0, 25, " SDR") && lane_is(3, 25, " SDR");
}

bool case_objects_in_use(struct consumer *c)
{
	CHECK(connect_ends(c, RDMA_PS_TCP));
	CHECK_EQ(ib_destroy_cq(c->client.cq), -EBUSY);
	CHECK_EQ(ib_dealloc_pd(c->client.pd), -EBUSY);
	rdma_destroy_qp(c->client.id);
	DESTROY(c->client.cq, ib_destroy_cq);
	CHECK_EQ(ib_dealloc_pd(c->client.pd), -EBUSY);
	DESTROY(c->client.dma_mr, ib_destroy_mr);
	DESTROY(c->client.pd, ib_dealloc_pd);
	return true;
}

bool case_bad_arguments(struct consumer *c)
{
	struct ib_ah_attr no_such_port = { .ah_flags = IB_AH_GRH, .port_num = 2 };
	struct ib_ah_attr no_grh = { .dlid = 1, .port_num = 1 };
	struct ib_device *device;
	struct ib_pd *pd;

	CHECK(open_client(c));
	device = c->client.id->device;
	pd = c->client.pd;
	CHECK_ERR(ib_create_cq(device, NULL, NULL, NULL, -1, 0), -EINVAL);
	CHECK_ERR(ib_create_cq(device, NULL, NULL, NULL, 1, -1), -EINVAL);
	CHECK_ERR(ib_create_cq(device, NULL, NULL, NULL, 1, device->num_comp_vectors), -EINVAL);
	CHECK_ERR(ib_create_ah(pd, &no_such_port), -EINVAL);
	CHECK_ERR(ib_create_ah(pd, &no_grh), -EINVAL);
	CHECK_ERR(ib_get_dma_mr(pd, IB_ACCESS_REMOTE_WRITE), -EINVAL);
	CHECK_ERR(ib_alloc_fast_reg_mr(pd, 0), -EINVAL);
	CHECK_ERR(ib_alloc_fast_reg_page_list(device, -1), -EINVAL);
	CHECK_ERR(ib_alloc_mw(pd, 3), -EINVAL);
	return true;
}

/* The client's region is made anew, without remote rights. */
bool case_dma_region(struct consumer *c)
{
	struct request *read = make_chain(c, 1);
	struct end *client = &c->client;
	struct ib_mr_attr attr;
	struct ib_wc wc;

	CHECK(connect_ends(c, RDMA_PS_TCP));
	DESTROY(client->dma_mr, ib_dereg_mr);
	CREATE(client->dma_mr, ib_get_dma_mr(client->pd, IB_ACCESS_LOCAL_WRITE));
	CHECK_EQ(ib_query_mr(client->dma_mr, &attr), 0);
	CHECK(attr.pd == client->pd);
	CHECK_EQ(attr.device_virt_addr, 0);
	CHECK_EQ(attr.size, U64_MAX);
	CHECK_EQ(attr.mr_access_flags, IB_ACCESS_LOCAL_WRITE);
	CHECK_EQ(attr.lkey, client->dma_mr->lkey);

	set_local(read, &c->server, 0, 1);
	set_rdma(read, IB_WR_RDMA_READ, client->dma, attr.rkey);
	CHECK(post(&c->server, read));
	CHECK(next_completion(&c->server, &wc));
	CHECK_EQ(wc.status, IB_WC_REM_ACCESS_ERR);
	return true;
}

bool case_windows(struct consumer *c)
{
	struct ib_mw *first, *second;
	struct end *end = &c->client;

	CHECK(open_client(c));
	DESTROY(end->dma_mr, ib_dereg_mr);
	CREATE(first, ib_alloc_mw(end->pd, IB_MW_TYPE_1));
	CREATE(second, ib_alloc_mw(end->pd, IB_MW_TYPE_2));
	CHECK(first->pd == end->pd && first->device == end->id->device);
	CHECK(first->type == IB_MW_TYPE_1 && second->type == IB_MW_TYPE_2);
	CHECK(first->rkey >> 8 != second->rkey >> 8);
	DESTROY(first, ib_dealloc_mw);
	CHECK_EQ(ib_dealloc_pd(end->pd), -EBUSY);
	DESTROY(second, ib_dealloc_mw);
	DESTROY(end->pd, ib_dealloc_pd);
	return true;
}

static struct ib_client counting_client;
static int devices;

static void add_device(struct ib_device *device)
{
	ib_set_client_data(device, &counting_client, &devices);
	devices++;
}

static void remove_device(struct ib_device *device)
{
	int *count = ib_get_client_data(device, &counting_client);

	--*count;
}

static struct ib_client counting_client = {
	.name = "counting",
	.add = add_device,
	.remove = remove_device,
};

/* The counting client takes the last relay, behind clients without callbacks. */
bool case_clients(struct consumer *c)
{
	static struct ib_client idle[LIMIT];
	int i, seen, one_too_many;

	for (i = 0; i < LIMIT - 1; i++)
		CHECK_EQ(ib_register_client(&idle[i]), 0);
	CHECK_EQ(ib_register_client(&counting_client), 0);
	seen = devices;
	one_too_many = ib_register_client(&idle[i]);
	ib_unregister_client(&counting_client);
	CHECK_EQ(ib_register_client(&idle[i]), 0);
	for (i = 0; i < LIMIT; i++)
		ib_unregister_client(&idle[i]);

	CHECK(seen > 0);
	CHECK_EQ(devices, 0);
	CHECK_EQ(one_too_many, -ENOSPC);
	return true;
}

static DECLARE_COMPLETION(event_heard);

static void on_device_event(struct ib_event_handler *handler, struct ib_event *event)
{
	if (event->event == IB_EVENT_SM_CHANGE)
		complete(&event_heard);
}

bool case_device_events(struct consumer *c)
{
	struct ib_event event = { .event = IB_EVENT_SM_CHANGE, .element.port_num = 1 };
	struct ib_event_handler handler;
	bool heard;

	CHECK(open_client(c));
	event.device = c->client.id->device;
	INIT_IB_EVENT_HANDLER(&handler, event.device, on_device_event);
	CHECK_EQ(ib_register_event_handler(&handler), 0);
	ib_dispatch_event(&event);
	heard = wait_for_completion_timeout(&event_heard, PATIENCE);
	CHECK_EQ(ib_unregister_event_handler(&handler), 0);
	CHECK(heard);
	return true;
}

#define DEFINE_HANDLER(n) \
static int handler_##n(struct rdma_cm_id *id, struct rdma_cm_event *event) { return n; }

DEFINE_HANDLER(1) DEFINE_HANDLER(2) DEFINE_HANDLER(3) DEFINE_HANDLER(4)
DEFINE_HANDLER(5) DEFINE_HANDLER(6) DEFINE_HANDLER(7) DEFINE_HANDLER(8)

/* The handler of the two ends is the first. */
bool case_limit_on_handlers(struct consumer *c)
{
	static const rdma_cm_event_handler others[] = {
		handler_1, handler_2, handler_3, handler_4, handler_5, handler_6, handler_7,
	};
	struct rdma_cm_id *id;
	int i, answer;

	CHECK(open_client(c));
	for (i = 0; i < 2 * ARRAY_SIZE(others); i++) {
		CREATE(id, rdma_create_id(others[i / 2], NULL, RDMA_PS_TCP, IB_QPT_RC));
		answer = id->event_handler(id, NULL);
		rdma_destroy_id(id);
		CHECK_EQ(answer, i / 2 + 1);
	}
	CHECK_ERR(rdma_create_id(handler_8, NULL, RDMA_PS_TCP, IB_QPT_RC), -ENOSPC);
	CREATE(c->listener, rdma_create_id(NULL, NULL, RDMA_PS_TCP, IB_QPT_RC));
	return true;
}
