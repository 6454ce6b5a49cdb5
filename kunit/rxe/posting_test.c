// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting from every context that the kernel's consumers use. */
#include <linux/irq_work.h>

#include "fixture.h"

#define ROUNDS 200

static void expect_one_message(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	KUNIT_EXPECT_EQ(test, fixture_expect(test, &fixture->client, IB_WC_SUCCESS).wr_id, 2);
	KUNIT_EXPECT_EQ(test, fixture_expect(test, &fixture->server, IB_WC_SUCCESS).byte_len, 6);
	KUNIT_EXPECT_STREQ(test, (char *)fixture->server.buffer, "hello");
}

static int post_one_message(struct fixture *fixture)
{
	strscpy(fixture->client.buffer, "hello", FIXTURE_BYTES);
	return fixture_post_receive(&fixture->server, 1, 64) ?:
	       fixture_post_send(&fixture->client, 2, 6);
}

static void with_interrupts_off(struct kunit *test)
{
	unsigned long flags;
	int err;

	local_irq_save(flags);
	err = post_one_message(test->priv);
	local_irq_restore(flags);
	KUNIT_ASSERT_EQ(test, err, 0);
	expect_one_message(test);
}

static void with_bottom_halves_off(struct kunit *test)
{
	int err;

	local_bh_disable();
	err = post_one_message(test->priv);
	local_bh_enable();
	KUNIT_ASSERT_EQ(test, err, 0);
	expect_one_message(test);
}

struct interrupt {
	struct irq_work work;
	struct fixture *fixture;
	bool was_hard;
	int err;
};

static void post_from_interrupt(struct irq_work *work)
{
	struct interrupt *interrupt = container_of(work, struct interrupt, work);

	interrupt->was_hard = in_hardirq();
	interrupt->err = post_one_message(interrupt->fixture);
}

static void from_a_hard_interrupt(struct kunit *test)
{
	struct interrupt interrupt = {
		/* Like a driver's handler: a hard interrupt, but on PREEMPT_RT. */
		.work = IRQ_WORK_INIT(post_from_interrupt),
		.fixture = test->priv,
	};

	irq_work_queue(&interrupt.work);
	irq_work_sync(&interrupt.work);
	KUNIT_EXPECT_TRUE(test, interrupt.was_hard);
	KUNIT_ASSERT_EQ(test, interrupt.err, 0);
	expect_one_message(test);
}

/* A consumer that posts under the lock that its handler takes: legal, if never called in a verb. */
struct rally {
	spinlock_t lock;
	int received;
	int errors;
};

static void return_each_message(struct fixture_end *end)
{
	struct rally *rally = end->context;
	struct ib_wc wc;

	spin_lock(&rally->lock);
	do {
		while (ib_poll_cq(end->cq, 1, &wc) == 1) {
			rally->errors += wc.status != IB_WC_SUCCESS;
			if (wc.opcode == IB_WC_RECV && ++rally->received < ROUNDS)
				rally->errors += fixture_post_receive(end, 0, 64) ||
						 fixture_post_send(end, 0, 64);
		}
	} while (rally->received < ROUNDS &&
		 ib_req_notify_cq(end->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS));
	spin_unlock(&rally->lock);
}

static void from_a_completion_handler(struct kunit *test)
{
	struct rally *rally = kunit_kzalloc(test, sizeof(*rally), GFP_KERNEL);
	struct fixture *fixture = test->priv;
	struct fixture_end *ends[] = { &fixture->client, &fixture->server };
	int i, err;

	KUNIT_ASSERT_NOT_NULL(test, rally);
	spin_lock_init(&rally->lock);
	for (i = 0; i < ARRAY_SIZE(ends); i++) {
		ends[i]->handler = return_each_message;
		ends[i]->context = rally;
		KUNIT_ASSERT_EQ(test, fixture_post_receive(ends[i], 0, 64), 0);
		KUNIT_ASSERT_EQ(test, ib_req_notify_cq(ends[i]->cq, IB_CQ_NEXT_COMP), 0);
	}

	spin_lock_bh(&rally->lock);
	err = fixture_post_send(&fixture->client, 0, 64);
	spin_unlock_bh(&rally->lock);
	KUNIT_ASSERT_EQ(test, err, 0);
	KUNIT_EXPECT_TRUE(test, fixture_eventually(READ_ONCE(rally->received) == ROUNDS));
	KUNIT_EXPECT_EQ(test, rally->errors, 0);
}

