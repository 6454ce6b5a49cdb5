/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The marks of a net_device, as they differ between kernels. */
#ifndef COMPAT_NETDEV_H
#define COMPAT_NETDEV_H

#include <linux/netdevice.h>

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
