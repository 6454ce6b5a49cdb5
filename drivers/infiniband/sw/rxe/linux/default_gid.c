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

static void rxe_default_gid_repair(struct rxe_host_device *rxe)
{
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

static void rxe_default_gid_work(struct work_struct *work)
{
	rxe_default_gid_repair(container_of(work, struct rxe_host_device, default_gid_work));
}

/*
 * For each QP that a process makes. The driver is told neither when one fails at
 * RTR, nor when the interface loses GID 0's address.
 */
void rxe_default_gid_prepare(struct rxe_host_device *rxe)
{
	enum rxe_link_locals found = RXE_HAS_GID;
	const struct ib_gid_attr *gid, *next;

	rcu_read_lock();
	gid = rxe_gid_lowest(rxe, 0);
	if (gid && gid->index == 0)
		found = rxe_link_locals(gid);
	if (found == RXE_NO_LINK_LOCAL && !READ_ONCE(rxe->advised)) {
		next = rxe_gid_lowest(rxe, 1);
		if (next && !xchg(&rxe->advised, 1))
			ibdev_notice(&rxe->ib,
				     "GID 0 needs a link-local IPv6 address on %s; GID index %u works (%pI6c)\n",
				     rcu_dereference(gid->ndev)->name, next->index, &next->gid);
	}
	rcu_read_unlock();

	if (found == RXE_OTHER_LINK_LOCAL)
		rxe_default_gid_repair(rxe);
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