static void inline_bytes_are_taken_at_once(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	char text[] = "hello";
	struct ib_sge sge = { .addr = (uintptr_t)text, .length = sizeof(text) };
	struct ib_send_wr wr = {
		.wr_id = 2, .sg_list = &sge, .num_sge = 1,
		.opcode = IB_WR_SEND, .send_flags = IB_SEND_INLINE,
	};

	/* Without a receive, it is sent again after the bytes have changed. */
	KUNIT_ASSERT_EQ(test, ib_post_send(fixture->client.qp, &wr, NULL), 0);
	memzero_explicit(text, sizeof(text));
	KUNIT_ASSERT_EQ(test, fixture_post_receive(&fixture->server, 1, 64), 0);
	expect_one_message(test);
}

static void a_chain_is_posted_up_to_its_bad_request(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	struct ib_send_wr last = { .wr_id = 3, .opcode = IB_WR_SEND };
	struct ib_send_wr middle = { .next = &last, .wr_id = 2, .opcode = IB_WR_LSO };
	struct ib_send_wr first = { .next = &middle, .wr_id = 1, .opcode = IB_WR_SEND };
	const struct ib_send_wr *bad = NULL;

	KUNIT_ASSERT_EQ(test, fixture_post_receive(&fixture->server, 0, 64), 0);
	KUNIT_ASSERT_EQ(test, fixture_post_receive(&fixture->server, 0, 64), 0);
	KUNIT_EXPECT_EQ(test, ib_post_send(fixture->client.qp, &first, &bad), -EINVAL);
	KUNIT_EXPECT_PTR_EQ(test, bad, &middle);
	KUNIT_ASSERT_EQ(test, fixture_post_send(&fixture->client, 4, 0), 0);
	KUNIT_EXPECT_EQ(test, fixture_expect(test, &fixture->client, IB_WC_SUCCESS).wr_id, 1);
	KUNIT_EXPECT_EQ(test, fixture_expect(test, &fixture->client, IB_WC_SUCCESS).wr_id, 4);
}

static void a_full_queue_refuses(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;
	u32 i;

	KUNIT_ASSERT_EQ(test, ib_query_qp(fixture->client.qp, &attr, IB_QP_CAP, &init), 0);
	/* The server has no receive, so none of these completes. */
	for (i = 0; i < attr.cap.max_send_wr; i++)
		KUNIT_ASSERT_EQ(test, fixture_post_send(&fixture->client, i, 1), 0);
	KUNIT_EXPECT_EQ(test, fixture_post_send(&fixture->client, i, 1), -ENOMEM);
	for (i = 0; i < attr.cap.max_recv_wr; i++)
		KUNIT_ASSERT_EQ(test, fixture_post_receive(&fixture->client, i, 1), 0);
	KUNIT_EXPECT_EQ(test, fixture_post_receive(&fixture->client, i, 1), -ENOMEM);
}

/* ib_drain_qp() relies on this. */
static void requests_posted_after_an_error_are_flushed(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	struct fixture_end *end = &fixture->client;

	KUNIT_ASSERT_EQ(test, ib_modify_qp(end->qp, &attr, IB_QP_STATE), 0);
	KUNIT_ASSERT_EQ(test, fixture_post_send(end, 7, 1), 0);
	KUNIT_EXPECT_EQ(test, fixture_expect(test, end, IB_WC_WR_FLUSH_ERR).wr_id, 7);
	KUNIT_ASSERT_EQ(test, fixture_post_receive(end, 8, 1), 0);
	KUNIT_EXPECT_EQ(test, fixture_expect(test, end, IB_WC_WR_FLUSH_ERR).wr_id, 8);
}

static void a_destroyed_qp_leaves_no_completion(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	struct ib_wc wc;

	KUNIT_ASSERT_EQ(test, post_one_message(fixture), 0);
	fixture_expect(test, &fixture->client, IB_WC_SUCCESS);
	KUNIT_ASSERT_EQ(test, ib_destroy_qp(fixture->server.qp), 0);
	fixture->server.qp = NULL;
	KUNIT_EXPECT_EQ(test, ib_poll_cq(fixture->server.cq, 1, &wc), 0);
}

static struct kunit_case rxe_posting_cases[] = {
	KUNIT_CASE(with_interrupts_off),
	KUNIT_CASE(with_bottom_halves_off),
	KUNIT_CASE(from_a_hard_interrupt),
	KUNIT_CASE(from_a_completion_handler),
	KUNIT_CASE(inline_bytes_are_taken_at_once),
	KUNIT_CASE(a_chain_is_posted_up_to_its_bad_request),
	KUNIT_CASE(a_full_queue_refuses),
	KUNIT_CASE(requests_posted_after_an_error_are_flushed),
	KUNIT_CASE(a_destroyed_qp_leaves_no_completion),
	{}
};

static struct kunit_suite rxe_posting_suite = {
	.name = "rxe_posting",
	.init = fixture_init,
	.exit = fixture_exit,
	.test_cases = rxe_posting_cases,
};

kunit_test_suite(rxe_posting_suite);
