/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What an RDMA provider can offer IPoIB beyond the verbs: a data path of its
 * own, and a P_Key table that takes new keys. docs/ipoib-providers.md is the
 * guide.
 *
 * A module cannot add a member to struct ib_device, so both are asked for
 * through ib_device_ops.rdma_netdev_get_params(), under types that other
 * providers refuse. The provider points params->param at a table that lives as
 * long as the device. Neither module imports a symbol from the other.
 */
#ifndef IB_IPOIB_ACCEL_OPS_H
#define IB_IPOIB_ACCEL_OPS_H

#include <linux/kref.h>
#include <linux/netdevice.h>
#include <rdma/ib_verbs.h>

#define RDMA_NETDEV_IPOIB_ACCEL	((enum rdma_netdev_t)0x49504f41)
#define RDMA_NETDEV_PKEY_TABLE	((enum rdma_netdev_t)0x49504f50)

/* Changes with any layout or rule in this file. */
#define IB_IPOIB_ACCEL_VERSION	3

/* The start of each table. */
struct ib_ipoib_tag {
	u32 magic;
	u16 version;
	u16 size;
};

#define IB_IPOIB_TAG(type, table) \
	{ .magic = type, .version = IB_IPOIB_ACCEL_VERSION, .size = sizeof(table) }
#define IB_IPOIB_ACCEL_TAG \
	IB_IPOIB_TAG(RDMA_NETDEV_IPOIB_ACCEL, struct ib_ipoib_accel_ops)
#define IB_PKEY_TABLE_TAG \
	IB_IPOIB_TAG(RDMA_NETDEV_PKEY_TABLE, struct ib_pkey_table_ops)

/* A datagram starts with an EtherType and 16 reserved bits. */
#define IPOIB_HEADER_LEN	4
/* Every interface receives datagrams of this size, whatever its MTU. */
#define IPOIB_MAX_DATAGRAM	4096
/* What IPoIB writes in front of a received datagram. */
#define IPOIB_RX_HEADROOM	20

/**
 * struct ipoib_ah - the way to a port or a multicast group
 * @ah: an address handle in the interface's PD
 * @dgid: where it leads
 * @dmac: the next hop on the lower device, if there is one
 * @ref: see ipoib_ah_get()
 * @release: private to IPoIB
 */
struct ipoib_ah {
	struct ib_ah *ah;
	union ib_gid dgid;
	u8 dmac[ETH_ALEN];
	struct kref ref;
	void (*release)(struct kref *ref);
};

/* Keeps @ah beyond the return of send(), until ib_dev_stop() at the latest. */
static inline void ipoib_ah_get(struct ipoib_ah *ah)
{
	kref_get(&ah->ref);
}

/* From any context. */
static inline void ipoib_ah_put(struct ipoib_ah *ah)
{
	kref_put(&ah->ref, ah->release);
}

/* Where a received datagram came from, and whom it was for. Without a GRH the GIDs are zeros. */
struct ipoib_rx_info {
	union ib_gid sgid;
	union ib_gid dgid;
	u32 sqpn;	/* 24 bits */
	u16 slid;	/* zero on RoCE */
};

/**
 * struct ipoib_rdma_netdev - netdev_priv() of every IPoIB interface
 * @rn: IPoIB sets clnt_priv, hca and port_num. ib_dev_init() may set mtu to the
 *	longest datagram that it sends, header included; zero means the port's
 *	IB MTU. IPoIB keeps within what @lower carries. The rest is unused.
 * @provider: the provider's, from ib_dev_init() to ib_dev_cleanup()
 * @recv_cq: if ib_dev_init() sets it, the CQ that ethtool's coalescing moderates
 * @lower: the port's Ethernet device, or NULL on InfiniBand
 * @pd: the PD of every address handle
 * @send_queue_size: packets, for each transmit queue
 * @recv_queue_size: packets, for each receive queue
 * @qkey: the Q_Key of the link, from ib_dev_open() to ib_dev_stop()
 * @pkey: the P_Key of the link, with full membership
 * @pkey_index: its place in the port's table, from ib_dev_open() to ib_dev_stop()
 * @sgid_attr: the source GID, on RoCE an IPv6 link-local one, for the same time
 * @receive: takes a datagram whose ICRC and keys were right, and which came by
 *	@lower itself and not by a VLAN above it, in softirq context. The skb is
 *	not a clone, starts at the IPoIB header, has IPOIB_RX_HEADROOM and may
 *	be paged. @napi is the instance being polled, or NULL.
 */
struct ipoib_rdma_netdev {
	struct rdma_netdev rn;
	void *provider;
	struct ib_cq *recv_cq;

