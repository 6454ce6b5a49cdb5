// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Address vectors and address handles. Nothing here sleeps unless told that it may. */
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "rxe.h"

/* The destination MAC is not used: the IP stack finds the next hop for each batch. */
int rxe_translate_address(struct ib_device *ib, const struct rdma_ah_attr *attr,
			  struct rxe_address *address)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	struct net_device *netdev;

	*address = (struct rxe_address) {
		.global = (rdma_ah_get_ah_flags(attr) & IB_AH_GRH) && grh->sgid_attr,
		.dlid = rdma_ah_get_dlid(attr),
		.sl = rdma_ah_get_sl(attr),
		.path_bits = rdma_ah_get_path_bits(attr),
	};
	if (address->global) {
		memcpy(address->source, grh->sgid_attr->gid.raw, sizeof(address->source));
		memcpy(address->destination, grh->dgid.raw, sizeof(address->destination));
		address->flow_label = grh->flow_label;
		address->hop_limit = grh->hop_limit;
		address->traffic_class = grh->traffic_class;
	}
	if (rxe_is_infiniband(to_rxe(ib)))
		return 0;
	if (!address->global)
		return -EINVAL;

	rcu_read_lock();
	netdev = rcu_dereference(grh->sgid_attr->ndev);
	if (netdev) {
		address->link = rxe_link(netdev);
		address->vlan = rxe_gid_vlan(grh->sgid_attr);
		rxe_gid_find_local(to_rxe(ib), netdev, &grh->dgid, address);
	}
	rcu_read_unlock();
	return netdev ? 0 : -ENODEV;
}

/* For a later query, which returns no reference to a GID. */
void rxe_remember_address(struct rdma_ah_attr *copy, const struct rdma_ah_attr *attr)
{
	*copy = *attr;
	copy->grh.sgid_attr = NULL;
}

static int rxe_create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	struct rxe_create_ah_resp response = {};
	struct rxe_ah *ah = to_ah(ib);
	struct rxe_address address;
	int err;

	err = rxe_verb_fault(ib->device, RXE_VERB_CREATE_AH, udata) ?:
	      rxe_translate_address(ib->device, init->ah_attr, &address);
	if (err)
		return err;
	err = rxe_core_ah_create(to_pd(ib->pd)->core, &address,
				 init->flags & RDMA_CREATE_AH_SLEEPABLE, &ah->core, &ah->number);
	if (err)
		return err;

	rxe_remember_address(&ah->attr, init->ah_attr);
	response.ah_num = ah->number;
	err = rxe_respond(udata, &response, sizeof(response));
	if (err)
		rxe_core_ah_destroy(ah->core);
	return err;
}

static int rxe_query_ah(struct ib_ah *ib, struct rdma_ah_attr *attr)
{
	*attr = to_ah(ib)->attr;
	return 0;
}

static int rxe_destroy_ah(struct ib_ah *ib, u32 flags)
{
	rxe_core_ah_destroy(to_ah(ib)->core);
	return 0;
}

const struct ib_device_ops rxe_address_ops = {
	.create_ah = rxe_create_ah,
	.create_user_ah = rxe_create_ah,
	.query_ah = rxe_query_ah,
	.destroy_ah = rxe_destroy_ah,

	INIT_RDMA_OBJ_SIZE(ib_ah, rxe_ah, ib),
};
