// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Packets between the stack and a data path, whichever it is. */
#include <linux/icmpv6.h>
#include <linux/tcp.h>
#include <net/dst.h>
#include <net/icmp.h>

#include "ipoib.h"

#define IPOIB_MAX_TOO_BIG	16

struct ipoib_too_big_cb {
	u32 mtu;
};

#define IPOIB_TOO_BIG_CB(skb)	((struct ipoib_too_big_cb *)(skb)->cb)

static int ipoib_create_header(struct sk_buff *skb, struct net_device *dev, unsigned short type,
			       const void *daddr, const void *saddr, unsigned int len)
{
	struct ipoib_link_header *header = skb_push(skb, sizeof(*header));
	__be16 protocol = htons(type);

	memset(header, 0, sizeof(*header));
	memcpy(header->protocol, &protocol, sizeof(protocol));
	if (!daddr)
		return -(int)sizeof(*header);

	memcpy(&header->destination, daddr, sizeof(header->destination));
	return sizeof(*header);
}

const struct header_ops ipoib_header_ops = {
	.create = ipoib_create_header,
};

static void ipoib_wake_held(struct ipoib_priv *priv)
{
	unsigned int queue;

	for_each_set_bit(queue, priv->held, priv->dev->num_tx_queues)
		if (test_and_clear_bit(queue, priv->held))
			netif_wake_subqueue(priv->dev, queue);
}

void ipoib_note_congestion(struct ipoib_priv *priv, bool begins)
{
	if (begins)
		atomic_inc(&priv->congested);
	else if (atomic_dec_and_test(&priv->congested))
		ipoib_wake_held(priv);
}

/*
 * The provider stops and wakes the same queues for its datagrams. So a queue is
 * stopped for a connection only when it brings a packet, which shows that the
 * provider has it running, and again whenever the provider has woken it.
 */
static void ipoib_hold_queue(struct ipoib_priv *priv, u16 queue)
{
	netif_stop_subqueue(priv->dev, queue);
	/* Whoever sees the bit must find the queue stopped. */
	smp_mb__before_atomic();
	set_bit(queue, priv->held);
	/* Pairs with atomic_dec_and_test() in ipoib_note_congestion(). */
	smp_mb__after_atomic();
	if (!atomic_read(&priv->congested))
		ipoib_wake_held(priv);
}

netdev_tx_t ipoib_start_xmit(struct sk_buff *skb, struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	struct ipoib_link_header header;
	u32 length = skb->len;

	if (unlikely(atomic_read(&priv->congested))) {
		ipoib_hold_queue(priv, skb_get_queue_mapping(skb));
		return NETDEV_TX_BUSY;
	}

	if (!pskb_may_pull(skb, sizeof(header))) {
		ipoib_host_drop(priv, skb, IPOIB_DROP_ADDRESS);
		return NETDEV_TX_OK;
	}

	if (skb_is_gso(skb) && skb_is_gso_tcp(skb))
		length = skb_tcp_all_headers(skb) + skb_shinfo(skb)->gso_size;

	memcpy(&header, skb->data, sizeof(header));
	ipoib_link_transmit(priv->link, skb, &header, length - sizeof(header));
	return NETDEV_TX_OK;
}

void ipoib_host_send_datagram(struct ipoib_priv *priv, struct sk_buff *skb,
			      struct ipoib_ah *ah, u32 qpn)
{
	__skb_pull(skb, sizeof(struct ipoib_address));
	skb_dst_drop(skb);
	priv->ops->send(priv->dev, skb, ah, qpn, priv->rn->qkey);
}

void ipoib_host_drop(struct ipoib_priv *priv, struct sk_buff *skb, enum ipoib_drop reason)
{
	static const char * const reasons[] = {
		[IPOIB_DROP_NO_CARRIER] = "no carrier",
		[IPOIB_DROP_PROTOCOL] = "a protocol that IPoIB does not carry",
		[IPOIB_DROP_ADDRESS] = "a bad destination",
		[IPOIB_DROP_TOO_LONG] = "too long",
		[IPOIB_DROP_UNREACHABLE] = "the peer is unreachable",
		[IPOIB_DROP_NO_ROOM] = "no room to wait",
	};

	ipoib_debug(priv, debug_level, "dropped a packet: %s\n", reasons[reason]);
	DEV_STATS_INC(priv->dev, tx_dropped);
	kfree_skb(skb);
}

