/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Part of ib_verbs_compat.h: the device, its protection domains and its queues. */
#ifndef IB_VERBS_COMPAT_DEVICE_H
#define IB_VERBS_COMPAT_DEVICE_H

#include <rdma/ib_verbs.h>

/* Today these are in kernel_cap_flags, and their old bits are vacant. */
enum {
	IB_DEVICE_LOCAL_DMA_LKEY		= 1 << 15,
	IB_DEVICE_UD_TSO			= 1 << 19,
	IB_DEVICE_BLOCK_MULTICAST_LOOPBACK	= 1 << 22,
};

/* The attributes that have kept their name and meaning. */
#define IB_COMPAT_KEPT_ATTRS(x)								\
	x(fw_ver) x(sys_image_guid) x(vendor_id) x(vendor_part_id) x(hw_ver)		\
	x(device_cap_flags) x(atomic_cap) x(masked_atomic_cap) x(local_ca_ack_delay)	\
	x(max_pd) x(max_ah) x(max_pkeys) x(max_cq) x(max_cqe)				\
	x(max_mr) x(max_mr_size) x(page_size_cap) x(max_fast_reg_page_list_len)		\
	x(max_mw) x(max_qp) x(max_qp_wr) x(max_sge_rd)					\
	x(max_qp_rd_atom) x(max_qp_init_rd_atom) x(max_res_rd_atom)			\
	x(max_ee) x(max_ee_rd_atom) x(max_ee_init_rd_atom) x(max_rdd)			\
	x(max_raw_ipv6_qp) x(max_raw_ethy_qp) x(max_srq) x(max_srq_wr) x(max_srq_sge)	\
	x(max_mcast_grp) x(max_mcast_qp_attach) x(max_total_mcast_qp_attach)
#define IB_COMPAT_DECLARE_ATTR(name)	typeof_member(struct ib_device_attr, name) name;
#define IB_COMPAT_COPY_ATTR(name)	.name = attrs->name,

struct ib_compat_device_attr {
	IB_COMPAT_KEPT_ATTRS(IB_COMPAT_DECLARE_ATTR)
	int max_sge;
	int max_fmr, max_map_per_fmr;	/* always 0 */
};

static inline int ib_query_device(struct ib_device *device, struct ib_compat_device_attr *old)
{
	const struct ib_device_attr *attrs = &device->attrs;

	*old = (struct ib_compat_device_attr) { IB_COMPAT_KEPT_ATTRS(IB_COMPAT_COPY_ATTR) };
	old->max_sge = min(attrs->max_send_sge, attrs->max_recv_sge);
	if (attrs->kernel_cap_flags & IBK_LOCAL_DMA_LKEY)
		old->device_cap_flags |= IB_DEVICE_LOCAL_DMA_LKEY;
	if (attrs->kernel_cap_flags & IBK_UD_TSO)
		old->device_cap_flags |= IB_DEVICE_UD_TSO;
	if (attrs->kernel_cap_flags & IBK_BLOCK_MULTICAST_LOOPBACK)
		old->device_cap_flags |= IB_DEVICE_BLOCK_MULTICAST_LOOPBACK;
	return 0;
}

/*
 * The rate of one lane, in units of 100 Mb/s, and its name after a space.
 * What is not a speed counts as SDR.
 */
static inline void ib_active_speed_enum_to_rate(u16 active_speed, int *rate, char **name)
{
	static const struct {
		u16 speed;
		u16 rate;
		char *name;
	} lanes[] = {
		{ IB_SPEED_SDR, 25, " SDR" },
		{ IB_SPEED_DDR, 50, " DDR" },
		{ IB_SPEED_QDR, 100, " QDR" },
		{ IB_SPEED_FDR10, 100, " FDR10" },
		{ IB_SPEED_FDR, 140, " FDR" },
		{ IB_SPEED_EDR, 250, " EDR" },
		{ IB_SPEED_HDR, 500, " HDR" },
		{ IB_SPEED_NDR, 1000, " NDR" },
		{ IB_SPEED_NDR << 1, 2000, " XDR" },	/* 6.1 has no name for it */
	};
	int i = ARRAY_SIZE(lanes) - 1;

	while (i && lanes[i].speed != active_speed)
		i--;
	*rate = lanes[i].rate;
	*name = lanes[i].name;
}

