/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Two connected RC QPs on the device rxe0, which the test runner has made. */
#ifndef RXE_KUNIT_FIXTURE_H
#define RXE_KUNIT_FIXTURE_H

#include <kunit/test.h>
#include <rdma/ib_verbs.h>

#define FIXTURE_DEPTH 64
#define FIXTURE_BYTES (4 * PAGE_SIZE)

struct fixture_end {
	struct ib_cq *cq;
	struct ib_qp *qp;
	u8 *buffer;		/* FIXTURE_BYTES, page-aligned */
	unsigned long events;	/* a bit for each asynchronous event */
	void (*handler)(struct fixture_end *end);
	void *context;
};

struct fixture {
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_mr *mr;	/* for fast registration */
	struct fixture_end client, server;
};

int fixture_init(struct kunit *test);
void fixture_exit(struct kunit *test);

struct ib_sge fixture_sge(struct fixture_end *end, u32 offset, u32 length);
int fixture_post_receive(struct fixture_end *end, u64 wr_id, u32 length);
int fixture_post_send(struct fixture_end *end, u64 wr_id, u32 length);
/* Waits for the next completion, which must have this status. */
struct ib_wc fixture_expect(struct kunit *test, struct fixture_end *end, enum ib_wc_status status);

/* Polls for up to ten seconds, and returns whether @condition came true. */
#define fixture_eventually(condition) ({				\
	unsigned long end__ = jiffies + 10 * HZ;			\
	bool true__;							\
									\
	while (!(true__ = (condition)) && time_before(jiffies, end__))	\
		schedule_timeout_uninterruptible(1);			\
	true__;								\
})

#endif
