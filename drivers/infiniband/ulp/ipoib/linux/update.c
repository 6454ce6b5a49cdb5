// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Following the lower device. Whatever changes, all the facts are gathered
 * anew and put to the core, whose answer is the address, MTU and carrier.
 */
#include <net/addrconf.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "ipoib.h"

#define IPOIB_MAX_SOURCES	8
/* Enough to see that there are too many. */
#define IPOIB_MAX_WANTED	(2 * IPOIB_MAX_GROUPS)

/* Scratch space, under RTNL. */
static struct ipoib_source ipoib_sources[IPOIB_MAX_SOURCES];
static struct ipoib_address ipoib_wanted[IPOIB_MAX_WANTED];

static int ipoib_all_stale;

/* The caller puts each entry. However many addresses there are, @preferred finds room. */
static u32 ipoib_gather_sources(struct ipoib_rdma_netdev *rn, const struct ipoib_gid *preferred,
				struct ipoib_source *sources)
{
	struct inet6_dev *idev = __in6_dev_get(rn->lower);
	const struct ib_gid_attr *entry;
	struct inet6_ifaddr *ifa;
	u32 count = 0;

	if (!idev)
		return 0;

	rcu_read_lock();
	list_for_each_entry_rcu(ifa, &idev->addr_list, if_list) {
		u32 flags = READ_ONCE(ifa->flags);
		union ib_gid gid;

		if (!(ipv6_addr_type(&ifa->addr) & IPV6_ADDR_LINKLOCAL) ||
		    flags & IFA_F_DADFAILED)
			continue;

		memcpy(&gid, &ifa->addr, sizeof(gid));
		if (count == IPOIB_MAX_SOURCES - 1 && memcmp(&gid, preferred, sizeof(gid)))
			continue;
		entry = flags & IFA_F_TENTATIVE ? NULL :
			rdma_find_gid_by_port(rn->rn.hca, &gid, IB_GID_TYPE_ROCE_UDP_ENCAP,
					      rn->rn.port_num, rn->lower);
		memcpy(&sources[count].gid, &gid, sizeof(gid));
		sources[count].entry = IS_ERR(entry) ? NULL : entry;
		if (++count == IPOIB_MAX_SOURCES)
			break;
	}
	rcu_read_unlock();
	return count;
}

static u32 ipoib_gather_groups(struct net_device *dev, struct ipoib_address *groups)
{
	struct netdev_hw_addr *ha;
	u32 count = 1;

	/* The user may have set another than that of the partition. */
	memcpy(groups, dev->broadcast, sizeof(*groups));

	netif_addr_lock_bh(dev);
	netdev_for_each_mc_addr(ha, dev) {
		memcpy(&groups[count], ha->addr, sizeof(*groups));
		if (++count == IPOIB_MAX_WANTED)
			break;
	}
	netif_addr_unlock_bh(dev);
	return count;
}

/* A port can be down on an interface that is up. The cache is ahead of the port's events. */
static bool ipoib_port_is_active(const struct ipoib_rdma_netdev *rn)
{
	enum ib_port_state state;

	return !ib_get_cached_port_state(rn->rn.hca, rn->rn.port_num, &state) &&
	       state == IB_PORT_ACTIVE;
}

static void ipoib_put_facts(struct ipoib_priv *priv, const struct net_device *gid_of,
			    struct ipoib_outcome *outcome)
{
	struct ipoib_rdma_netdev *rn = priv->rn;
	struct net_device *lower = rn->lower;
	enum ib_mtu port_mtu = iboe_get_mtu(lower->mtu) ?: IB_MTU_256;
	struct ipoib_facts facts = {
		.up = priv->up,
		.lower_up = netif_running(lower) && netif_oper_up(lower) && ipoib_port_is_active(rn),
		.pkey_index = -1,
		.lower_mtu = lower->mtu,
		.port_mtu = ib_mtu_enum_to_int(min(port_mtu, priv->hca->max_mtu)),
		.preferred = ipoib_dev_address(gid_of)->gid,
		.insist = priv->gid_awaited,
		.sources = ipoib_sources,
		.groups = ipoib_wanted,
		.group_count = priv->up ? ipoib_gather_groups(priv->dev, ipoib_wanted) : 0,
	};
	u16 index;
	u32 i;

