// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * An InfiniBand port. ../subnet/ has its agents and its link to the switch, and runs
 * from a timer, so that no busy process can make the link go down.
 *
 * ib_core is not told of the interface: it would take the port for active as soon
 * as that has a carrier.
 */
#include <linux/kmod.h>
#include <linux/utsname.h>
#include <net/addrconf.h>
#include <rdma/ib_mad.h>

#include "rxe.h"

static_assert(RXE_DESCRIPTION_BYTES == IB_DEVICE_NODE_DESC_MAX);

static LIST_HEAD(rxe_subnet_devices);

static void rxe_subnet_announce(struct rxe_host_device *rxe, const struct rxe_port_news *news)
{
	static const enum ib_event_type events[RXE_PORT_EVENTS] = {
		[RXE_PORT_ERR] = IB_EVENT_PORT_ERR,
		[RXE_PORT_LID_CHANGE] = IB_EVENT_LID_CHANGE,
		[RXE_PORT_SM_CHANGE] = IB_EVENT_SM_CHANGE,
		[RXE_PORT_GID_CHANGE] = IB_EVENT_GID_CHANGE,
		[RXE_PORT_PKEY_CHANGE] = IB_EVENT_PKEY_CHANGE,
		[RXE_PORT_REREGISTER] = IB_EVENT_CLIENT_REREGISTER,
		[RXE_PORT_ACTIVE] = IB_EVENT_PORT_ACTIVE,
	};
	static const char * const troubles[] = {
		[RXE_TROUBLE_NO_ADDRESS] = "it has no IPv6 address in fe80::/64",
		[RXE_TROUBLE_NO_SWITCH] = "no rxepp-switch answers",
		[RXE_TROUBLE_DISABLED] = "the switch's port is disabled",
		[RXE_TROUBLE_FULL] = "the switch has no free port",
		[RXE_TROUBLE_DUPLICATE_GUID] = "another host has this GUID, and so this MAC address",
		[RXE_TROUBLE_SMALL_MTU] = "its MTU is less than the switch's",
		[RXE_TROUBLE_VERSION] = "the switch speaks another version of the protocol",
	};
	int event;

	for (event = 0; event < RXE_PORT_EVENTS; event++)
		if (news->events & BIT(event))
			rxe_port_event(&rxe->ib, events[event]);
	if (news->trouble)
		ibdev_notice_ratelimited(&rxe->ib, "no link on %s: %s\n", rxe->netdev->name,
					 troubles[news->trouble]);
}

/* Returns in how many jiffies to run it again. */
static unsigned long rxe_subnet_run(struct rxe_host_device *rxe)
{
	struct net_device *netdev = READ_ONCE(rxe->netdev);
	struct rxe_port_facts facts = {
		.is_enabled = netif_running(netdev),
		.has_carrier = rxe_port_has_carrier(rxe) && READ_ONCE(rxe->subnet.has_qp0),
	};
	struct rxe_port_news news;
	struct in6_addr address;
	struct inet6_dev *ipv6;
	struct rxe_counts counts;

	rcu_read_lock();
	ipv6 = facts.is_enabled ? __in6_dev_get(netdev) : NULL;
	if (ipv6 && !ipv6_dev_get_saddr(dev_net(netdev), netdev, &in6addr_linklocal_allnodes, 0,
					&address)) {
		facts.link = rxe_link(netdev);
		facts.mtu = READ_ONCE(ipv6->cnf.mtu6);
		memcpy(facts.address, &address, sizeof(address));
	}
	rcu_read_unlock();

	rxe_sum_counters(rxe, counts.of);
	rxe_core_port_tick(rxe->subnet.port, &facts, &counts, &news);
	rxe_subnet_announce(rxe, &news);
	return msecs_to_jiffies(news.again_ms);
}

static void rxe_subnet_tick(struct timer_list *timer)
{
	unsigned long wait = rxe_subnet_run(container_of(timer, struct rxe_host_device, subnet.tick));

	timer_reduce(timer, jiffies + wait);
}

/* From any context. */
void rxe_subnet_kick(struct rxe_host_device *rxe)
{
	timer_reduce(&rxe->subnet.tick, jiffies);
}

/* Under RCU. Of two devices on the interface, the older is being removed. */
void rxe_subnet_deliver(struct sk_buff *skb, int ifindex, struct rxe_batch *batch)
{
	const struct rxe_tenant *tenant;
	struct rxe_host_device *rxe = NULL;

	list_for_each_entry_rcu(tenant, rxe_net_subnet_ports(dev_net(skb->dev)), list)
		if (READ_ONCE(tenant->rxe->netdev)->ifindex == ifindex)
			rxe = tenant->rxe;
	if (!rxe)
		dev_core_stats_rx_dropped_inc(skb->dev);
	else if (rxe_core_port_receive(rxe->subnet.port, batch, skb->truesize))
		rxe_subnet_kick(rxe);
}

/*
 * Under RTNL, when the interface goes. It must not have to wait for its device,
 * whose consumers may spend many seconds on an SA that they can no longer reach.
 */
