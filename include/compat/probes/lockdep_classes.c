// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/netdevice.h>
#ifdef HAVE_NET_NETDEV_LOCK_H
#include <net/netdev_lock.h>
#endif

#ifndef netdev_lockdep_set_classes
#error netdev_lockdep_set_classes() is not there
#endif