	ASSERT_RTNL();

	facts.source_count = ipoib_gather_sources(rn, &facts.preferred, ipoib_sources);

	/* Not from the cache, which may still show another key in this place. */
	if (!ib_find_pkey(rn->rn.hca, rn->rn.port_num, rn->pkey, &index))
		facts.pkey_index = index;

	mutex_lock(&priv->mutex);
	ipoib_link_update(priv->link, &facts, outcome);
	mutex_unlock(&priv->mutex);

	for (i = 0; i < facts.source_count; i++)
		if (ipoib_sources[i].entry)
			rdma_put_gid_attr(ipoib_sources[i].entry);
}

/* Under RTNL. Starts or stops the link, but changes nothing in the net_device. */
void ipoib_consult(struct ipoib_priv *priv, struct ipoib_outcome *outcome)
{
	if (priv->own_gid) {
		ipoib_put_facts(priv, priv->dev, outcome);
		priv->own_gid = ipoib_same_gid(&outcome->address, ipoib_dev_address(priv->dev));
	}
	if (!priv->own_gid)
		ipoib_put_facts(priv, priv->parent ?: priv->dev, outcome);
	if (outcome->state == IPOIB_RUNNING)
		priv->gid_awaited = false;
}

/* Says, once, what a user can do something about. */
static void ipoib_explain(struct ipoib_priv *priv, const struct ipoib_outcome *was)
{
	const struct ipoib_outcome *now = &priv->outcome;
	const char *lower = priv->rn->lower->name;
	struct net_device *dev = priv->dev;

	if (now->state != was->state) {
		if (now->state == IPOIB_NO_ADDRESS)
			netdev_info(dev, "no carrier until %s has an IPv6 link-local address\n",
				    lower);
		else if (now->state == IPOIB_NO_SUCH_ADDRESS)
			netdev_info(dev, "no carrier until %s has the address %pI6c\n",
				    lower, &now->address.gid);
		else if (now->state == IPOIB_NO_PKEY)
			netdev_info(dev, "no carrier until the port has P_Key 0x%04x\n",
				    priv->rn->pkey);
		else if (now->state == IPOIB_START_FAILED)
			netdev_warn(dev, "no carrier: the RDMA device did not start; retrying\n");
	}

	if (now->groups_missed && !was->groups_missed && net_ratelimit())
		netdev_warn(dev, "some multicast groups are not joined (the limit is %d)\n",
			    IPOIB_MAX_GROUPS);

	if (!priv->parent && now->max_mtu < IPV6_MIN_MTU && now->max_mtu != was->max_mtu)
		netdev_info(dev, "MTU %u is too small for IPv6: set mode connected, or an MTU of 2200 on %s\n",
			    now->max_mtu, lower);
}

/* After a loss of carrier the qdisc drops everything until the link event has run. */
static void ipoib_announce(struct ipoib_priv *priv)
{
	struct net_device *dev = priv->dev;

	if (priv->unannounced && netif_carrier_ok(dev) && netif_oper_up(dev)) {
		priv->unannounced = false;
		__netdev_notify_peers(dev);
	}
}

/* Under RTNL. */
void ipoib_update(struct ipoib_priv *priv)
{
	struct ipoib_outcome was = priv->outcome, now;
	struct net_device *dev = priv->dev;

	ipoib_consult(priv, &now);
	priv->outcome = now;
	ipoib_explain(priv, &was);

	if (now.retry_ms)
		mod_timer(&priv->retry, jiffies + msecs_to_jiffies(now.retry_ms));

	if (now.state == IPOIB_RUNNING)
		netif_carrier_on(dev);
	else
		netif_carrier_off(dev);

	if (dev->reg_state != NETREG_REGISTERED)
		return;

	if (memcmp(dev->dev_addr, &now.address, sizeof(now.address))) {
		dev_addr_set(dev, (const u8 *)&now.address);
		call_netdevice_notifiers(NETDEV_CHANGEADDR, dev);
		priv->unannounced = netif_running(dev);
	}
	ipoib_announce(priv);

	priv->following = true;
	dev_set_mtu(dev, now.mtu);
	priv->following = false;
}

