/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What ib_ipoib offers a driver that puts Ethernet on top of it.
 *
 * That driver claims a parent interface as its PIF, and makes VIFs: children
 * with a QP each, whose received packets go to it and not to the stack. It sends
 * through a VIF as through any net_device.
 *
 * No bit of priv_flags is free, so IPoIB keeps both marks in its private data.
 * The functions that are only declared here need RTNL, unless they say otherwise.
 */
#ifndef E_IPOIB_H
#define E_IPOIB_H

#include <linux/netdevice.h>
#include <rdma/ib_verbs.h>

/**
 * struct eipoib_cb_data - skb->cb of a packet that a VIF has received
 * @rx.napi: the instance being polled
 * @rx.sqpn: the sender's UD QPN, even if a connection brought the packet
 * @rx.slid: stands for the sender's GID, as RoCE has no LIDs
 * @rx.data: what the VIF was made with
 *
 * GRO and tc's ingress would overwrite this before an rx_handler ran, so IPoIB
 * calls the upper driver directly. The stack has yet to see the packet, and needs
 * no part of skb->cb kept for it.
 */
struct eipoib_cb_data {
	struct {
		struct napi_struct *napi;
		u32 sqpn;
		u16 slid;
		u8 data[ETH_ALEN];
	} rx;
};

static_assert(sizeof(struct eipoib_cb_data) <= sizeof_field(struct sk_buff, cb));

#define IPOIB_HANDLER_CB(skb)	((struct eipoib_cb_data *)(skb)->cb)

/**
 * struct ipoib_vif_owner - the upper driver's side of one VIF
 * @slid: returns the 16 bits that stand for @sgid, or a negative errno to have
 *	the packet dropped. In a NAPI poll.
 * @receive: consumes a packet, in the same poll. It starts at the network
 *	header, may be paged, has room for an Ethernet header, and has its
 *	protocol, pkt_type and IPOIB_HANDLER_CB() set.
 * @release: the last call, under RTNL, while the VIF is being unregistered for
 *	whatever reason
 * @data: copied into each packet's IPOIB_HANDLER_CB()
 * @too_long: consumes a packet that was sent, link header and all, but exceeds
 *	the @mtu of its peer. With bottom halves off, under RCU, and free to
 *	send. If this is NULL, such packets are fragmented or dropped.
 */
struct ipoib_vif_owner {
	int (*slid)(struct ipoib_vif_owner *owner, const union ib_gid *sgid);
	void (*receive)(struct ipoib_vif_owner *owner, struct sk_buff *skb);
	void (*release)(struct ipoib_vif_owner *owner);
	u8 data[ETH_ALEN];
	void (*too_long)(struct ipoib_vif_owner *owner, struct sk_buff *skb, unsigned int mtu);
};

static inline void set_skb_oob_cb_data(struct sk_buff *skb, const struct ipoib_vif_owner *owner,
				       struct napi_struct *napi, u32 sqpn, u16 slid)
{
	struct eipoib_cb_data *cb = IPOIB_HANDLER_CB(skb);

	cb->rx.sqpn = sqpn;
	cb->rx.napi = napi;
	cb->rx.slid = slid;
	memcpy(cb->rx.data, owner->data, sizeof(cb->rx.data));
}

/* Marks any net_device as a PIF and returns its P_Key, or else a negative errno. */
int ipoib_pif_claim(struct net_device *dev, struct netlink_ext_ack *extack);
void ipoib_pif_release(struct net_device *pif);
/* The Ethernet device that it runs over, if on RoCE. The two are not linked as upper and lower. */
struct net_device *ipoib_pif_lower(const struct net_device *pif);
/* How many interfaces its port can run with one P_Key. */
unsigned int ipoib_pif_partition_places(const struct net_device *pif);
/* The longest packet for a group, or for a peer that takes no connection. In any context. */
unsigned int ipoib_pif_datagram_mtu(const struct net_device *pif);

/*
 * Returns a registered VIF that is down, or an ERR_PTR() without any call to
 * @owner. @name may hold a %d. The VIF's mode follows the PIF's.
 */
struct net_device *ipoib_vif_create(struct net_device *pif, struct net *net, const char *name,
				    u16 pkey, struct ipoib_vif_owner *owner);
/* Queues a VIF for unregister_netdevice_many(), unless it is on its way already. */
void ipoib_vif_destroy(struct net_device *vif, struct list_head *doomed);

#endif
