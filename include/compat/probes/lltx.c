// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/netdevice.h>

#ifdef HAVE_NETDEV_LLTX_MEMBER
DECLARED(MEMBER(net_device, lltx) + 0);
#else
DECLARED(NETIF_F_LLTX);
#endif
