/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Segmentation has had a header of its own since Linux 6.4. */
#ifndef COMPAT_GSO_H
#define COMPAT_GSO_H

#include <linux/netdevice.h>
#ifdef HAVE_NET_GSO_H
#include <net/gso.h>
#endif

#endif
