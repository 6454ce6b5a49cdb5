// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/module.h>
#include <linux/netdevice.h>
#include <rdma/ib_cache.h>

#include "fixture.h"

MODULE_DESCRIPTION("KUnit tests of rdma_rxe");
MODULE_LICENSE("Dual BSD/GPL");

static void on_completion(struct ib_cq *cq, void *context)
{
	struct fixture_end *end = context;

	end->handler(end);
}

static void on_event(struct ib_event *event, void *context)
{
	struct fixture_end *end = context;

	set_bit(event->event, &end->events);
}

static void create_end(struct kunit *test, struct fixture *fixture, struct fixture_end *end)
{
	struct ib_cq_init_attr cq_attr = { .cqe = 4 * FIXTURE_DEPTH };
	struct ib_qp_init_attr attr = {
		.event_handler = on_event,
		.qp_context = end,
		.cap = { FIXTURE_DEPTH, FIXTURE_DEPTH, 2, 2 },
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_cq *cq;
	struct ib_qp *qp;

	end->buffer = kunit_kzalloc(test, FIXTURE_BYTES, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, end->buffer);
	cq = ib_create_cq(fixture->device, on_completion, NULL, end, &cq_attr);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, cq);
	end->cq = cq;
	attr.send_cq = cq;
	attr.recv_cq = cq;
	qp = ib_create_qp(fixture->pd, &attr);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, qp);
	end->qp = qp;
}

static void connect_end(struct kunit *test, struct ib_qp *qp, const struct ib_qp *peer)
{
	struct ib_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE |
				   IB_ACCESS_REMOTE_ATOMIC,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 12,
		.timeout = 14,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.ah_attr.type = RDMA_AH_ATTR_TYPE_ROCE,
	};
	union ib_gid gid;

	KUNIT_ASSERT_EQ(test, rdma_query_gid(qp->device, 1, 0, &gid), 0);
	rdma_ah_set_port_num(&attr.ah_attr, 1);
	rdma_ah_set_grh(&attr.ah_attr, &gid, 0, 0, 64, 0);

	attr.qp_state = IB_QPS_INIT;
	KUNIT_ASSERT_EQ(test, 0, ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PORT |
					      IB_QP_PKEY_INDEX | IB_QP_ACCESS_FLAGS));
	attr.qp_state = IB_QPS_RTR;
	KUNIT_ASSERT_EQ(test, 0, ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
					      IB_QP_DEST_QPN | IB_QP_RQ_PSN | IB_QP_MIN_RNR_TIMER |
					      IB_QP_MAX_DEST_RD_ATOMIC));
	attr.qp_state = IB_QPS_RTS;
	KUNIT_ASSERT_EQ(test, 0, ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_TIMEOUT |
					      IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
					      IB_QP_MAX_QP_RD_ATOMIC));
}

int fixture_init(struct kunit *test)
{
	struct fixture *fixture = kunit_kzalloc(test, sizeof(*fixture), GFP_KERNEL);
	struct net_device *netdev;
	struct ib_pd *pd;
	struct ib_mr *mr;

	KUNIT_ASSERT_NOT_NULL(test, fixture);
	test->priv = fixture;
	netdev = dev_get_by_name(&init_net, "dummy0");
	KUNIT_ASSERT_NOT_NULL(test, netdev);
	fixture->device = ib_device_get_by_netdev(netdev, RDMA_DRIVER_RXE);
	dev_put(netdev);
	KUNIT_ASSERT_NOT_NULL(test, fixture->device);
	pd = ib_alloc_pd(fixture->device, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, pd);
	fixture->pd = pd;
	mr = ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, FIXTURE_BYTES / PAGE_SIZE);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, mr);
	fixture->mr = mr;

	create_end(test, fixture, &fixture->client);
	create_end(test, fixture, &fixture->server);
	connect_end(test, fixture->client.qp, fixture->server.qp);
	connect_end(test, fixture->server.qp, fixture->client.qp);
	return 0;
}

static void destroy_end(struct fixture_end *end)
{
	if (end->qp)
		ib_destroy_qp(end->qp);
	if (end->cq)
		ib_destroy_cq(end->cq);
}

void fixture_exit(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	if (!fixture || !fixture->device)
		return;
	destroy_end(&fixture->client);
	destroy_end(&fixture->server);
	if (fixture->mr)
		ib_dereg_mr(fixture->mr);
	if (fixture->pd)
		ib_dealloc_pd(fixture->pd);
	ib_device_put(fixture->device);
}

struct ib_sge fixture_sge(struct fixture_end *end, u32 offset, u32 length)
{
	return (struct ib_sge) {
		.addr = (uintptr_t)end->buffer + offset,
		.length = length,
		.lkey = end->qp->pd->local_dma_lkey,
	};
}

int fixture_post_receive(struct fixture_end *end, u64 wr_id, u32 length)
{
	struct ib_sge sge = fixture_sge(end, 0, length);
	struct ib_recv_wr wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1 };

	return ib_post_recv(end->qp, &wr, NULL);
}

int fixture_post_send(struct fixture_end *end, u64 wr_id, u32 length)
{
	struct ib_sge sge = fixture_sge(end, 0, length);
	struct ib_send_wr wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1, .opcode = IB_WR_SEND };

	return ib_post_send(end->qp, &wr, NULL);
}

struct ib_wc fixture_expect(struct kunit *test, struct fixture_end *end, enum ib_wc_status status)
{
	struct ib_wc wc;

	KUNIT_ASSERT_TRUE(test, fixture_eventually(ib_poll_cq(end->cq, 1, &wc) == 1));
	KUNIT_ASSERT_EQ(test, wc.status, status);
	KUNIT_EXPECT_PTR_EQ(test, wc.qp, end->qp);
	return wc;
}
