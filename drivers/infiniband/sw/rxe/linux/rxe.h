/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The kernel's side of each object, and what the C files call in one another. */
#ifndef RXE_LINUX_H
#define RXE_LINUX_H

#include <linux/hrtimer.h>
#include <linux/interrupt.h>
#include <linux/netdevice.h>
#include <rdma/rdma_user_rxe.h>

#include <compat/core.h>
#include <compat/mm.h>
#include <compat/verbs.h>
#include <core.h>
#include <subnet/core.h>

#define RXE_PORT 1
#define RXE_HAS_PAGING IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING)

extern struct workqueue_struct *rxe_workqueue;

/* A reason for a network namespace to listen; see namespace.c. */
struct rxe_tenant {
	struct list_head list;
	struct rxe_host_device *rxe;
	struct net *net;		/* NULL once it has left */
};

struct rxe_sysfs_link {
	struct device *owner;		/* of the folder; NULL if there is no link */
	struct kobject *folder;
	char name[IB_DEVICE_NAME_MAX];
};

/* The links change under RTNL. */
struct rxe_sysfs {
	struct kobject *device, *net, *infiniband;
	struct rxe_sysfs_link to_netdev, to_ib, from_netdev;
};

struct rxe_faults {
	struct dentry *folder;
	struct work_struct work;
	struct hrtimer timer;
	u64 seed;
	bool port_is_down;		/* written under RTNL */
	struct mutex lock;		/* @error */
	char error[384];		/* why the last rule was refused, if it was */
};

/* What only an InfiniBand device has. */
struct rxe_subnet {
	struct rxe_core_port *port;	/* NULL on RoCE */
	struct list_head list;		/* of all such devices, under RTNL */
	struct timer_list tick;
	bool has_qp0;			/* without which it could not answer an SM */
};

struct rxe_host_device {
	struct ib_device ib;
	struct rxe_core_device *core;
	struct net_device *netdev;	/* RCU on InfiniBand; see rxe_subnet_unplug() */
	struct rxe_counts __percpu *counts;
	struct rxe_tenant tenant;
	struct rxe_sysfs sysfs;
	struct rxe_faults faults;
	struct rxe_subnet subnet;
	struct list_head gids;		/* RCU; see gid.c */
	struct mutex resize_lock;	/* the rings of CQs and SRQs */
	bool leaving;			/* its consumers are being removed, or yet to come */

	struct work_struct default_gid_work;
	int advised;			/* the log has said that GID 0 does not work */

	/* Written under RTNL. */
	bool active;
	u32 megabits;
	struct work_struct speed_work;

	struct mutex groups_lock;
	struct list_head groups;
	struct work_struct groups_work;
};

/* Asynchronous events on their way to one object's handler. */
struct rxe_events {
	struct work_struct work;
	unsigned long pending;
	void (*deliver)(struct rxe_events *events, struct ib_event *event);
};

/* The memory of a ring, and a process's way to map it. */
struct rxe_ring_memory {
	struct rdma_user_mmap_entry entry;
	void *address;
};

/* A word whose change a QP waits for. */
struct rxe_watch {
	struct list_head list;
	const u32 *word;
	u32 value;
};

/* Its region has a reference, and so has each fetch. */
struct rxe_host_space {
	struct mmu_interval_notifier notifier;
	struct rxe_core_space *core;
	struct kref references;
	unsigned long start;		/* of its first page */
	bool is_deserted;		/* by its process */
	struct rcu_head rcu;
};

struct rxe_pd {
	struct ib_pd ib;
	struct rxe_core_pd *core;
};

struct rxe_ah {
	struct ib_ah ib;
	struct rxe_core_ah *core;
	u32 number;
	struct rdma_ah_attr attr;
};

struct rxe_mw {
	struct ib_mw ib;
	struct rxe_core_mw *core;
};

struct rxe_host_cq {
	struct ib_cq ib;
	struct rxe_core_cq *core;
	struct rxe_ring_memory *ring;
	struct tasklet_struct tasklet;
	unsigned long notified;		/* times that the tasklet was asked for */
	unsigned long handled;		/* and how many of those it has served */
	struct rxe_events events;
	bool user;
};

struct rxe_host_srq {
	struct ib_srq ib;
	struct rxe_core_srq *core;
	struct rxe_ring_memory *ring;
	struct rxe_events events;
	u32 requests;
	u32 sges;
};

