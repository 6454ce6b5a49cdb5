// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * GID 0, which most examples use. ib_core derives it from the MAC address, and
 * resolves it as a link-local IPv6 address before a driver hears of the QP. So
 * it works only if the interface has that address.
 *
 * An interface with another link-local address gets this one too, as deprecated,
 * so that nothing else takes it for a source. One with none is left alone, since
 * a first one would open the host's IPv6 services to the link. The log then
 * names a GID that works.
 */
#include <net/addrconf.h>
#include <rdma/ib_cache.h>

#include "rxe.h"

enum rxe_link_locals {
	RXE_NO_LINK_LOCAL,
	RXE_OTHER_LINK_LOCAL,
	RXE_HAS_GID,
};

/* Call under RCU. */
static enum rxe_link_locals rxe_link_locals(const struct ib_gid_attr *gid)
{
	struct net_device *netdev = rcu_dereference(gid->ndev);
	struct inet6_dev *ipv6 = netdev ? __in6_dev_get(netdev) : NULL;
	enum rxe_link_locals found = RXE_NO_LINK_LOCAL;
	const struct inet6_ifaddr *address;

	if (!ipv6)
		return found;
	read_lock_bh(&ipv6->lock);
	list_for_each_entry(address, &ipv6->addr_list, if_list) {
		if (!memcmp(&address->addr, &gid->gid, sizeof(gid->gid)))
			found = RXE_HAS_GID;
		else if (address->scope == IFA_LINK)
			found = max(found, RXE_OTHER_LINK_LOCAL);
	}
	read_unlock_bh(&ipv6->lock);
	return found;
}

static void rxe_default_gid_work(struct work_struct *work)
{
	struct rxe_host_device *rxe = container_of(work, struct rxe_host_device, default_gid_work);
	const struct ib_gid_attr *gid;
	struct inet6_dev *ipv6 = NULL;
	struct in6_addr address;

	rtnl_lock();
	rcu_read_lock();
	gid = rxe_gid_lowest(rxe, 0);
	if (gid && gid->index == 0 && rxe_link_locals(gid) == RXE_OTHER_LINK_LOCAL) {
		ipv6 = __in6_dev_get(rcu_dereference(gid->ndev));
		memcpy(&address, &gid->gid, sizeof(address));
	}
	rcu_read_unlock();
	if (ipv6)
		addrconf_add_linklocal(ipv6, &address, IFA_F_DEPRECATED | IFA_F_NODAD);
	rtnl_unlock();
}

/* The driver is not told when a QP fails at RTR, so this is for each QP that a process makes. */
void rxe_default_gid_advise(struct rxe_host_device *rxe)
{
	const struct ib_gid_attr *gid, *next;

	if (READ_ONCE(rxe->advised))
		return;
	rcu_read_lock();
	gid = rxe_gid_lowest(rxe, 0);
	if (gid && gid->index == 0 && rxe_link_locals(gid) == RXE_NO_LINK_LOCAL) {
		next = rxe_gid_lowest(rxe, 1);
		if (next && !xchg(&rxe->advised, 1))
			ibdev_notice(&rxe->ib,
				     "GID 0 needs a link-local IPv6 address on %s; GID index %u works (%pI6c)\n",
				     rcu_dereference(gid->ndev)->name, next->index, &next->gid);
	}
	rcu_read_unlock();
}

void rxe_default_gid_init(struct rxe_host_device *rxe)
{
	INIT_WORK(&rxe->default_gid_work, rxe_default_gid_work);
}

/* For each new GID: it may be GID 0, or the interface's first link-local address. */
void rxe_default_gid_check(struct rxe_host_device *rxe)
{
	schedule_work(&rxe->default_gid_work);
}

void rxe_default_gid_cleanup(struct rxe_host_device *rxe)
{
	cancel_work_sync(&rxe->default_gid_work);
}
