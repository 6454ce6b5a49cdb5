// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <rdma/ib_verbs.h>

#ifdef HAVE_REPORT_PORT_EVENT
HAS_TYPE(*MEMBER(ib_device_ops, report_port_event),
	 void (struct ib_device *, struct net_device *, unsigned long));
#else
UNDECLARED(ib_dispatch_port_state_event);
#endif
