/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Part of ib_verbs_compat.h: relays.
 *
 * Some callbacks need a wrapper, yet bring it nothing by which to find the function
 * that it wraps. So there is a fixed number of wrappers, each with a slot of its own.
 */
#ifndef IB_VERBS_COMPAT_RELAY_H
#define IB_VERBS_COMPAT_RELAY_H

#define IB_COMPAT_RELAYS	8
#define IB_COMPAT_EACH_RELAY(x)	x(0) x(1) x(2) x(3) x(4) x(5) x(6) x(7)

#endif
