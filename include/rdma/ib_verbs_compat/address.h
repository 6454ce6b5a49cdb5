/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Part of ib_verbs_compat.h: GIDs and address vectors. Only ib_modify_qp() sleeps. */
#ifndef IB_VERBS_COMPAT_ADDRESS_H
#define IB_VERBS_COMPAT_ADDRESS_H

#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_verbs.h>

#include "progress.h"

/* An unused entry reads as zeros, as callers that walk the table expect. */
static inline int ib_query_gid(struct ib_device *device, u8 port, int index, union ib_gid *gid)
{
	int err = rdma_query_gid(device, port, index, gid);

	if (err != -ENOENT)
		return err;
	memset(gid, 0, sizeof(*gid));
	return 0;
}

/* Today's ib_find_gid() passes over RoCE ports. @index may be NULL. */
static inline int ib_compat_find_gid(struct ib_device *device, const union ib_gid *gid,
				     u8 *port_num, u16 *index)
{
	union ib_gid entry;
	u32 port;
	int i;

	rdma_for_each_port(device, port) {
		for (i = 0; i < device->port_data[port].immutable.gid_tbl_len; i++) {
			if (rdma_query_gid(device, port, i, &entry) ||
			    memcmp(&entry, gid, sizeof(entry)))
				continue;
			*port_num = port;
			if (index)
				*index = i;
			return 0;
		}
	}
	return -ENOENT;
}

#define ib_get_cached_gid	ib_query_gid
#define ib_find_cached_gid	ib_compat_find_gid

struct ib_compat_ah_attr {
	struct {
		union ib_gid dgid;
		u32 flow_label;
		u8 sgid_index;
		u8 hop_limit;
		u8 traffic_class;
	} grh;
	u16 dlid;
	u8 sl;
	u8 src_path_bits;
	u8 static_rate;
	u8 ah_flags;
	u8 port_num;
	u8 dmac[ETH_ALEN];
};

static inline struct ib_ah *ib_compat_create_rdma_ah(struct ib_pd *pd, struct rdma_ah_attr *attr)
{
	return rdma_create_ah(pd, attr, 0);
}

static inline struct ib_ah *ib_compat_create_ah(struct ib_pd *pd,
						const struct ib_compat_ah_attr *old)
{
	union ib_gid dgid = old->grh.dgid;
	struct rdma_ah_attr attr = {};

	if (!rdma_is_port_valid(pd->device, old->port_num))
		return ERR_PTR(-EINVAL);

	attr.type = rdma_ah_find_type(pd->device, old->port_num);
	rdma_ah_set_port_num(&attr, old->port_num);
	rdma_ah_set_sl(&attr, old->sl);
	rdma_ah_set_static_rate(&attr, old->static_rate);
	rdma_ah_set_dlid(&attr, old->dlid);
	rdma_ah_set_path_bits(&attr, old->src_path_bits);
	if (attr.type == RDMA_AH_ATTR_TYPE_ROCE)
		memcpy(attr.roce.dmac, old->dmac, ETH_ALEN);
	if (old->ah_flags & IB_AH_GRH)
		rdma_ah_set_grh(&attr, &dgid, old->grh.flow_label, old->grh.sgid_index,
				old->grh.hop_limit, old->grh.traffic_class);
	return ib_compat_create_rdma_ah(pd, &attr);
}

/* The vector in an event of rdma_cm is today's. */
#define ib_create_ah(pd, attr)						\
	_Generic(attr,							\
		 struct rdma_ah_attr *: ib_compat_create_rdma_ah,	\
		 default: ib_compat_create_ah)(pd, attr)

static inline int ib_destroy_ah(struct ib_ah *ah)
{
	return rdma_destroy_ah_user(ah, 0, NULL);
}

#define IB_COMPAT_RESOLVE_MS 1000

struct ib_compat_resolution {
	struct completion done;
	int status;
};

static inline void ib_compat_resolved(int status, struct sockaddr *source,
				      struct rdma_dev_addr *link, void *context)
{
	struct ib_compat_resolution *resolution = context;

	resolution->status = status;
	complete(&resolution->done);
}

static inline int ib_compat_find_neighbour(const struct ib_gid_attr *sgid, const union ib_gid *dgid,
					   u8 *mac)
{
	struct rdma_dev_addr link = { .net = &init_net, .sgid_attr = sgid };
	struct ib_compat_resolution resolution;
	struct sockaddr_in6 source, destination;
	int err;

	init_completion(&resolution.done);
	rdma_gid2ip((struct sockaddr *)&source, &sgid->gid);
	rdma_gid2ip((struct sockaddr *)&destination, dgid);
	err = rdma_resolve_ip((struct sockaddr *)&source, (struct sockaddr *)&destination, &link,
			      IB_COMPAT_RESOLVE_MS, ib_compat_resolved, true, &resolution);
	if (err)
		return err;
	wait_for_completion(&resolution.done);
	rdma_addr_cancel(&link);	/* waits until the callback has left this module */
	memcpy(mac, link.dst_dev_addr, ETH_ALEN);
	return resolution.status;
}

/* The core once did this for every caller, and today does it only for user space. */
static inline int ib_compat_resolve_mac(struct ib_device *device, struct rdma_ah_attr *vector)
{
	struct in6_addr *destination = (struct in6_addr *)vector->grh.dgid.raw;
	const struct ib_gid_attr *sgid;
	int err = 0;

	if (!(vector->ah_flags & IB_AH_GRH))
		return -EINVAL;
	sgid = rdma_get_gid_attr(device, vector->port_num, vector->grh.sgid_index);
	if (IS_ERR(sgid))
		return PTR_ERR(sgid);
	/* A link-local GID of RoCEv1 is made from the MAC address, and is no IP address. */
	if (sgid->gid_type == IB_GID_TYPE_ROCE && rdma_link_local_addr(destination))
		rdma_get_ll_mac(destination, vector->roce.dmac);
	else
		err = ib_compat_find_neighbour(sgid, &vector->grh.dgid, vector->roce.dmac);
	rdma_put_gid_attr(sgid);
	return err;
}

/* Sets the members that an old caller does not know, and may have left uninitialised. */
static inline int ib_compat_complete_vector(struct ib_device *device, struct rdma_ah_attr *vector)
{
	if (!rdma_is_port_valid(device, vector->port_num))
		return -EINVAL;
	vector->type = rdma_ah_find_type(device, vector->port_num);
	vector->grh.sgid_attr = NULL;	/* the core finds it by sgid_index */
	return vector->type == RDMA_AH_ATTR_TYPE_ROCE ? ib_compat_resolve_mac(device, vector) : 0;
}

static inline int ib_compat_modify_qp(struct ib_qp *qp, const struct ib_qp_attr *old, int mask)
{
	struct ib_qp_attr attr = *old;
	int err = 0;

	if (mask & IB_QP_AV)
		err = ib_compat_complete_vector(qp->device, &attr.ah_attr);
	if (!err && (mask & IB_QP_ALT_PATH))
		err = ib_compat_complete_vector(qp->device, &attr.alt_ah_attr);
	if (!err)
		err = ib_modify_qp(qp, &attr, mask);
	if (!err && (mask & IB_QP_STATE) && attr.qp_state == IB_QPS_RESET)
		ib_compat_void_work(ib_compat_progress_of(qp));
	return err;
}

#endif