	struct net_device *lower;
	struct ib_pd *pd;
	u32 send_queue_size;
	u32 recv_queue_size;
	u32 qkey;
	u16 pkey;
	u16 pkey_index;
	const struct ib_gid_attr *sgid_attr;
	void (*receive)(struct net_device *dev, struct napi_struct *napi,
			struct sk_buff *skb, const struct ipoib_rx_info *info);
};

static inline struct ipoib_rdma_netdev *ipoib_rdma_netdev(const struct net_device *dev)
{
	return netdev_priv(dev);
}

/**
 * struct ib_ipoib_accel_ops - the datagram path of an IPoIB interface
 * @tag: IB_IPOIB_ACCEL_TAG
 * @create_netdev: allocates a net_device with a struct ipoib_rdma_netdev, or
 *	returns NULL. It must do no more: rtnetlink allocates without it.
 * @ib_dev_init: makes the UD QP, whose number it returns in @qpn. It may set
 *	hw_features, TSO limits and the real number of transmit queues, which
 *	is 1 on entry. If it fails it leaves @dev as it was, and that interface
 *	takes the plain path.
 * @ib_dev_cleanup: undoes @ib_dev_init
 * @ib_dev_open: starts traffic. IPoIB then wakes the transmit queues.
 * @ib_dev_stop: ends it: on return no upcall runs, and no ipoib_ah is held.
 *	IPoIB has stopped sending and has left its groups.
 * @send: consumes an skb that starts at the IPoIB header, and counts it in
 *	dev->tstats or as dropped. It runs under the lock of the skb's transmit
 *	queue, which it stops when the next packet might not fit, and wakes later.
 * @attach_mcast: lets the QP receive a group; @set_qkey comes with the
 *	broadcast group, the first to be joined. @lid is zero on RoCE.
 * @detach_mcast: undoes @attach_mcast
 *
 * All entries are required. All but @send are called under RTNL and may sleep.
 */
struct ib_ipoib_accel_ops {
	struct ib_ipoib_tag tag;

	struct net_device *(*create_netdev)(struct ib_device *device, const char *name,
					    void (*setup)(struct net_device *dev));
	int (*ib_dev_init)(struct net_device *dev, u32 *qpn);
	void (*ib_dev_cleanup)(struct net_device *dev);
	int (*ib_dev_open)(struct net_device *dev);
	void (*ib_dev_stop)(struct net_device *dev);
	void (*send)(struct net_device *dev, struct sk_buff *skb,
		     struct ipoib_ah *ah, u32 dqpn, u32 qkey);
	int (*attach_mcast)(struct net_device *dev, const union ib_gid *mgid,
			    u16 lid, bool set_qkey);
	int (*detach_mcast)(struct net_device *dev, const union ib_gid *mgid,
			    u16 lid);
};

/**
 * struct ib_pkey_table_ops - a P_Key table that no subnet manager fills
 * @tag: IB_PKEY_TABLE_TAG
 * @get: enters @pkey, which has bit 15 set, or counts one more user of it.
 *	Returns 0, or -ENOSPC if the table is full. On return query_pkey() shows
 *	the key, at an index that stays the same while it has a user.
 * @put: undoes one @get. The default key never leaves the table.
 *
 * Both are called under RTNL and may sleep. Both dispatch IB_EVENT_PKEY_CHANGE
 * if the table changed, and do not wait for the core's cache to follow.
 */
struct ib_pkey_table_ops {
	struct ib_ipoib_tag tag;

	int (*get)(struct ib_device *device, u32 port_num, u16 pkey);
	void (*put)(struct ib_device *device, u32 port_num, u16 pkey);
};

static inline const void *ib_ipoib_get_table(struct ib_device *device,
					     enum rdma_netdev_t type, size_t size)
{
	struct rdma_netdev_alloc_params params = {};
	const struct ib_ipoib_tag *tag;

	if (!device->ops.rdma_netdev_get_params ||
	    device->ops.rdma_netdev_get_params(device, rdma_start_port(device),
					       type, &params))
		return NULL;

	tag = params.param;
	if (!tag || tag->magic != type ||
	    tag->version != IB_IPOIB_ACCEL_VERSION || tag->size != size)
		return NULL;
	return tag;
}

/* Returns NULL if the provider has no table, or one of another version. */
static inline const struct ib_ipoib_accel_ops *
ib_get_ipoib_accel_ops(struct ib_device *device)
{
	return ib_ipoib_get_table(device, RDMA_NETDEV_IPOIB_ACCEL,
				  sizeof(struct ib_ipoib_accel_ops));
}

static inline const struct ib_pkey_table_ops *
ib_get_pkey_table_ops(struct ib_device *device)
{
	return ib_ipoib_get_table(device, RDMA_NETDEV_PKEY_TABLE,
				  sizeof(struct ib_pkey_table_ops));
}

#endif
