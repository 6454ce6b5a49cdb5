/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The making of a net_device, as it differs between kernels. */
#ifndef COMPAT_NETDEV_H
#define COMPAT_NETDEV_H

#include <linux/netdevice.h>
#include <net/rtnetlink.h>
#ifdef HAVE_NET_NETDEV_LOCK_H
#include <net/netdev_lock.h>
#endif

/*
 * Defines @name, for rtnl_link_ops.newlink, in terms of
 * @make(link_net, dev, tb, data, extack).
 */
#ifdef HAVE_RTNL_NEWLINK_PARAMS
#define COMPAT_DEFINE_NEWLINK(name, make)						\
static int name(struct net_device *dev, struct rtnl_newlink_params *params,		\
		struct netlink_ext_ack *extack)						\
{											\
	return make(rtnl_newlink_link_net(params), dev, params->tb, params->data, extack); \
}
#else
#define COMPAT_DEFINE_NEWLINK(name, make)						\
static int name(struct net *link_net, struct net_device *dev, struct nlattr *tb[],	\
		struct nlattr *data[], struct netlink_ext_ack *extack)			\
{											\
	return make(link_net, dev, tb, data, extack);					\
}
#endif

/* Its ndo_start_xmit() needs no lock. */
static inline void compat_set_lltx(struct net_device *dev)
{
#ifdef HAVE_NETDEV_LLTX_MEMBER
	dev->lltx = true;
#else
	dev->features |= NETIF_F_LLTX;
#endif
}

/* IPv6 gives it no address. */
static inline void compat_set_no_addrconf(struct net_device *dev)
{
#ifdef HAVE_IFF_NO_ADDRCONF
	dev->priv_flags |= IFF_NO_ADDRCONF;
#else
	dev->flags |= IFF_SLAVE;
#endif
}

#endif