void ipoib_host_keep(struct sk_buff *skb)
{
	skb_dst_force(skb);
}

/* The qdisc and packet sockets have seen it already, so it queues again only if it must. */
void ipoib_host_resend(struct ipoib_priv *priv, struct sk_buff *skb)
{
	u16 queue = skb_get_queue_mapping(skb);

	if (atomic_read(&priv->congested) || __netif_subqueue_stopped(priv->dev, queue))
		dev_queue_xmit(skb);
	else if (dev_direct_xmit(skb, queue) == NETDEV_TX_BUSY)
		DEV_STATS_INC(priv->dev, tx_dropped);
}

/* The ICMP message may leave by this very queue, so the service work sends it. */
void ipoib_host_too_big(struct ipoib_priv *priv, struct sk_buff *skb, u32 mtu)
{
	if (skb_queue_len_lockless(&priv->too_big) >= IPOIB_MAX_TOO_BIG || !skb_dst_force(skb)) {
		ipoib_host_drop(priv, skb, IPOIB_DROP_TOO_LONG);
		return;
	}

	IPOIB_TOO_BIG_CB(skb)->mtu = mtu;
	skb_queue_tail(&priv->too_big, skb);
	ipoib_host_wake(priv);
}

void ipoib_report_too_big(struct ipoib_priv *priv)
{
	unsigned int budget = IPOIB_MAX_TOO_BIG;
	struct sk_buff *skb;

	while (budget-- && (skb = skb_dequeue(&priv->too_big))) {
		u32 mtu = IPOIB_TOO_BIG_CB(skb)->mtu;

		__skb_pull(skb, sizeof(struct ipoib_link_header));

		local_bh_disable();
		rcu_read_lock();
		skb_dst_update_pmtu_no_confirm(skb, mtu);
		if (skb->protocol == htons(ETH_P_IP))
			icmp_ndo_send(skb, ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED, htonl(mtu));
		else if (skb->protocol == htons(ETH_P_IPV6))
			icmpv6_ndo_send(skb, ICMPV6_PKT_TOOBIG, 0, mtu);
		rcu_read_unlock();
		local_bh_enable();

		ipoib_host_drop(priv, skb, IPOIB_DROP_TOO_LONG);
	}
}

void ipoib_receive(struct net_device *dev, struct napi_struct *napi,
		   struct sk_buff *skb, const struct ipoib_rx_info *info)
{
	if (!napi) {
		ipoib_backlog_add(ipoib_priv(dev), skb, info);
		return;
	}

	if (!pskb_may_pull(skb, IPOIB_HEADER_LEN)) {
		DEV_STATS_INC(dev, rx_length_errors);
		goto drop;
	}

	memcpy(&skb->protocol, skb->data, sizeof(skb->protocol));
	switch (ipoib_classify(ipoib_dev_address(dev), ntohs(skb->protocol),
			       (const struct ipoib_gid *)&info->sgid, info->sqpn,
			       (const struct ipoib_gid *)&info->dgid)) {
	case IPOIB_FOR_HOST:
		skb->pkt_type = PACKET_HOST;
		break;
	case IPOIB_FOR_GROUP:
		skb->pkt_type = PACKET_MULTICAST;
		DEV_STATS_INC(dev, multicast);
		break;
	case IPOIB_FOR_ALL:
		skb->pkt_type = PACKET_BROADCAST;
		break;
	case IPOIB_OWN_ECHO:
		consume_skb(skb);
		return;
	case IPOIB_OFF_LINK:
	case IPOIB_BAD_PROTOCOL:
		goto drop;
	}

	/* Packet sockets and GRO expect a whole link header. */
	memset(skb_push(skb, IPOIB_RX_HEADROOM), 0, IPOIB_RX_HEADROOM);
	skb_reset_mac_header(skb);
	__skb_pull(skb, sizeof(struct ipoib_link_header));
	skb->dev = dev;
	dev_sw_netstats_rx_add(dev, skb->len);

	if (ipoib_priv(dev)->vif_owner)
		ipoib_vif_receive(ipoib_priv(dev), napi, skb, info);
	else
		napi_gro_receive(napi, skb);
	return;

drop:
	DEV_STATS_INC(dev, rx_dropped);
	kfree_skb(skb);
}
