// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/netdevice.h>

static_assert(IFF_NO_ADDRCONF);
