/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The kernel's half of IPoIB. The decisions are in ../link/.
 *
 * Locks, outermost first:
 *
 *   RTNL           the lists of devices and interfaces, and all configuration
 *   priv->mutex    the core's control calls. The service work takes it without
 *                  RTNL, so that no path or connection waits for RTNL.
 *   the transmit queue's lock
 *   the core's spinlocks, and those of a struct ipoib_qp
 */
#ifndef IPOIB_LINUX_IPOIB_H
#define IPOIB_LINUX_IPOIB_H

#include <linux/if_arp.h>
#include <net/rtnetlink.h>
#include <rdma/e_ipoib.h>
#include <rdma/ib_ipoib_accel_ops.h>

#include <compat/core.h>
#include <compat/netdev.h>

#include "link/host.h"

static_assert(sizeof(struct ipoib_gid) == sizeof(union ib_gid));
static_assert(sizeof(struct ipoib_address) == IPOIB_RX_HEADROOM);

struct ipoib_params {
	bool accel;
	bool auto_create;
	unsigned int qkey;
	int send_queue_size;
	int recv_queue_size;
	unsigned int max_nonsrq_conn_qp;
	int debug_level;
	int mcast_debug_level;
};

/* An RDMA device that has a RoCEv2 port. */
struct ipoib_hca {
	struct list_head node;
	struct ib_device *device;
	struct ib_pd *pd;
	const struct ib_ipoib_accel_ops *ops;
	const struct ib_pkey_table_ops *pkeys;	/* or NULL */
	enum ib_mtu max_mtu;
	struct ib_event_handler events;
	struct llist_head dead_ahs;
	struct work_struct reaper;
	struct delayed_work rescan;
	unsigned int rescan_ms;
};

enum ipoib_origin {
	IPOIB_BY_NETLINK,
	IPOIB_BY_SYSFS,
	IPOIB_BY_DEVICE_ADD,
	IPOIB_BY_UPPER,
};

/* An interface to be made. */
struct ipoib_plan {
	enum ipoib_origin origin;
	struct ipoib_hca *hca;
	u32 port;
	struct net_device *lower;
	struct net_device *parent;	/* or NULL */
	u16 pkey;
	u32 mtu;			/* or 0 */
	const struct ipoib_address *address;	/* or NULL */
	const struct ipoib_address *broadcast;	/* or NULL */
	bool connected;
	bool umcast;
};

struct ipoib_priv {
	struct list_head node;		/* in ipoib_interfaces, after its parent */
	struct net_device *dev;
	struct ipoib_rdma_netdev *rn;
	struct net_device *parent;	/* NULL unless this is a child */
	struct ipoib_hca *hca;		/* until ndo_uninit */
	const struct ib_ipoib_accel_ops *ops;
	struct ipoib_link *link;
	enum ipoib_origin origin;
	struct ipoib_vif_owner *vif_owner;	/* NULL unless this is a VIF */
	bool is_pif;
	bool umcast;
	u16 coalesce_usecs;
	u16 coalesce_frames;

	bool up;
	int stale;			/* an update is due; no lock */
	bool following;			/* the MTU being set is not the user's */
	bool own_gid;			/* the user chose it; else a child has its parent's */
	bool gid_awaited;		/* the user set it, and it has not served yet */
	bool unannounced;		/* peers still have an earlier address */
	struct ipoib_outcome outcome;	/* of the last update */
	struct timer_list retry;

	struct mutex mutex;		/* see the top of this file */
	struct delayed_work service;
	struct ib_cm_id *listeners[IPOIB_MAX_SERVICES];
	struct sk_buff_head too_big;
	struct ipoib_backlog *backlogs;

	struct sk_buff_head *ahead;	/* one for each transmit queue; see queues.c */
	struct delayed_work ahead_work;
	atomic_t holds;			/* see ipoib_host_hold() */
	unsigned long held[];		/* the transmit queues that wait for them */
};

static inline struct ipoib_priv *ipoib_priv(const struct net_device *dev)
{
	return ipoib_rdma_netdev(dev)->rn.clnt_priv;
}

static inline const struct ipoib_address *ipoib_dev_address(const struct net_device *dev)
{
	return (const struct ipoib_address *)dev->dev_addr;
}

