// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Following the port. Whatever changes, all the facts are gathered
 * anew and put to the core, whose answer is the address, MTU and carrier.
 */
#include <linux/ipv6.h>
#include <rdma/ib_cache.h>

#include "ipoib.h"

/* Enough to see that there are too many. */
#define IPOIB_MAX_WANTED	(2 * IPOIB_MAX_GROUPS)

/* Scratch space, under RTNL. */
static struct ipoib_source ipoib_sources[IPOIB_MAX_SOURCES];
static struct ipoib_address ipoib_wanted[IPOIB_MAX_WANTED];

static int ipoib_all_stale;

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

static void ipoib_put_facts(struct ipoib_priv *priv, const struct net_device *gid_of,
			    struct ipoib_outcome *outcome)
{
	struct ipoib_rdma_netdev *rn = priv->rn;
	struct ipoib_facts facts = {
		.up = priv->up,
		.pkey_index = -1,
		.preferred = ipoib_dev_address(gid_of)->gid,
		.insist = priv->gid_awaited,
		.sources = ipoib_sources,
		.groups = ipoib_wanted,
		.group_count = priv->up ? ipoib_gather_groups(priv->dev, ipoib_wanted) : 0,
		.umcast = priv->umcast,
		.now_ms = ktime_to_ms(ktime_get()),
	};
	u16 index;
	u32 i;

	ASSERT_RTNL();

	priv->port_ops->gather(priv, &facts, ipoib_sources);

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
	const char *lower = priv->rn->lower ? priv->rn->lower->name : dev_name(&priv->hca->device->dev);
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
		else if (now->state == IPOIB_NO_BROADCAST)
			netdev_info(dev, "no carrier until the SA lets it join the IPoIB group of P_Key 0x%04x\n",
				    priv->rn->pkey);
		else if (now->state == IPOIB_START_FAILED)
			netdev_warn(dev, "no carrier: the RDMA device did not start; retrying\n");
	}

	if (now->groups_missed && !was->groups_missed && net_ratelimit())
		netdev_warn(dev, "some multicast groups are not joined yet, or are past the limit of %d\n",
			    IPOIB_MAX_GROUPS);

	if (!priv->parent && priv->rn->lower && now->max_mtu < IPV6_MIN_MTU &&
	    now->max_mtu != was->max_mtu)
		netdev_info(dev, "MTU %u is too small for IPv6: set mode connected, or an MTU of 2200 on %s\n",
			    now->max_mtu, lower);
}

/* After a loss of carrier the qdisc drops everything until the link event has run. */
void ipoib_announce(struct ipoib_priv *priv)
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

void ipoib_update_cancel(void)
{
	cancel_work_sync(&ipoib_update_work);
}

void ipoib_retry(struct timer_list *timer)
{
	ipoib_update_soon(container_of(timer, struct ipoib_priv, retry));
}
