// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * While a group has a QP, a RoCE device's interface is in the IP group of the same
 * address. Joining needs RTNL, which the caller may or may not hold: it is done
 * at once if the lock is free, and otherwise by a work item.
 */
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "rxe.h"

struct rxe_group {
	struct list_head list;
	struct in6_addr address;
	bool wanted;
	bool joined;
};

static bool rxe_join(struct net_device *netdev, const struct in6_addr *address)
{
	struct in_device *ipv4 = __in_dev_get_rtnl(netdev);

	if (ipv6_addr_v4mapped(address)) {
		if (ipv4)
			ip_mc_inc_group(ipv4, address->s6_addr32[3]);
		return ipv4;
	}
	return !ipv6_dev_mc_inc(netdev, address);
}

static void rxe_leave(struct net_device *netdev, const struct in6_addr *address)
{
	struct in_device *ipv4 = __in_dev_get_rtnl(netdev);

	if (!ipv6_addr_v4mapped(address))
		ipv6_dev_mc_dec(netdev, address);
	else if (ipv4)
		ip_mc_dec_group(ipv4, address->s6_addr32[3]);
}

/* With too small an MTU an interface loses its IP state and its groups, until that changes. */
static bool rxe_can_join(struct net_device *netdev, const struct in6_addr *address)
{
	if (ipv6_addr_v4mapped(address))
		return __in_dev_get_rtnl(netdev);
	return __in6_dev_get(netdev);
}

void rxe_mcast_sync(struct rxe_host_device *rxe)
{
	struct rxe_group *group, *next;

	ASSERT_RTNL();
	mutex_lock(&rxe->groups_lock);
	list_for_each_entry_safe(group, next, &rxe->groups, list) {
		if (!rxe_can_join(rxe->netdev, &group->address))
			group->joined = false;
		if (group->wanted) {
			group->joined = group->joined || rxe_join(rxe->netdev, &group->address);
			continue;
		}
		if (group->joined)
			rxe_leave(rxe->netdev, &group->address);
		list_del(&group->list);
		kfree(group);
	}
	mutex_unlock(&rxe->groups_lock);
}

static void rxe_mcast_work(struct work_struct *work)
{
	rtnl_lock();
	rxe_mcast_sync(container_of(work, struct rxe_host_device, groups_work));
	rtnl_unlock();
}

/* Call after a change to a group's members. Only a group's first call can fail. */
static int rxe_mcast_changed(struct rxe_host_device *rxe, const union ib_gid *gid)
{
	struct rxe_group *group;

	/* The switch sends a port the groups that it has joined through the SA. */
	if (rxe_is_infiniband(rxe))
		return 0;

	mutex_lock(&rxe->groups_lock);
	list_for_each_entry(group, &rxe->groups, list)
		if (!memcmp(&group->address, gid, sizeof(*gid)))
			goto found;

	group = kzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	if (!group) {
		mutex_unlock(&rxe->groups_lock);
		return -ENOMEM;
	}
	memcpy(&group->address, gid, sizeof(*gid));
	list_add(&group->list, &rxe->groups);
found:
	group->wanted = rxe_core_group_has_members(rxe->core, gid->raw);
	mutex_unlock(&rxe->groups_lock);

	if (rtnl_trylock()) {
		rxe_mcast_sync(rxe);
		rtnl_unlock();
	} else {
		schedule_work(&rxe->groups_work);
	}
	return 0;
}

static int rxe_detach_mcast(struct ib_qp *ib, union ib_gid *gid, u16 lid)
{
	int err = rxe_core_qp_detach(to_qp(ib)->core, gid->raw);

	if (!err)
		rxe_mcast_changed(to_rxe(ib->device), gid);
	return err;
}

static int rxe_attach_mcast(struct ib_qp *ib, union ib_gid *gid, u16 lid)
{
	int err = rxe_verb_fault(ib->device, RXE_VERB_ATTACH_MCAST, ib->uobject) ?:
		  rxe_core_qp_attach(to_qp(ib)->core, gid->raw);

	if (err)
		return err;
	err = rxe_mcast_changed(to_rxe(ib->device), gid);
	if (err)
		rxe_detach_mcast(ib, gid, lid);
	return err;
}

const struct ib_device_ops rxe_mcast_ops = {
	.attach_mcast = rxe_attach_mcast,
	.detach_mcast = rxe_detach_mcast,
};

void rxe_mcast_init(struct rxe_host_device *rxe)
{
	mutex_init(&rxe->groups_lock);
	INIT_LIST_HEAD(&rxe->groups);
	INIT_WORK(&rxe->groups_work, rxe_mcast_work);
}

/* Every QP has detached by now, so this ends the last memberships. */
void rxe_mcast_cleanup(struct rxe_host_device *rxe)
{
	flush_work(&rxe->groups_work);
}
