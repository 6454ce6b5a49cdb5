// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <net/rtnetlink.h>

#ifdef HAVE_RTNL_NEWLINK_PARAMS
HAS_TYPE(*MEMBER(rtnl_link_ops, newlink),
	 int (struct net_device *, struct rtnl_newlink_params *, struct netlink_ext_ack *));
#else
HAS_TYPE(*MEMBER(rtnl_link_ops, newlink),
	 int (struct net *, struct net_device *, struct nlattr **, struct nlattr **,
	      struct netlink_ext_ack *));
#endif