static inline bool ipoib_same_gid(const struct ipoib_address *a, const struct ipoib_address *b)
{
	return !memcmp(&a->gid, &b->gid, sizeof(a->gid));
}

#define ipoib_debug(priv, level, format, ...)					\
	do {									\
		if (READ_ONCE(ipoib_params.level) > 0 && net_ratelimit())	\
			netdev_printk(KERN_DEBUG, (priv)->dev, format, ##__VA_ARGS__); \
	} while (0)

/* main.c */
extern struct ipoib_params ipoib_params;

/* hca.c */
extern struct ib_client ipoib_client;
bool ipoib_find_port(struct net_device *lower, struct ipoib_plan *plan);
void ipoib_gid_released(struct ipoib_hca *hca);

/* netdev.c */
extern struct list_head ipoib_interfaces;
bool ipoib_is_ours(const struct net_device *dev);
void ipoib_setup(struct net_device *dev);
int ipoib_register(struct net_device *dev, const struct ipoib_plan *plan,
		   struct netlink_ext_ack *extack);
struct net_device *ipoib_create(const char *name, struct net *net, const struct ipoib_plan *plan);
void ipoib_unregister(struct ipoib_priv *priv, struct list_head *doomed);
int ipoib_set_connected(struct ipoib_priv *priv, bool connected,
			struct netlink_ext_ack *extack);

/* children.c */
void ipoib_plan_child(struct net_device *parent, struct ipoib_plan *plan);
void ipoib_children_follow_state(struct ipoib_priv *parent);
void ipoib_children_follow_gid(struct ipoib_priv *parent);
void ipoib_avoid_shared_link_local(struct ipoib_priv *priv);

/* update.c */
void ipoib_consult(struct ipoib_priv *priv, struct ipoib_outcome *outcome);
void ipoib_update(struct ipoib_priv *priv);
void ipoib_update_soon(struct ipoib_priv *priv);
void ipoib_update_all_soon(void);
void ipoib_retry(struct timer_list *timer);
int ipoib_watch_start(void);
void ipoib_watch_stop(void);

/* queues.c */
int ipoib_queues_create(struct ipoib_priv *priv);
void ipoib_queues_purge(struct ipoib_priv *priv);
u16 ipoib_select_queue(struct net_device *dev, struct sk_buff *skb, struct net_device *sb_dev);
netdev_tx_t ipoib_start_xmit(struct sk_buff *skb, struct net_device *dev);
void ipoib_put_ahead(struct ipoib_priv *priv, struct sk_buff_head *packets);

/* traffic.c */
extern const struct header_ops ipoib_header_ops;
void ipoib_transmit(struct ipoib_priv *priv, struct sk_buff *skb);
void ipoib_receive(struct net_device *dev, struct napi_struct *napi,
		   struct sk_buff *skb, const struct ipoib_rx_info *info);

/* oversize.c */
void ipoib_segment(struct ipoib_priv *priv, struct sk_buff *skb);
void ipoib_report_too_big(struct ipoib_priv *priv);

/* backlog.c */
int ipoib_backlog_create(struct ipoib_priv *priv);
void ipoib_backlog_destroy(struct ipoib_priv *priv);
void ipoib_backlog_add(struct ipoib_priv *priv, struct sk_buff *skb,
		       const struct ipoib_rx_info *info);

/* vif.c */
void ipoib_vif_receive(struct ipoib_priv *priv, struct napi_struct *napi, struct sk_buff *skb,
		       const struct ipoib_rx_info *info);

/* host.c */
void ipoib_service(struct work_struct *work);
void ipoib_reap_ahs(struct work_struct *work);

/* cm.c */
u32 ipoib_cm_receive_size(struct ib_device *device, u32 port);
int ipoib_cm_listen(struct ipoib_priv *priv, const u64 *services, u32 count);
void ipoib_cm_unlisten(struct ipoib_priv *priv);

/* sysfs.c */
void ipoib_link_to_adapter(struct net_device *dev);

/* plain.c, netlink.c, sysfs.c, ethtool.c */
extern const struct ib_ipoib_accel_ops ipoib_plain_ops;
extern struct rtnl_link_ops ipoib_link_ops;
extern const struct attribute_group ipoib_sysfs_group;
extern const struct ethtool_ops ipoib_ethtool_ops;

#endif