/* Types alone: no verb ever gave a consumer these counters, which were for sysfs. */
struct ib_protocol_stats {
};

struct iw_protocol_stats {
	u64 ipInReceives, ipInHdrErrors, ipInTooBigErrors, ipInNoRoutes, ipInAddrErrors;
	u64 ipInUnknownProtos, ipInTruncatedPkts, ipInDiscards, ipInDelivers;
	u64 ipOutForwDatagrams, ipOutRequests, ipOutDiscards, ipOutNoRoutes;
	u64 ipReasmTimeout, ipReasmReqds, ipReasmOKs, ipReasmFails;
	u64 ipFragOKs, ipFragFails, ipFragCreates;
	u64 ipInMcastPkts, ipOutMcastPkts, ipInBcastPkts, ipOutBcastPkts;
	u64 tcpRtoAlgorithm, tcpRtoMin, tcpRtoMax, tcpMaxConn;
	u64 tcpActiveOpens, tcpPassiveOpens, tcpAttemptFails, tcpEstabResets, tcpCurrEstab;
	u64 tcpInSegs, tcpOutSegs, tcpRetransSegs, tcpInErrs, tcpOutRsts;
};

union rdma_protocol_stats {
	struct ib_protocol_stats ib;
	struct iw_protocol_stats iw;
};

static inline struct ib_pd *ib_compat_alloc_pd(struct ib_device *device)
{
	return ib_alloc_pd(device, 0);
}

/* Today's core would free a domain that is still in use. */
static inline int ib_compat_dealloc_pd(struct ib_pd *pd)
{
	return atomic_read(&pd->usecnt) ? -EBUSY : ib_dealloc_pd_user(pd, NULL);
}

static inline struct ib_cq *
ib_compat_create_cq(struct ib_device *device, ib_comp_handler comp_handler,
		    void (*event_handler)(struct ib_event *, void *), void *context, int cqe,
		    int comp_vector)
{
	struct ib_cq_init_attr attr = { .cqe = cqe, .comp_vector = comp_vector };

	if (cqe < 1 || comp_vector < 0 || comp_vector >= device->num_comp_vectors)
		return ERR_PTR(-EINVAL);
	return ib_create_cq(device, comp_handler, event_handler, context, &attr);
}

static inline int ib_compat_destroy_cq(struct ib_cq *cq)
{
	return ib_destroy_cq_user(cq, NULL);
}

static inline int ib_compat_destroy_srq(struct ib_srq *srq)
{
	return ib_destroy_srq_user(srq, NULL);
}

#define IB_CQ_MODERATION IB_CQ_MODERATE

struct ib_cq_attr {
	struct {
		u16 cq_count;
		u16 cq_period;	/* microseconds */
	} moderation;
	u32 cq_cap_flags;	/* never read: IB_CQ_CAP_FLAGS is refused */
};

static inline int ib_compat_modify_cq(struct ib_cq *cq, const struct ib_cq_attr *attr, int mask)
{
	if (mask & ~IB_CQ_MODERATION)
		return -EINVAL;
	if (!mask)
		return 0;
	return rdma_set_cq_moderation(cq, attr->moderation.cq_count, attr->moderation.cq_period);
}

/* OFED's took attributes and a mask, and Linux's a count and a period. */
#define ib_modify_cq(cq, attr_or_count, mask_or_period)			\
	_Generic(attr_or_count,						\
		 struct ib_cq_attr *: ib_compat_modify_cq,		\
		 const struct ib_cq_attr *: ib_compat_modify_cq,	\
		 default: rdma_set_cq_moderation)(cq, attr_or_count, mask_or_period)

#endif
