/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The kernel's half of eth_ipoib. The decisions are in ../translate/.
 *
 * RTNL guards the lists and orders the core's control calls. Traffic takes only
 * the core's spinlocks, and is an RCU reader of VIFs.
 */
#ifndef EIPOIB_LINUX_EIPOIB_H
#define EIPOIB_LINUX_EIPOIB_H

#include <linux/etherdevice.h>
#include <net/rtnetlink.h>
#include <rdma/e_ipoib.h>

#include <compat/core.h>

#include "translate/host.h"

static_assert(sizeof(struct eipoib_gid) == sizeof(union ib_gid));
static_assert(sizeof(struct eipoib_mac) == ETH_ALEN);

/* What a VIF puts before a packet: the destination, and RFC 4391's header. */
#define EIPOIB_LINK_HEADER	(sizeof(struct eipoib_address) + 4)

enum eipoib_direction {
	EIPOIB_TX,
	EIPOIB_RX,
	EIPOIB_DIRECTIONS
};

struct eipoib_priv {
	struct list_head node;		/* in eipoib_interfaces, while it has its PIF */
	struct net_device *dev;
	struct net_device *pif;
	struct eipoib_core *core;
	unsigned int bridge_mtu;	/* the least of the ports of the bridges above */
	struct list_head vifs;
	struct list_head ending;	/* VIFs that the service has let go */
	struct sk_buff_head waiting;	/* frames, for VIFs being made */
	atomic_long_t drops[EIPOIB_DIRECTIONS][EIPOIB_FATES];
};

struct eipoib_vif {
	struct ipoib_vif_owner owner;
	struct list_head node;
	struct eipoib_priv *priv;
	struct net_device *dev;
	struct eipoib_station station;
	struct rcu_head rcu;
};

static inline u32 eipoib_now(void)
{
	return ktime_get_seconds();
}

/* main.c */
extern unsigned int eipoib_max_vifs;
extern unsigned int eipoib_ageing_time;

/* netdev.c */
extern struct list_head eipoib_interfaces;
extern struct rtnl_link_ops eipoib_link_ops;
bool eipoib_is_ours(const struct net_device *dev);
void eipoib_dellink(struct net_device *dev, struct list_head *doomed);

/* service.c */
int eipoib_service_start(void);
void eipoib_service_stop(void);

/* stacking.c */
void eipoib_follow_bridges(struct eipoib_priv *priv);
int eipoib_check_link(const struct netdev_notifier_changeupper_info *link);

/* vif.c */
void eipoib_detach_vifs(struct eipoib_priv *priv, struct list_head *doomed);

/* traffic.c */
netdev_tx_t eipoib_start_xmit(struct sk_buff *skb, struct net_device *dev);
void eipoib_send_waiting(struct eipoib_priv *priv);
void eipoib_returned(struct ipoib_vif_owner *owner, struct sk_buff *skb, unsigned int mtu);
int eipoib_slid(struct ipoib_vif_owner *owner, const union ib_gid *sgid);
void eipoib_receive(struct ipoib_vif_owner *owner, struct sk_buff *skb);

/* ethtool.c */
extern const struct ethtool_ops eipoib_ethtool_ops;

#endif
