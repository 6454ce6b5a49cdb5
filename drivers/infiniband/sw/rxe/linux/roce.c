// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A RoCE port: its state, which follows the interface, and the P_Keys that IPoIB adds. */
#include <linux/ethtool.h>
#include <linux/moduleparam.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_ipoib_accel_ops.h>
#include <rdma/ib_mad.h>

#include "rxe.h"

#define RXE_FEWEST_GIDS	16

static int rxe_set_max_gids(const char *text, const struct kernel_param *param)
{
	return param_set_uint_minmax(text, param, RXE_FEWEST_GIDS, RXE_MAX_GIDS);
}

/* ib_core makes three sysfs files for each, which is most of the cost of a device. */
static unsigned int max_gids = RXE_MAX_GIDS;
module_param_call(max_gids, rxe_set_max_gids, param_get_uint, &max_gids, 0444);
MODULE_PARM_DESC(max_gids, "The length of each device's GID table, from 16 to 1024 (default: 1024)");

static enum ib_mtu rxe_active_mtu(const struct rxe_host_device *rxe)
{
	return iboe_get_mtu(READ_ONCE(rxe->netdev->mtu)) ?: IB_MTU_256;
}

/*
 * The speed is kept, so that query_port() can do without RTNL. Asking for it takes
 * the interface's own lock, which a notifier may be called with. So it follows the
 * port's state by a moment.
 */
static void rxe_roce_read_speed(struct work_struct *work)
{
	struct rxe_host_device *rxe = container_of(work, struct rxe_host_device, speed_work);
	struct ethtool_link_ksettings link;

	rtnl_lock();
	if (rxe->active && netif_running(rxe->netdev) &&
	    !__ethtool_get_link_ksettings(rxe->netdev, &link) &&
	    link.base.speed != (u32)SPEED_UNKNOWN)
		WRITE_ONCE(rxe->megabits, link.base.speed);
	rtnl_unlock();
}

void rxe_roce_init(struct rxe_host_device *rxe)
{
	INIT_WORK(&rxe->speed_work, rxe_roce_read_speed);
}

/* Before the device is registered, so that its first query finds the port as it is. */
int rxe_roce_start(struct rxe_host_device *rxe)
{
	int err = rxe_net_enter(&rxe->tenant, rxe->netdev, RXE_AS_DEVICE) ?:
		  ib_device_set_netdev(&rxe->ib, rxe->netdev, RXE_PORT);

	if (err)
		return err;

	rtnl_lock();
	rxe_roce_refresh(rxe);
	rtnl_unlock();
	flush_work(&rxe->speed_work);
	return 0;
}

void rxe_roce_cleanup(struct rxe_host_device *rxe)
{
	cancel_work_sync(&rxe->speed_work);
}

void rxe_roce_refresh(struct rxe_host_device *rxe)
{
	bool active = rxe_port_has_carrier(rxe);

	ASSERT_RTNL();
	rxe_core_set_mtu(rxe->core, ib_mtu_enum_to_int(rxe_active_mtu(rxe)));
	if (active)
		schedule_work(&rxe->speed_work);

	if (active == rxe->active)
		return;
	WRITE_ONCE(rxe->active, active);
	if (!active)
		rxe_host_count(rxe, RXE_LINK_DOWNED, 1);
	rxe_port_event(&rxe->ib, active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
}

static void rxe_describe_speed(u32 megabits, struct ib_port_attr *attr)
{
	static const struct {
		u32 megabits;
		u16 speed;
		u8 width;
	} rates[] = {
		{ 2500, IB_SPEED_SDR, IB_WIDTH_1X },
		{ 5000, IB_SPEED_DDR, IB_WIDTH_1X },
		{ 10000, IB_SPEED_FDR10, IB_WIDTH_1X },
		{ 25000, IB_SPEED_EDR, IB_WIDTH_1X },
		{ 40000, IB_SPEED_FDR10, IB_WIDTH_4X },
		{ 50000, IB_SPEED_HDR, IB_WIDTH_1X },
		{ 100000, IB_SPEED_EDR, IB_WIDTH_4X },
		{ 200000, IB_SPEED_HDR, IB_WIDTH_4X },
		{ U32_MAX, IB_SPEED_NDR, IB_WIDTH_4X },
	};
	int i = 0;

	while (rates[i].megabits < megabits)
		i++;
	attr->active_speed = rates[i].speed;
	attr->active_width = rates[i].width;
}

static int rxe_query_port(struct ib_device *ib, u32 port, struct ib_port_attr *attr)
{
	struct rxe_host_device *rxe = to_rxe(ib);
	bool active = READ_ONCE(rxe->active);

	attr->state = active ? IB_PORT_ACTIVE : IB_PORT_DOWN;
	if (active)
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	else if (netif_running(rxe->netdev))
		attr->phys_state = IB_PORT_PHYS_STATE_POLLING;
	else
		attr->phys_state = IB_PORT_PHYS_STATE_DISABLED;
	attr->max_mtu = ib_mtu_int_to_enum(RXE_MAX_MTU);
	attr->active_mtu = rxe_active_mtu(rxe);
	attr->phys_mtu = READ_ONCE(rxe->netdev->mtu);
	attr->gid_tbl_len = max_gids;
	attr->pkey_tbl_len = RXE_MAX_PKEYS;
	attr->ip_gids = true;
	attr->port_cap_flags = IB_PORT_CM_SUP;
	attr->max_msg_sz = RXE_MAX_MESSAGE;
	attr->max_vl_num = 1;
	attr->bad_pkey_cntr = rxe_counter_total(rxe, RXE_DROP_BAD_PKEY);
	attr->qkey_viol_cntr = rxe_counter_total(rxe, RXE_DROP_BAD_QKEY);
	rxe_describe_speed(READ_ONCE(rxe->megabits), attr);
	return 0;
}

static int rxe_get_port_immutable(struct ib_device *ib, u32 port,
				  struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	immutable->gid_tbl_len = max_gids;
	immutable->pkey_tbl_len = RXE_MAX_PKEYS;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer rxe_get_link_layer(struct ib_device *ib, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

/* ib_core collects the GIDs of a VLAN only for the device beneath it. */
static struct net_device *rxe_get_netdev(struct ib_device *ib, u32 port)
{
	struct net_device *netdev = to_rxe(ib)->netdev;

	netdev = rdma_vlan_dev_real_dev(netdev) ?: netdev;
	dev_hold(netdev);
	return netdev;
}

static int rxe_get_pkey(struct ib_device *ib, u32 port, u16 pkey)
{
	bool changed = false;
	int err = rxe_core_pkey_get(to_rxe(ib)->core, pkey, &changed);

	if (changed)
		rxe_port_event(ib, IB_EVENT_PKEY_CHANGE);
	return err;
}

static void rxe_put_pkey(struct ib_device *ib, u32 port, u16 pkey)
{
	if (rxe_core_pkey_put(to_rxe(ib)->core, pkey))
		rxe_port_event(ib, IB_EVENT_PKEY_CHANGE);
}

const struct ib_pkey_table_ops rxe_pkey_table = {
	.tag = IB_PKEY_TABLE_TAG,
	.get = rxe_get_pkey,
	.put = rxe_put_pkey,
};

const struct ib_device_ops rxe_roce_ops = {
	.query_port = rxe_query_port,
	.get_port_immutable = rxe_get_port_immutable,
	.get_link_layer = rxe_get_link_layer,
	.get_netdev = rxe_get_netdev,
	COMPAT_OWN_PORT_EVENTS
};
