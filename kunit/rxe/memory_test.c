// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Fast registration and invalidation, which only a kernel consumer can reach. */
#include <linux/random.h>

#include "fixture.h"

#define SKIP	100	/* the region starts this far into its first page */
#define LENGTH	(2 * PAGE_SIZE - SKIP)
#define REMOTE	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | \
		 IB_ACCESS_REMOTE_ATOMIC)

/* Maps most of the server's page 3, then its page 1, under a new key. */
static void map(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	struct scatterlist sg[2];

	sg_init_table(sg, 2);
	sg_set_buf(&sg[0], fixture->server.buffer + 3 * PAGE_SIZE + SKIP, PAGE_SIZE - SKIP);
	sg_set_buf(&sg[1], fixture->server.buffer + PAGE_SIZE, PAGE_SIZE);
	KUNIT_ASSERT_EQ(test, ib_dma_map_sg(fixture->device, sg, 2, DMA_BIDIRECTIONAL), 2);
	KUNIT_ASSERT_EQ(test, ib_map_mr_sg(fixture->mr, sg, 2, NULL, PAGE_SIZE), 2);
	ib_update_fast_reg_key(fixture->mr, ib_inc_rkey(fixture->mr->rkey));
}

static void post_register(struct kunit *test, int access, enum ib_wc_status status)
{
	struct fixture *fixture = test->priv;
	struct ib_reg_wr wr = {
		.wr.opcode = IB_WR_REG_MR,
		.mr = fixture->mr,
		.key = fixture->mr->rkey,
		.access = access,
	};

	KUNIT_ASSERT_EQ(test, ib_post_send(fixture->server.qp, &wr.wr, NULL), 0);
	KUNIT_EXPECT_EQ(test, fixture_expect(test, &fixture->server, status).opcode, IB_WC_REG_MR);
}

static void map_and_register(struct kunit *test, int access)
{
	map(test);
	post_register(test, access, IB_WC_SUCCESS);
}

static void invalidate(struct kunit *test, u32 key, enum ib_wc_status status)
{
	struct fixture *fixture = test->priv;
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = key };

	KUNIT_ASSERT_EQ(test, ib_post_send(fixture->server.qp, &wr, NULL), 0);
	fixture_expect(test, &fixture->server, status);
}

static void rdma(struct kunit *test, enum ib_wr_opcode opcode, u32 key, u32 length,
		 enum ib_wc_status status)
{
	struct fixture *fixture = test->priv;
	struct ib_sge sge = fixture_sge(&fixture->client, 0, length);
	struct ib_rdma_wr wr = {
		.wr = { .opcode = opcode, .sg_list = &sge, .num_sge = 1 },
		.remote_addr = fixture->mr->iova,
		.rkey = key,
	};

	KUNIT_ASSERT_EQ(test, ib_post_send(fixture->client.qp, &wr.wr, NULL), 0);
	fixture_expect(test, &fixture->client, status);
}

static void expect_write_refused(struct kunit *test, u32 key, u32 length)
{
	struct fixture *fixture = test->priv;

	memset(fixture->server.buffer, 0, FIXTURE_BYTES);
	memset(fixture->client.buffer, 0xaa, FIXTURE_BYTES);
	rdma(test, IB_WR_RDMA_WRITE, key, length, IB_WC_REM_ACCESS_ERR);
	KUNIT_EXPECT_NULL(test, memchr_inv(fixture->server.buffer, 0, FIXTURE_BYTES));
	KUNIT_EXPECT_TRUE(test, fixture_eventually(test_bit(IB_EVENT_QP_ACCESS_ERR,
							    &fixture->server.events)));
}

static void scattered_pages_are_written_and_read(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	u8 *client = fixture->client.buffer, *server = fixture->server.buffer;

	map_and_register(test, REMOTE);
	get_random_bytes(client, LENGTH);
	rdma(test, IB_WR_RDMA_WRITE, fixture->mr->rkey, LENGTH, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, memcmp(server + 3 * PAGE_SIZE + SKIP, client, PAGE_SIZE - SKIP), 0);
	KUNIT_EXPECT_EQ(test, memcmp(server + PAGE_SIZE, client + PAGE_SIZE - SKIP, PAGE_SIZE), 0);
	KUNIT_EXPECT_NULL(test, memchr_inv(server, 0, PAGE_SIZE));
	KUNIT_EXPECT_NULL(test, memchr_inv(server + 2 * PAGE_SIZE, 0, PAGE_SIZE + SKIP));

	memcpy(client + 2 * PAGE_SIZE, client, LENGTH);
	memset(client, 0, LENGTH);
	rdma(test, IB_WR_RDMA_READ, fixture->mr->rkey, LENGTH, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, memcmp(client, client + 2 * PAGE_SIZE, LENGTH), 0);
}

static void a_mapped_region_is_not_yet_valid(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	map(test);
	expect_write_refused(test, fixture->mr->rkey, 8);
}

static void one_byte_too_many_is_refused(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	map_and_register(test, REMOTE);
	expect_write_refused(test, fixture->mr->rkey, LENGTH + 1);
}

