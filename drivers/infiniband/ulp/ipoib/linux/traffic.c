// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Packets from the stack to a data path, whichever it is. */
#include <linux/ipv6.h>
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

/* ARP, or what looks like neighbour discovery. */
static bool ipoib_seeks_neighbour(struct sk_buff *skb)
{
	const struct ipv6hdr *ip;
	struct ipv6hdr copy;

	if (skb->protocol != htons(ETH_P_IPV6))
		return skb->protocol == htons(ETH_P_ARP);
	ip = skb_header_pointer(skb, sizeof(struct ipoib_link_header), sizeof(copy), &copy);
	return ip && ip->nexthdr == IPPROTO_ICMPV6 && ip->hop_limit == U8_MAX;
}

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
	if (ipoib_seeks_neighbour(skb))
		ipoib_link_doubt(priv->link, &header.destination.gid);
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