void rxe_subnet_unplug(struct net_device *netdev)
{
	struct rxe_host_device *rxe;

	list_for_each_entry(rxe, &rxe_subnet_devices, subnet.list) {
		if (rxe->netdev != netdev)
			continue;
		dev_hold(blackhole_netdev);
		WRITE_ONCE(rxe->netdev, blackhole_netdev);
		dev_put(netdev);
	}
}

/* Under RTNL. As ib_device_get_by_netdev(). */
struct ib_device *rxe_subnet_get_by_netdev(const struct net_device *netdev)
{
	struct rxe_host_device *rxe;

	list_for_each_entry(rxe, &rxe_subnet_devices, subnet.list)
		if (rxe->netdev == netdev && ib_device_try_get(&rxe->ib))
			return &rxe->ib;
	return NULL;
}

/* Before the device is registered. rxe_subnet_cleanup() follows even if this fails. */
int rxe_subnet_start(struct rxe_host_device *rxe, const char *name)
{
	struct rxe_subnet *subnet = &rxe->subnet;
	int err;

	err = rxe_core_port_create(rxe->core, be64_to_cpu(rxe->ib.node_guid), &subnet->port);
	if (err)
		return err;
	timer_setup(&subnet->tick, rxe_subnet_tick, 0);
	rtnl_lock();
	list_add_tail(&subnet->list, &rxe_subnet_devices);
	rtnl_unlock();

	scnprintf(rxe->ib.node_desc, sizeof(rxe->ib.node_desc), "%s %s", utsname()->nodename, name);
	rxe_core_port_set_description(subnet->port, rxe->ib.node_desc);

	/* opensm and the diagnostics need it, and udev loads it only for adapters that it knows. */
	request_module_nowait("ib_umad");
	return rxe_sysfs_add_parent(rxe) ?:
	       rxe_net_enter(&rxe->tenant, rxe->netdev, RXE_AS_SUBNET_PORT);
}

/* Once no packet can reach the device. */
void rxe_subnet_cleanup(struct rxe_host_device *rxe)
{
	rtnl_lock();
	list_del(&rxe->subnet.list);
	rtnl_unlock();
	timer_delete_sync(&rxe->subnet.tick);
	/* It says goodbye. */
	rxe->subnet.has_qp0 = false;
	rxe_subnet_run(rxe);
	rxe_core_port_destroy(rxe->subnet.port);
}

static void rxe_subnet_status(struct ib_device *ib, struct rxe_port_status *status)
{
	struct rxe_counts counts;

	rxe_sum_counters(to_rxe(ib), counts.of);
	rxe_core_port_query(to_rxe(ib)->subnet.port, &counts, status);
}

static int rxe_subnet_query_port(struct ib_device *ib, u32 port, struct ib_port_attr *attr)
{
	struct rxe_port_status status;

	rxe_subnet_status(ib, &status);
	attr->state = status.state;
	attr->phys_state = status.physical_state;
	attr->max_mtu = ib_mtu_int_to_enum(RXE_MAX_MTU);
	attr->active_mtu = status.mtu;
	attr->phys_mtu = RXE_MAX_MTU;
	attr->gid_tbl_len = RXE_MAX_GUIDS;
	attr->pkey_tbl_len = RXE_MAX_PKEYS;
	attr->port_cap_flags = status.capabilities;
	attr->max_msg_sz = RXE_MAX_MESSAGE;
	attr->max_vl_num = 1;
	attr->bad_pkey_cntr = status.pkey_violations;
	attr->qkey_viol_cntr = status.qkey_violations;
	attr->lid = status.lid;
	attr->lmc = status.lmc;
	attr->sm_lid = status.sm_lid;
	attr->sm_sl = status.sm_sl;
	attr->subnet_timeout = status.subnet_timeout;
	attr->active_width = IB_WIDTH_4X;
	attr->active_speed = IB_SPEED_EDR;
	return 0;
}

static int rxe_subnet_query_gid(struct ib_device *ib, u32 port, int index, union ib_gid *gid)
{
	struct rxe_port_status status;

	if (index < 0 || index >= RXE_MAX_GUIDS)
		return -EINVAL;
	rxe_subnet_status(ib, &status);
	gid->global.interface_id = cpu_to_be64(status.guids[index]);
	gid->global.subnet_prefix = status.guids[index] ? cpu_to_be64(status.prefix) : 0;
	return 0;
}

static int rxe_subnet_modify_port(struct ib_device *ib, u32 port, int mask,
				  struct ib_port_modify *change)
{
	if (mask)
		return -EOPNOTSUPP;
	if (rxe_core_port_change_capabilities(to_rxe(ib)->subnet.port, change->set_port_cap_mask,
					      change->clr_port_cap_mask))
		rxe_subnet_kick(to_rxe(ib));
	return 0;
}

static int rxe_subnet_get_immutable(struct ib_device *ib, u32 port,
				    struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	immutable->gid_tbl_len = RXE_MAX_GUIDS;
	immutable->pkey_tbl_len = RXE_MAX_PKEYS;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

const struct ib_device_ops rxe_subnet_ops = {
	.query_port = rxe_subnet_query_port,
	.query_gid = rxe_subnet_query_gid,
	.modify_port = rxe_subnet_modify_port,
	.get_port_immutable = rxe_subnet_get_immutable,
};
