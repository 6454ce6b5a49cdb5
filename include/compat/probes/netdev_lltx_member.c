// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/netdevice.h>

static_assert(sizeof(((struct net_device *)0)->lltx + 0));
