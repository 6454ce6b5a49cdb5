// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The ib_device: its life, its limits, and its contexts and protection domains. */
#include <linux/etherdevice.h>
#include <linux/if_vlan.h>
#include <net/addrconf.h>
#include <rdma/ib_addr.h>

#include "rxe.h"

#define RXE_ABI_VERSION	2
#define RXE_NO_VENDOR	0xffffff
#define RXE_INFINIBAND_GUID	0x10	/* in its fourth byte, above the VLAN's twelve bits */
#define RXE_FLUSH_PERSISTENT \
	(IS_ENABLED(CONFIG_ARCH_HAS_PMEM_API) ? IB_DEVICE_FLUSH_PERSISTENT : 0)

#define RXE_PAGING_UD	(IB_ODP_SUPPORT_SEND | IB_ODP_SUPPORT_RECV | IB_ODP_SUPPORT_SRQ_RECV)
#define RXE_PAGING_UC	(RXE_PAGING_UD | IB_ODP_SUPPORT_WRITE)
#define RXE_PAGING_RC	(RXE_PAGING_UC | IB_ODP_SUPPORT_READ | IB_ODP_SUPPORT_ATOMIC | \
			 COMPAT_ODP_SUPPORT_FLUSH_AND_ATOMIC_WRITE)

struct rxe_ucontext {
	struct ib_ucontext ib;
};

static const struct ib_device_attr rxe_limits = {
	.vendor_id = RXE_NO_VENDOR,
	.device_cap_flags = IB_DEVICE_BAD_PKEY_CNTR | IB_DEVICE_BAD_QKEY_CNTR |
			    IB_DEVICE_UD_AV_PORT_ENFORCE | IB_DEVICE_CURR_QP_STATE_MOD |
			    IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
			    IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_SRQ_RESIZE |
			    IB_DEVICE_MEM_MGT_EXTENSIONS | IB_DEVICE_MEM_WINDOW |
			    IB_DEVICE_MEM_WINDOW_TYPE_2B
			    COMPAT_WITH_ATOMIC_WRITE(| IB_DEVICE_ATOMIC_WRITE)
			    COMPAT_WITH_FLUSH(| IB_DEVICE_FLUSH_GLOBAL | RXE_FLUSH_PERSISTENT),
	.kernel_cap_flags = IBK_ALLOW_USER_UNREG,
	.atomic_cap = IB_ATOMIC_HCA,
	.max_mr_size = U64_MAX,
	.page_size_cap = GENMASK_ULL(31, 12),
	.max_pd = RXE_MAX_PD,
	.max_qp = RXE_MAX_QP,
	.max_qp_wr = RXE_MAX_WR,
	.max_send_sge = RXE_MAX_SGE,
	.max_recv_sge = RXE_MAX_SGE,
	.max_sge_rd = RXE_MAX_SGE,
	.max_cq = RXE_MAX_CQ,
	.max_cqe = RXE_MAX_CQE,
	.max_mr = RXE_MAX_MR,
	.max_mw = RXE_MAX_MW,
	.max_ah = RXE_MAX_AH,
	.max_srq = RXE_MAX_SRQ,
	.max_srq_wr = RXE_MAX_WR,
	.max_srq_sge = RXE_MAX_SGE,
	.max_qp_rd_atom = RXE_MAX_RD_ATOMIC,
	.max_qp_init_rd_atom = RXE_MAX_RD_ATOMIC,
	.max_res_rd_atom = RXE_MAX_QP * RXE_MAX_RD_ATOMIC,
	.max_mcast_grp = RXE_MAX_GROUPS,
	.max_mcast_qp_attach = RXE_MAX_GROUP_MEMBERS,
	.max_total_mcast_qp_attach = RXE_MAX_GROUPS * RXE_MAX_GROUP_MEMBERS,
	.max_fast_reg_page_list_len = RXE_MAX_FAST_REG_PAGES,
	.max_pkeys = RXE_MAX_PKEYS,
	.local_ca_ack_delay = 15,
};

static const struct ib_odp_caps rxe_paging = {
	.general_caps = IB_ODP_SUPPORT | IB_ODP_SUPPORT_IMPLICIT,
	.per_transport_caps = {
		.rc_odp_caps = RXE_PAGING_RC,
		.uc_odp_caps = RXE_PAGING_UC,
		.ud_odp_caps = RXE_PAGING_UD,
	},
};

static int rxe_query_device(struct ib_device *ib, struct ib_device_attr *attr,
			    struct ib_udata *udata)
{
	*attr = rxe_limits;
	attr->sys_image_guid = ib->node_guid;
	if (RXE_HAS_PAGING) {
		attr->kernel_cap_flags |= IBK_ON_DEMAND_PAGING;
		attr->odp_caps = rxe_paging;
	}
	return 0;
}

static int rxe_modify_device(struct ib_device *ib, int mask, struct ib_device_modify *change)
{
	struct rxe_host_device *rxe = to_rxe(ib);

	if (mask != IB_DEVICE_MODIFY_NODE_DESC)
		return -EOPNOTSUPP;
	memcpy(ib->node_desc, change->node_desc, sizeof(ib->node_desc));
	if (rxe_is_infiniband(rxe) && rxe_core_port_set_description(rxe->subnet.port, ib->node_desc))
		rxe_subnet_kick(rxe);
	return 0;
}

static int rxe_alloc_ucontext(struct ib_ucontext *context, struct ib_udata *udata)
{
	return rxe_verb_fault(context->device, RXE_VERB_OPEN_DEVICE, true);
}

/*
 * A context holds nothing, and its mappings hold only pages. Having this as
 * disassociate_ucontext() lets a device go while processes have it open.
 */