struct rxe_host_qp {
	struct ib_qp ib;
	struct rxe_core_qp *core;
	struct rxe_ring_memory *sends;
	struct rxe_ring_memory *receives;
	struct sock *sk;		/* counts the bytes in flight, and knows the creator */
	void (*default_write_space)(struct sock *sk);
	struct work_struct work;
	struct list_head waiting;	/* among the QPs whose work has not begun */
	unsigned long waiting_since;
	struct hrtimer timer;
	struct rxe_watch watch;
	struct rxe_events events;
	struct rxe_process owner;	/* zeros for a kernel consumer */

	struct ib_qp_cap cap;
	enum ib_sig_type sig_type;
	struct mutex lock;		/* modify and query */
	struct rdma_ah_attr ah_attr;
};

#define to_rxe(ptr)	container_of(ptr, struct rxe_host_device, ib)
#define to_pd(ptr)	container_of(ptr, struct rxe_pd, ib)
#define to_ah(ptr)	container_of(ptr, struct rxe_ah, ib)
#define to_mw(ptr)	container_of(ptr, struct rxe_mw, ib)
#define to_cq(ptr)	container_of(ptr, struct rxe_host_cq, ib)
#define to_srq(ptr)	container_of(ptr, struct rxe_host_srq, ib)
#define to_qp(ptr)	container_of(ptr, struct rxe_host_qp, ib)

static inline bool rxe_is_infiniband(const struct rxe_host_device *rxe)
{
	return rxe->subnet.port;
}

/* The core's buffers are skbs whose data starts at the first BTH. */
static inline struct sk_buff *rxe_skb(struct rxe_host_buffer *buffer)
{
	return (struct sk_buff *)buffer;
}

static inline struct rxe_host_buffer *rxe_buffer(struct sk_buff *skb)
{
	return (struct rxe_host_buffer *)skb;
}

/* The core's name for an interface. Call under RCU. */
static inline u64 rxe_link(const struct net_device *netdev)
{
	return dev_net(netdev)->net_cookie << 32 | (u32)netdev->ifindex;
}

/* A kernel consumer has no @udata, and gets no response. */
static inline int rxe_respond(struct ib_udata *udata, void *response, size_t bytes)
{
	if (!udata)
		return 0;
	return udata->outlen < bytes ? -EINVAL : ib_copy_to_udata(udata, response, bytes);
}

/* Each of these files supplies its own part of the device's operations. */
extern const struct ib_device_ops rxe_address_ops, rxe_counter_ops, rxe_cq_ops,
	rxe_gid_ops, rxe_mcast_ops, rxe_memory_ops, rxe_port_ops, rxe_post_ops,
	rxe_qp_ops, rxe_ring_ops, rxe_roce_ops, rxe_srq_ops, rxe_subnet_ops, rxe_sysfs_ops;

/* accel.c */
extern const struct ib_ipoib_accel_ops rxe_ipoib_ops;

/* address.c */
int rxe_translate_address(struct ib_device *ib, const struct rdma_ah_attr *attr,
			  struct rxe_address *address);
void rxe_remember_address(struct rdma_ah_attr *copy, const struct rdma_ah_attr *attr);

/* counters.c */
u64 rxe_counter_total(const struct rxe_host_device *rxe, enum rxe_counter counter);
void rxe_sum_counters(const struct rxe_host_device *rxe, u64 *totals);

/* cq.c */
void rxe_cq_wait_for_handler(struct rxe_host_cq *cq);

/* default_gid.c */
void rxe_default_gid_init(struct rxe_host_device *rxe);
void rxe_default_gid_check(struct rxe_host_device *rxe);
void rxe_default_gid_prepare(struct rxe_host_device *rxe);
void rxe_default_gid_cleanup(struct rxe_host_device *rxe);

/* device.c */
int rxe_device_add(const char *name, struct net_device *netdev, enum rdma_link_layer layer);

/* events.c */
void rxe_events_init(struct rxe_events *events,
		     void (*deliver)(struct rxe_events *, struct ib_event *));
void rxe_events_raise(struct rxe_events *events, enum rxe_event event);
void rxe_events_cancel(struct rxe_events *events);

/* faults.c */
void rxe_debugfs_init(void);
void rxe_debugfs_exit(void);
void rxe_faults_init(struct rxe_host_device *rxe);
void rxe_faults_show(struct rxe_host_device *rxe);
void rxe_faults_hide(struct rxe_host_device *rxe);
void rxe_faults_cleanup(struct rxe_host_device *rxe);
void rxe_describe_process(struct rxe_process *process);
int rxe_verb_fault(struct ib_device *ib, enum rxe_verb verb, bool user);

/* gid.c */
const struct ib_gid_attr *rxe_gid_lowest(struct rxe_host_device *rxe, u16 least_index);
u16 rxe_gid_vlan(const struct ib_gid_attr *attr);
struct net_device *rxe_gid_netdev(struct rxe_host_device *rxe, u64 link);
void rxe_gid_find_local(struct rxe_host_device *rxe, struct net_device *netdev,
			const union ib_gid *gid, struct rxe_address *address);