/* One work item for all, so that nothing under RTNL ever has to cancel it. */
static void ipoib_update_stale(struct work_struct *work)
{
	struct ipoib_priv *priv;
	bool all;

	rtnl_lock();
	all = xchg(&ipoib_all_stale, 0);
	list_for_each_entry(priv, &ipoib_interfaces, node)
		if (xchg(&priv->stale, 0) || all)
			ipoib_update(priv);
	rtnl_unlock();
}

static DECLARE_WORK(ipoib_update_work, ipoib_update_stale);

void ipoib_update_soon(struct ipoib_priv *priv)
{
	WRITE_ONCE(priv->stale, 1);
	queue_work(system_dfl_wq, &ipoib_update_work);
}

void ipoib_update_all_soon(void)
{
	WRITE_ONCE(ipoib_all_stale, 1);
	queue_work(system_dfl_wq, &ipoib_update_work);
}

void ipoib_retry(struct timer_list *timer)
{
	ipoib_update_soon(container_of(timer, struct ipoib_priv, retry));
}

static void ipoib_own_event(struct ipoib_priv *priv, unsigned long event)
{
	switch (event) {
	case NETDEV_UP:
	case NETDEV_DOWN:
		/* Not from ndo_stop, where a child may be half closed in the same batch. */
		ipoib_children_follow_state(priv);
		break;
	case NETDEV_CHANGE:
		ipoib_announce(priv);
		break;
	case NETDEV_CHANGEADDR:
		/* For the broadcast address, which the core sets without asking. */
		ipoib_update_soon(priv);
		break;
	}
}

static int ipoib_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);
	struct ipoib_priv *priv, *next;
	LIST_HEAD(doomed);

	if (ipoib_is_ours(dev)) {
		ipoib_own_event(ipoib_priv(dev), event);
		return NOTIFY_DONE;
	}

	switch (event) {
	case NETDEV_UP:
	case NETDEV_DOWN:
	case NETDEV_CHANGE:
	case NETDEV_CHANGEMTU:
		list_for_each_entry(priv, &ipoib_interfaces, node)
			if (priv->rn->lower == dev)
				ipoib_update(priv);
		break;
	case NETDEV_UNREGISTER:
		/* A move to another namespace sends this event too. */
		if (dev->reg_state != NETREG_UNREGISTERING)
			break;
		list_for_each_entry_safe_reverse(priv, next, &ipoib_interfaces, node)
			if (priv->rn->lower == dev)
				ipoib_unregister(priv, &doomed);
		unregister_netdevice_many(&doomed);
		break;
	}
	return NOTIFY_DONE;
}

/* The port's first GID outlives the address, so the RDMA core may say nothing. */
static int ipoib_address_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct inet6_ifaddr *ifa = info;

	if (ifa->idev->dev->type == ARPHRD_ETHER &&
	    ipv6_addr_type(&ifa->addr) & IPV6_ADDR_LINKLOCAL)
		ipoib_update_all_soon();
	return NOTIFY_DONE;
}

static struct notifier_block ipoib_netdev_notifier = { .notifier_call = ipoib_netdev_event };
static struct notifier_block ipoib_address_notifier = { .notifier_call = ipoib_address_event };

int ipoib_watch_start(void)
{
	int err;

	err = register_netdevice_notifier(&ipoib_netdev_notifier);
	if (err)
		return err;

	err = register_inet6addr_notifier(&ipoib_address_notifier);
	if (err)
		unregister_netdevice_notifier(&ipoib_netdev_notifier);
	return err;
}

void ipoib_watch_stop(void)
{
	unregister_inet6addr_notifier(&ipoib_address_notifier);
	unregister_netdevice_notifier(&ipoib_netdev_notifier);
	cancel_work_sync(&ipoib_update_work);
}
