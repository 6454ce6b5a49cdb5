// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Packets between the stack and a data path, whichever it is. */
#include <linux/tcp.h>
#include <net/dst.h>

#include "ipoib.h"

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

/* Under the lock of the skb's transmit queue. */
void ipoib_transmit(struct ipoib_priv *priv, struct sk_buff *skb)
{
	struct ipoib_link_header header;
	u32 length = skb->len;

	if (!pskb_may_pull(skb, sizeof(header))) {
		ipoib_host_drop(priv, skb, IPOIB_DROP_ADDRESS);
		return;
	}

	if (skb_is_gso(skb) && skb_is_gso_tcp(skb))
		length = skb_tcp_all_headers(skb) + skb_shinfo(skb)->gso_size;

	memcpy(&header, skb->data, sizeof(header));
	ipoib_link_transmit(priv->link, skb, &header, length - sizeof(header));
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
