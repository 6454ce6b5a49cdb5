// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What only hardware offers, as it reaches a provider that takes notes. The provider
 * comes ahead of ib_verbs_compat.h, since it is written in today's API.
 */
#include <rdma/ib_verbs.h>

static struct {
	struct ib_device device;
	struct ib_pd pd;
	struct ib_cq cq;
	struct ib_qp qp;

	u16 count, period;
	struct ib_atomic_wr atomic;
	struct ib_ud_wr ud;
} fake;

static int note_moderation(struct ib_cq *cq, u16 count, u16 period)
{
	fake.count = count;
	fake.period = period;
	return 0;
}

static int note_send(struct ib_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	if (qp->qp_type == IB_QPT_RC)
		fake.atomic = *atomic_wr(wr);
	else
		fake.ud = *ud_wr(wr);
	return 0;
}

static struct ib_mr *get_mr_with_key_0(struct ib_pd *pd, int access)
{
	return kzalloc(sizeof(struct ib_mr), GFP_KERNEL) ?: ERR_PTR(-ENOMEM);
}

static int free_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	kfree(mr);
	return 0;
}

static void reset_fake(void)
{
	memset(&fake, 0, sizeof(fake));
	fake.device.ops.modify_cq = note_moderation;
	fake.device.ops.post_send = note_send;
	fake.device.ops.get_dma_mr = get_mr_with_key_0;
	fake.device.ops.dereg_mr = free_mr;
	fake.device.attrs.max_send_sge = 30;
	fake.device.attrs.max_recv_sge = 20;
	fake.device.attrs.device_cap_flags = IB_DEVICE_XRC;
	fake.device.attrs.kernel_cap_flags = IBK_LOCAL_DMA_LKEY | IBK_UD_TSO |
					     IBK_BLOCK_MULTICAST_LOOPBACK;
	fake.pd.device = &fake.device;
	fake.cq.device = &fake.device;
	fake.qp.device = &fake.device;
}

#include "consumer.h"

bool case_cq_moderation(struct consumer *c)
{
	struct ib_cq_attr attr = { .moderation = { .cq_count = 16, .cq_period = 50 } };

	reset_fake();
	CHECK_EQ(ib_modify_cq(&fake.cq, &attr, 0), 0);
	CHECK_EQ(ib_modify_cq(&fake.cq, &attr, IB_CQ_MODERATION | 2), -EINVAL);
	CHECK_EQ(fake.count, 0);
	CHECK_EQ(ib_modify_cq(&fake.cq, &attr, IB_CQ_MODERATION), 0);
	CHECK(fake.count == 16 && fake.period == 50);
	CHECK_EQ(ib_modify_cq(&fake.cq, 4, 10), 0);
	CHECK(fake.count == 4 && fake.period == 10);

	CHECK(open_client(c));
	CHECK_EQ(ib_modify_cq(c->client.cq, &attr, IB_CQ_MODERATION), -EOPNOTSUPP);
	return true;
}

bool case_masked_atomics_and_offloads(struct consumer *c)
{
	struct ib_send_wr atomic = {
		.opcode = IB_WR_MASKED_ATOMIC_CMP_AND_SWP,
		.wr.atomic = { .compare_add_mask = 0xf0, .swap_mask = 0x0f },
	};
	struct ib_send_wr lso = {
		.opcode = IB_WR_LSO,
		.send_flags = IB_SEND_IP_CSUM,
		.wr.ud = { .header = c, .hlen = 54, .mss = 1400, .pkey_index = 3, .port_num = 2 },
	};
	struct ib_send_wr *bad = NULL;

	reset_fake();
	fake.qp.qp_type = IB_QPT_RC;
	CHECK_EQ(ib_post_send(&fake.qp, &atomic, &bad), 0);
	CHECK_EQ(fake.atomic.wr.opcode, IB_WR_MASKED_ATOMIC_CMP_AND_SWP);
	CHECK(fake.atomic.compare_add_mask == 0xf0 && fake.atomic.swap_mask == 0x0f);
	CHECK_EQ(ib_post_send(&fake.qp, &lso, NULL), -EINVAL);

	fake.qp.qp_type = IB_QPT_UD;
	lso.next = &atomic;
	CHECK_EQ(ib_post_send(&fake.qp, &lso, &bad), -EINVAL);
	CHECK(bad == &atomic);
	CHECK(fake.ud.wr.opcode == IB_WR_LSO && fake.ud.wr.send_flags == IB_SEND_IP_CSUM);
	CHECK(fake.ud.header == c && fake.ud.hlen == 54 && fake.ud.mss == 1400);
	CHECK(fake.ud.pkey_index == 3 && fake.ud.port_num == 2);
	return true;
}

bool case_capabilities(struct consumer *c)
{
	struct ib_device_attr attr;

	reset_fake();
	CHECK_EQ(ib_query_device(&fake.device, &attr), 0);
	CHECK_EQ(attr.max_sge, 20);
	CHECK_EQ(attr.device_cap_flags, (u64)IB_DEVICE_XRC | IB_DEVICE_LOCAL_DMA_LKEY |
		 IB_DEVICE_UD_TSO | IB_DEVICE_BLOCK_MULTICAST_LOOPBACK);
	CHECK_ERR(ib_alloc_mw(&fake.pd, IB_MW_TYPE_1), -EOPNOTSUPP);
	return true;
}

/* As the regions of different devices do. They go from the middle, the newest, and the oldest. */
bool case_regions_that_share_a_key(struct consumer *c)
{
	static const int rights[] = { 0, IB_ACCESS_LOCAL_WRITE, IB_ACCESS_MW_BIND };
	struct ib_mr *mrs[ARRAY_SIZE(rights)];
	struct ib_mr_attr attr;
	int i, gone;

	reset_fake();
	for (i = 0; i < ARRAY_SIZE(mrs); i++)
		CREATE(mrs[i], ib_get_dma_mr(&fake.pd, rights[i]));
	for (gone = 1; gone <= ARRAY_SIZE(mrs); gone++) {
		for (i = 0; i < ARRAY_SIZE(mrs); i++) {
			if (!mrs[i])
				continue;
			CHECK_EQ(ib_query_mr(mrs[i], &attr), 0);
			CHECK_EQ(attr.mr_access_flags, rights[i]);
		}
		DESTROY(mrs[gone % ARRAY_SIZE(mrs)], ib_dereg_mr);
	}
	return true;
}
