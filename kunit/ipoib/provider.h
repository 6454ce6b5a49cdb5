/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A RoCE provider that moves no packet, and records what IPoIB asks of it. */
#ifndef KUNIT_IPOIB_PROVIDER_H
#define KUNIT_IPOIB_PROVIDER_H

#include <rdma/ib_ipoib_accel_ops.h>

#include <compat/core.h>
#include <compat/verbs.h>

#define FAKE_VERBS_QPN	0x000abc
#define FAKE_TABLE_QPN	0x123456
#define FAKE_TABLE_MTU	1300

struct fake_device {
	struct ib_device ib;
	struct net_device *lower;

	/* The test's to set, before fake_register(). */
	bool has_table;
	struct ib_ipoib_accel_ops table;
	int init_error;

	/* The table's entries but send, a letter for each call; groups only if broadcast. */
	char calls[16];
	int verbs_qps;
	int ahs_destroyed;
	int ahs_destroyed_atomically;
	u16 moderation_usecs;
	u32 sent_qpn;
	u32 sent_qkey;
	struct completion sent;

	/* The plain path's QP. */
	char states[16];	/* the initial of each that it has entered; 0 for RESET */
	struct ib_cq *cq;
	struct ib_cqe *receive;	/* the last one posted */
	struct ib_cqe *flushed;	/* for the next poll */
	int receives;		/* posted since RESET */
	bool failed;
};

/* With a whole table. */
struct fake_device *fake_alloc(void);
int fake_register(struct fake_device *fake);
/* Puts the plain path's QP in error, which flushes a receive. */
void fake_fail_qp(struct fake_device *fake);
/* Also frees @fake. */
void fake_unregister(struct fake_device *fake);

#endif