static void rxe_forget_ucontext(struct ib_ucontext *context)
{
}

static int rxe_alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return rxe_verb_fault(pd->device, RXE_VERB_ALLOC_PD, udata) ?:
	       rxe_core_pd_create(to_rxe(pd->device)->core, &to_pd(pd)->core);
}

static int rxe_dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	rxe_core_pd_destroy(to_pd(pd)->core);
	return 0;
}

static void rxe_dealloc_driver(struct ib_device *ib)
{
	struct rxe_host_device *rxe = to_rxe(ib);

	rxe_default_gid_cleanup(rxe);
	rxe_mcast_cleanup(rxe);
	rxe_faults_cleanup(rxe);
	rxe_roce_cleanup(rxe);
	rxe_net_leave(&rxe->tenant);
	/* Its GIDs are gone, but a packet may have found it through one. */
	synchronize_net();
	if (rxe_is_infiniband(rxe))
		rxe_subnet_cleanup(rxe);
	rxe_sysfs_cleanup(rxe);
	if (rxe->core)
		rxe_core_device_destroy(rxe->core);
	free_percpu(rxe->counts);
	dev_put(rxe->netdev);
}

static const struct ib_device_ops rxe_device_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_RXE,
	.uverbs_abi_ver = RXE_ABI_VERSION,

	.query_device = rxe_query_device,
	.modify_device = rxe_modify_device,
	.dealloc_driver = rxe_dealloc_driver,
	.alloc_ucontext = rxe_alloc_ucontext,
	.dealloc_ucontext = rxe_forget_ucontext,
	.disassociate_ucontext = rxe_forget_ucontext,
	.alloc_pd = rxe_alloc_pd,
	.dealloc_pd = rxe_dealloc_pd,

	INIT_RDMA_OBJ_SIZE(ib_ucontext, rxe_ucontext, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, rxe_pd, ib),
};

static const struct ib_device_ops *const rxe_all_ops[] = {
	&rxe_device_ops, &rxe_address_ops, &rxe_counter_ops, &rxe_cq_ops, &rxe_mcast_ops,
	&rxe_memory_ops, &rxe_port_ops, &rxe_post_ops, &rxe_qp_ops, &rxe_ring_ops, &rxe_srq_ops,
	&rxe_sysfs_ops,
};

/*
 * ib_cm tells peers apart by GUID. A VLAN has its parent's MAC address, and an
 * interface can have a device of each link layer.
 */
static __be64 rxe_guid(const struct net_device *netdev, enum rdma_link_layer layer)
{
	u16 vlan = is_vlan_dev(netdev) ? vlan_dev_vlan_id(netdev) : 0;
	__be64 guid;
	u8 *bytes = (u8 *)&guid;

	if (netdev->addr_len != ETH_ALEN || is_zero_ether_addr(netdev->dev_addr))
		return cpu_to_be64(get_random_u64());

	addrconf_addr_eui48(bytes, netdev->dev_addr);
	if (is_vlan_dev(netdev) || layer == IB_LINK_LAYER_INFINIBAND) {
		bytes[3] = vlan >> 8 | (layer == IB_LINK_LAYER_INFINIBAND ? RXE_INFINIBAND_GUID : 0);
		bytes[4] = vlan;
	}
	return guid;
}

static int rxe_start_port(struct rxe_host_device *rxe, const char *name, enum rdma_link_layer layer)
{
	if (layer == IB_LINK_LAYER_INFINIBAND) {
		ib_set_device_ops(&rxe->ib, &rxe_subnet_ops);
		return rxe_subnet_start(rxe, name);
	}
	ib_set_device_ops(&rxe->ib, &rxe_gid_ops);
	ib_set_device_ops(&rxe->ib, &rxe_roce_ops);
	return rxe_roce_start(rxe);
}

int rxe_device_add(const char *name, struct net_device *netdev, enum rdma_link_layer layer)
{
	struct rxe_host_device *rxe = ib_alloc_device(rxe_host_device, ib);
	int err, i;

	if (!rxe)
		return -ENOMEM;

	dev_hold(netdev);
	rxe->netdev = netdev;
	rxe->tenant.rxe = rxe;
	rxe->leaving = true;
	INIT_LIST_HEAD(&rxe->gids);
	mutex_init(&rxe->resize_lock);
	rxe_default_gid_init(rxe);
	rxe_faults_init(rxe);
	rxe_mcast_init(rxe);
	rxe_roce_init(rxe);

	strscpy(rxe->ib.node_desc, "rxe", sizeof(rxe->ib.node_desc));
	rxe->ib.node_type = RDMA_NODE_IB_CA;
	rxe->ib.node_guid = rxe_guid(netdev, layer);
	rxe->ib.phys_port_cnt = 1;
	rxe->ib.num_comp_vectors = num_possible_cpus();
	/* POST_SEND is the provider's doorbell. */
	rxe->ib.uverbs_cmd_mask |= BIT_ULL(IB_USER_VERBS_CMD_POST_SEND) |
				   BIT_ULL(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ);
	for (i = 0; i < ARRAY_SIZE(rxe_all_ops); i++)
		ib_set_device_ops(&rxe->ib, rxe_all_ops[i]);

	rxe->counts = alloc_percpu(struct rxe_counts);
	err = rxe->counts ? rxe_core_device_create(rxe, &rxe->core) : -ENOMEM;
	if (!err)
		err = rxe_start_port(rxe, name, layer) ?: ib_register_device(&rxe->ib, name, NULL);
	if (err)
		ib_dealloc_device(&rxe->ib);
	return err;
}
