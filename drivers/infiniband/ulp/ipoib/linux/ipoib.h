/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The kernel's half of IPoIB. The decisions are in ../link/.
 *
 * Each C file calls only those that are declared before it here.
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
#include <rdma/ib_sa.h>

#include <compat/core.h>
#include <compat/netdev.h>

#include "link/host.h"

static_assert(sizeof(struct ipoib_gid) == sizeof(union ib_gid));
static_assert(sizeof(struct ipoib_address) == IPOIB_RX_HEADROOM);

#define IPOIB_KIND	"ipoib"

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

/* An RDMA device that has a RoCEv2 or InfiniBand port. */
struct ipoib_hca {
	struct list_head node;
	struct ib_device *device;
	struct ib_pd *pd;
	const struct ib_ipoib_accel_ops *ops;
	const struct ib_pkey_table_ops *pkeys;	/* or NULL */
	const struct rtnl_link_ops *link_ops;	/* for its interfaces */
	const struct attribute_group *sysfs_group;
	struct list_head interfaces;		/* RCU */
	enum ib_mtu max_mtu;
	struct ib_event_handler events;
	struct llist_head dead_ahs;
	struct work_struct reaper;
	struct delayed_work rescan;
	unsigned int rescan_ms;
};

#define IPOIB_MAX_SOURCES	8

/* What differs between the two kinds of port, but for the core's queries. All under RTNL. */
struct ipoib_port_ops {
	enum ipoib_port_kind kind;
	/* Adds what the port knows to @facts. The caller puts the entry of each source. */
	void (*gather)(struct ipoib_priv *priv, struct ipoib_facts *facts,
		       struct ipoib_source *sources);
	/* In Mb/s, or SPEED_UNKNOWN. */
	u32 (*speed)(struct ipoib_priv *priv);
	/* The rest may be NULL. The link has stopped, and let go of its GID. */
	void (*stopped)(struct ipoib_priv *priv);
	/* Around the time in which the QP is attached to a group. */
	int (*listen)(struct ipoib_priv *priv, const union ib_gid *mgid);
	void (*unlisten)(struct ipoib_priv *priv, const union ib_gid *mgid);
};

/* The start of each kind of query. */
struct ipoib_query {
	struct ipoib_priv *priv;
	int status;			/* -EINPROGRESS until @path is final */
	struct sa_path_rec path;	/* to a group, only its GID counts */
	int (*describe)(struct ipoib_query *query, struct rdma_ah_attr *attr);
	void (*free)(struct ipoib_query *query);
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
	const struct ipoib_port_ops *port_ops;
	struct net_device *lower;	/* NULL on InfiniBand */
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
	struct list_head hca_node;
	struct net_device *dev;
	struct ipoib_rdma_netdev *rn;
	struct net_device *parent;	/* NULL unless this is a child */
	struct ipoib_hca *hca;		/* until ndo_uninit */
	const struct ib_ipoib_accel_ops *ops;
	const struct ipoib_port_ops *port_ops;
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
	struct ib_sa_mcmember_rec broadcast;	/* on InfiniBand, the model of every group */
	struct sk_buff_head too_big;
	struct sk_buff_head strangers;	/* see receive.c */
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

/* params.c */
extern struct ipoib_params ipoib_params;
void ipoib_params_check(void);

/* traffic.c */
extern const struct header_ops ipoib_header_ops;
void ipoib_transmit(struct ipoib_priv *priv, struct sk_buff *skb);

/* interfaces.c */
extern struct list_head ipoib_hcas;
extern struct list_head ipoib_interfaces;
bool ipoib_is_ours(const struct net_device *dev);
void ipoib_unregister(struct ipoib_priv *priv, struct list_head *doomed);

/* receive.c */
int ipoib_receive_init(struct ipoib_priv *priv);
void ipoib_receive_cleanup(struct ipoib_priv *priv);
void ipoib_receive(struct net_device *dev, struct napi_struct *napi,
		   struct sk_buff *skb, const struct ipoib_rx_info *info);
void ipoib_receive_strangers(struct ipoib_priv *priv);

/* queues.c */
int ipoib_queues_create(struct ipoib_priv *priv);
void ipoib_queues_purge(struct ipoib_priv *priv);
u16 ipoib_select_queue(struct net_device *dev, struct sk_buff *skb, struct net_device *sb_dev);
netdev_tx_t ipoib_start_xmit(struct sk_buff *skb, struct net_device *dev);
void ipoib_put_ahead(struct ipoib_priv *priv, struct sk_buff_head *packets);

/* oversize.c */
void ipoib_segment(struct ipoib_priv *priv, struct sk_buff *skb);
void ipoib_report_too_big(struct ipoib_priv *priv);

/* paths.c */
void ipoib_query_end(struct ipoib_query *query, int status);
const struct sa_path_rec *ipoib_ah_path(const struct ipoib_ah *ah);
void ipoib_reap_ahs(struct work_struct *work);

/* qp.c has qp.h. plain.c: */
extern const struct ib_ipoib_accel_ops ipoib_plain_ops;

/* cm.c */
u32 ipoib_cm_receive_size(struct ib_device *device, u32 port);
int ipoib_cm_listen(struct ipoib_priv *priv, const u64 *services, u32 count);
void ipoib_cm_unlisten(struct ipoib_priv *priv);

/* host.c */
void ipoib_service(struct work_struct *work);

/* update.c */
void ipoib_consult(struct ipoib_priv *priv, struct ipoib_outcome *outcome);
void ipoib_announce(struct ipoib_priv *priv);
void ipoib_update(struct ipoib_priv *priv);
void ipoib_update_soon(struct ipoib_priv *priv);
void ipoib_update_all_soon(void);
void ipoib_update_cancel(void);
void ipoib_retry(struct timer_list *timer);

/* roce.c */
void ipoib_roce_init(struct ipoib_hca *hca);
bool ipoib_roce_plan(struct ipoib_hca *hca, u32 port, struct ipoib_plan *plan);
bool ipoib_roce_plan_on(struct net_device *lower, struct ipoib_plan *plan);

/* infiniband.c */
extern struct ib_sa_client ipoib_sa_client;
bool ipoib_infiniband_plan(struct ipoib_hca *hca, u32 port, struct ipoib_plan *plan);
struct net_device *ipoib_infiniband_find(struct ib_device *device, u32 port, u16 pkey,
					 const union ib_gid *gid, const struct sockaddr *address,
					 void *hca);

/* children.c */
void ipoib_plan_child(struct net_device *parent, struct ipoib_plan *plan);
void ipoib_children_follow_state(struct ipoib_priv *parent);
void ipoib_children_follow_gid(struct ipoib_priv *parent);
void ipoib_avoid_shared_link_local(struct ipoib_priv *priv);

/* watch.c */
int ipoib_watch_start(void);
void ipoib_watch_stop(void);

/* ethtool.c */
extern const struct ethtool_ops ipoib_ethtool_ops;

/* netdev.c */
void ipoib_setup(struct net_device *dev);
int ipoib_register(struct net_device *dev, const struct ipoib_plan *plan,
		   struct netlink_ext_ack *extack);
struct net_device *ipoib_create(const char *name, struct net *net, const struct ipoib_plan *plan);
int ipoib_set_connected(struct ipoib_priv *priv, bool connected,
			struct netlink_ext_ack *extack);

/* sysfs.c, netlink.c and hca.c */
extern const struct attribute_group ipoib_sysfs_group;
extern struct rtnl_link_ops ipoib_link_ops;
extern struct ib_client ipoib_client;

#endif