static void rights_are_those_of_the_registration(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	map_and_register(test, IB_ACCESS_REMOTE_READ);
	rdma(test, IB_WR_RDMA_READ, fixture->mr->rkey, 8, IB_WC_SUCCESS);
	expect_write_refused(test, fixture->mr->rkey, 8);
}

static void a_length_past_the_pages_is_refused(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	map(test);
	fixture->mr->length++;
	post_register(test, REMOTE, IB_WC_MW_BIND_ERR);
}

static void a_valid_region_cannot_be_registered(struct kunit *test)
{
	map_and_register(test, REMOTE);
	post_register(test, REMOTE, IB_WC_MW_BIND_ERR);
}

static void local_invalidation_ends_a_key(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	map_and_register(test, REMOTE);
	invalidate(test, fixture->mr->rkey, IB_WC_SUCCESS);
	expect_write_refused(test, fixture->mr->rkey, 8);
}

/* The order in which NVMe, iSER and rdma_rw reuse a region. */
static void map_invalidate_register_replaces_the_key(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	u32 old;

	map_and_register(test, REMOTE);
	old = fixture->mr->rkey;
	map(test);
	invalidate(test, old, IB_WC_SUCCESS);
	post_register(test, REMOTE, IB_WC_SUCCESS);
	rdma(test, IB_WR_RDMA_WRITE, fixture->mr->rkey, 8, IB_WC_SUCCESS);
	expect_write_refused(test, old, 8);
}

static void the_dma_key_cannot_be_invalidated(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	invalidate(test, fixture->pd->local_dma_lkey, IB_WC_MW_BIND_ERR);
}

static void the_dma_key_gives_a_peer_nothing(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	map(test);
	expect_write_refused(test, fixture->pd->local_dma_lkey, 8);
}

static void remote_invalidation_ends_a_key(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	struct ib_send_wr wr = { .opcode = IB_WR_SEND_WITH_INV };
	struct ib_wc wc;

	map_and_register(test, REMOTE);
	wr.ex.invalidate_rkey = fixture->mr->rkey;
	KUNIT_ASSERT_EQ(test, fixture_post_receive(&fixture->server, 1, 8), 0);
	KUNIT_ASSERT_EQ(test, ib_post_send(fixture->client.qp, &wr, NULL), 0);
	fixture_expect(test, &fixture->client, IB_WC_SUCCESS);
	wc = fixture_expect(test, &fixture->server, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wc.wc_flags, IB_WC_WITH_INVALIDATE);
	KUNIT_EXPECT_EQ(test, wc.ex.invalidate_rkey, fixture->mr->rkey);
	expect_write_refused(test, fixture->mr->rkey, 8);
}

static void an_atomic_reaches_a_fast_region(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	u64 *target = (u64 *)(fixture->server.buffer + PAGE_SIZE);
	struct ib_sge sge = fixture_sge(&fixture->client, 0, 8);
	struct ib_atomic_wr wr = {
		.wr = { .opcode = IB_WR_ATOMIC_FETCH_AND_ADD, .sg_list = &sge, .num_sge = 1 },
		.compare_add = 5,
	};

	map_and_register(test, REMOTE);
	*target = 37;
	wr.remote_addr = fixture->mr->iova + PAGE_SIZE - SKIP;
	wr.rkey = fixture->mr->rkey;
	KUNIT_ASSERT_EQ(test, ib_post_send(fixture->client.qp, &wr.wr, NULL), 0);
	fixture_expect(test, &fixture->client, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, *(u64 *)fixture->client.buffer, 37);
	KUNIT_EXPECT_EQ(test, *target, 42);
}

static void the_page_limit_is_true(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	u32 most = fixture->device->attrs.max_fast_reg_page_list_len;
	struct ib_mr *mr = ib_alloc_mr(fixture->pd, IB_MR_TYPE_MEM_REG, most);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, mr);
	KUNIT_EXPECT_EQ(test, ib_dereg_mr(mr), 0);
	KUNIT_EXPECT_PTR_EQ(test, ib_alloc_mr(fixture->pd, IB_MR_TYPE_MEM_REG, most + 1),
			    ERR_PTR(-EINVAL));
}

static struct kunit_case rxe_memory_cases[] = {
	KUNIT_CASE(scattered_pages_are_written_and_read),
	KUNIT_CASE(a_mapped_region_is_not_yet_valid),
	KUNIT_CASE(one_byte_too_many_is_refused),
	KUNIT_CASE(rights_are_those_of_the_registration),
	KUNIT_CASE(a_length_past_the_pages_is_refused),
	KUNIT_CASE(a_valid_region_cannot_be_registered),
	KUNIT_CASE(local_invalidation_ends_a_key),
	KUNIT_CASE(map_invalidate_register_replaces_the_key),
	KUNIT_CASE(the_dma_key_cannot_be_invalidated),
	KUNIT_CASE(the_dma_key_gives_a_peer_nothing),
	KUNIT_CASE(remote_invalidation_ends_a_key),
	KUNIT_CASE(an_atomic_reaches_a_fast_region),
	KUNIT_CASE(the_page_limit_is_true),
	{}
};

static struct kunit_suite rxe_memory_suite = {
	.name = "rxe_memory",
	.init = fixture_init,
	.exit = fixture_exit,
	.test_cases = rxe_memory_cases,
};

kunit_test_suite(rxe_memory_suite);