void rxe_gid_deliver(struct sk_buff *skb, struct in6_addr *destination, struct rxe_batch *batch);

/* lane.c */
void rxe_lane_init(void);
void rxe_lane_exit(void);
int rxe_lane_send(struct rxe_lane *lane, struct sk_buff *skb);

/* listener.c */
struct rxe_listener {
	enum rdma_link_layer layer;
	struct socket *ipv4;
	struct socket *ipv6;
};

int rxe_listener_open(struct rxe_listener *listener, struct net *net);
void rxe_listener_close(struct rxe_listener *listener, struct net *net);

/* mcast.c */
void rxe_mcast_init(struct rxe_host_device *rxe);
void rxe_mcast_sync(struct rxe_host_device *rxe);
void rxe_mcast_cleanup(struct rxe_host_device *rxe);

/* namespace.c */
enum rxe_tenancy {
	RXE_AS_DEVICE,
	RXE_AS_GID,
	RXE_AS_SUBNET_PORT,
	RXE_TENANCIES
};

int rxe_net_init(void);
void rxe_net_exit(void);
int rxe_net_enter(struct rxe_tenant *tenant, struct net_device *netdev, enum rxe_tenancy tenancy);
void rxe_net_leave(struct rxe_tenant *tenant);
const struct list_head *rxe_net_gids(const struct net *net);
const struct list_head *rxe_net_subnet_ports(const struct net *net);

/* pager.c */
extern struct wait_queue_head rxe_paging_news;
int rxe_pagers_init(void);
void rxe_pagers_exit(void);

/* pages.c */
bool rxe_pages_append(struct sk_buff *skb, u32 bytes, u32 stride);
void rxe_pages_exit(void);

/* port.c */
void rxe_port_event(struct ib_device *ib, enum ib_event_type type);
bool rxe_port_has_carrier(const struct rxe_host_device *rxe);
void rxe_port_refresh(struct rxe_host_device *rxe);

/* ring.c */
struct rxe_ring_memory *rxe_ring_alloc(struct rxe_ring *ring, struct ib_udata *udata,
				       struct mminfo *info);
void rxe_ring_free(struct rxe_ring_memory *memory);

/* roce.c */
extern const struct ib_pkey_table_ops rxe_pkey_table;
void rxe_roce_init(struct rxe_host_device *rxe);
int rxe_roce_start(struct rxe_host_device *rxe);
void rxe_roce_refresh(struct rxe_host_device *rxe);
void rxe_roce_cleanup(struct rxe_host_device *rxe);

/* route.c */
bool rxe_route(struct net_device *netdev, struct sk_buff *skb, const struct rxe_host_qp *qp,
	       enum rxe_routing routing);
void rxe_route_end_turn(void);

/* space.c */
struct rxe_host_space *rxe_space_open(struct rxe_host_device *rxe, u64 start, u64 length);
void rxe_space_close(struct rxe_host_space *space);
void rxe_space_put(struct rxe_host_space *space);
int rxe_space_report(struct sk_buff *message, const struct rxe_page_counts *counts);
int rxe_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
		  struct ib_sge *list, u32 count, struct uverbs_attr_bundle *attrs);

/* subnet.c */
int rxe_subnet_start(struct rxe_host_device *rxe, const char *name);
void rxe_subnet_kick(struct rxe_host_device *rxe);
struct ib_device *rxe_subnet_get_by_netdev(const struct net_device *netdev);
void rxe_subnet_deliver(struct sk_buff *skb, int ifindex, struct rxe_batch *batch);
void rxe_subnet_unplug(struct net_device *netdev);
void rxe_subnet_cleanup(struct rxe_host_device *rxe);

/* sysfs.c */
int rxe_sysfs_add_parent(struct rxe_host_device *rxe);
void rxe_sysfs_link(struct rxe_host_device *rxe);
void rxe_sysfs_link_netdev(struct rxe_host_device *rxe);
void rxe_sysfs_unlink(struct rxe_host_device *rxe);
void rxe_sysfs_cleanup(struct rxe_host_device *rxe);

/* transmit.c */
int rxe_transmit_open(struct rxe_host_qp *qp);
void rxe_transmit_close(struct rxe_host_qp *qp);

/* watch.c */
void rxe_watch_cancel(struct rxe_host_qp *qp);
void rxe_watch_exit(void);

/* workers.c */
void rxe_worker_init(struct rxe_host_qp *qp);
void rxe_worker_cancel(struct rxe_host_qp *qp);
void rxe_workers_exit(void);

#endif
