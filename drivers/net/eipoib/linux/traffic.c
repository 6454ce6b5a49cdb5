// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Frames and packets: taking link headers off, asking the core, and putting others on. */
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <linux/random.h>

#include <compat/gso.h>

#include "eipoib.h"

u32 eipoib_host_mtu(const struct eipoib_priv *priv, bool connection)
{
	u32 mtu = READ_ONCE(priv->pif->mtu);

	return connection ? mtu : min(mtu, ipoib_pif_datagram_mtu(priv->pif));
}

bool eipoib_host_is_on_ipoib(const struct eipoib_priv *priv, u32 ip)
{
	struct net_device *owner;
	bool found;

	rcu_read_lock();
	owner = __ip_dev_find(dev_net(priv->pif), htonl(ip), false);
	found = owner && owner->type == ARPHRD_INFINIBAND;
	rcu_read_unlock();
	return found;
}

u32 eipoib_host_random(void)
{
	return get_random_u32();
}

u32 eipoib_host_length(const struct sk_buff *skb)
{
	return skb->len;
}

bool eipoib_host_read(const struct sk_buff *skb, u32 offset, void *to, u32 bytes)
{
	return offset <= skb->len && !skb_copy_bits(skb, offset, to, bytes);
}

u8 *eipoib_host_edit(struct sk_buff *skb, u32 room)
{
	if (skb_is_gso(skb) || skb_linearize(skb) || pskb_expand_head(skb, 0, room, GFP_ATOMIC))
		return NULL;
	if (skb->ip_summed == CHECKSUM_PARTIAL && skb_checksum_help(skb))
		return NULL;

	skb->ip_summed = CHECKSUM_NONE;
	return skb->data;
}

void eipoib_host_resize(struct sk_buff *skb, u32 length)
{
	if (length > skb->len)
		skb_put(skb, length - skb->len);
	else
		skb_trim(skb, length);
}

static void eipoib_count_drop(struct eipoib_priv *priv, enum eipoib_direction direction,
			      enum eipoib_fate fate)
{
	if (atomic_long_inc_return(&priv->drops[direction][fate]) == 1 && direction == EIPOIB_TX &&
	    fate == EIPOIB_TABLE_FULL)
		netdev_notice(priv->dev, "no room for another station or VLAN; see max_vifs\n");
	if (direction == EIPOIB_TX)
		DEV_STATS_INC(priv->dev, tx_dropped);
	else
		DEV_STATS_INC(priv->dev, rx_dropped);
}

static void eipoib_discard(struct eipoib_priv *priv, struct sk_buff *skb,
			   enum eipoib_direction direction, enum eipoib_fate fate)
{
	if (fate == EIPOIB_ABSORB) {
		consume_skb(skb);
	} else {
		eipoib_count_drop(priv, direction, fate);
		kfree_skb(skb);
	}
}

static void eipoib_send(struct eipoib_priv *priv, struct sk_buff *skb, u16 protocol,
			const struct eipoib_departure *departure)
{
	unsigned int bytes = ETH_HLEN + skb->len;

	if (skb_cow_head(skb, EIPOIB_LINK_HEADER)) {
		eipoib_discard(priv, skb, EIPOIB_TX, EIPOIB_NO_MEMORY);
		return;
	}

	__vlan_hwaccel_clear_tag(skb);
	skb->dev = departure->vif->dev;
	skb->protocol = htons(protocol);
	dev_hard_header(skb, skb->dev, protocol, &departure->destination, NULL, skb->len);

	/* A qdisc that discards everything reports only congestion. */
	if (dev_queue_xmit(skb) == NET_XMIT_SUCCESS)
		dev_sw_netstats_tx_add(priv->dev, 1, bytes);
	else
		eipoib_count_drop(priv, EIPOIB_TX, EIPOIB_NO_LINK);
}

/* With room for the header of either link. */
static struct sk_buff *eipoib_new_packet(struct eipoib_priv *priv, enum eipoib_direction direction,
					 const void *packet, u32 bytes)
{
	struct sk_buff *skb = netdev_alloc_skb(priv->dev, bytes);

	BUILD_BUG_ON(NET_SKB_PAD < EIPOIB_LINK_HEADER);
	if (skb)
		skb_put_data(skb, packet, bytes);
	else
		eipoib_count_drop(priv, direction, EIPOIB_NO_MEMORY);
	return skb;
}

void eipoib_host_send(struct eipoib_priv *priv, const struct eipoib_departure *departure,
		      u16 protocol, const void *packet, u32 bytes)
{
	struct sk_buff *skb = eipoib_new_packet(priv, EIPOIB_TX, packet, bytes);

	if (!skb)
		return;
	skb_reset_network_header(skb);
	eipoib_send(priv, skb, protocol, departure);
}

/* Returns a list of packets that start at their network headers, or NULL. */
static struct sk_buff *eipoib_segment(struct eipoib_priv *priv, struct sk_buff *skb)
{
	struct sk_buff *segments = skb_gso_segment(skb, 0);

	if (IS_ERR_OR_NULL(segments)) {
		eipoib_discard(priv, skb, EIPOIB_TX,
			       PTR_ERR(segments) == -ENOMEM ? EIPOIB_NO_MEMORY : EIPOIB_MALFORMED);
		return NULL;
	}
	consume_skb(skb);
	return segments;
}

static void eipoib_send_long(struct eipoib_priv *priv, struct sk_buff *skb, u16 protocol,
			     const struct eipoib_departure *departure)
{
	const struct eipoib_station *station = &departure->vif->station;
	struct sk_buff *packets = skb, *next;

	skb->protocol = htons(protocol);
	if (skb_is_gso(skb))
		packets = eipoib_segment(priv, skb);

	skb_list_walk_safe(packets, skb, next) {
		skb_mark_not_on_list(skb);
		eipoib_discard(priv, skb, EIPOIB_TX,
			       eipoib_core_too_long(priv->core, skb, protocol, station, departure));
	}
}

/* A peer has refused a connection, or takes less over it than we send. */
void eipoib_returned(struct ipoib_vif_owner *owner, struct sk_buff *skb, unsigned int mtu)
{
	struct eipoib_departure departure = {
		.vif = container_of(owner, struct eipoib_vif, owner),
		.mtu = mtu,
	};

	memcpy(&departure.destination, skb->data, sizeof(departure.destination));
	__skb_pull(skb, EIPOIB_LINK_HEADER);
	eipoib_send_long(departure.vif->priv, skb, ntohs(skb->protocol), &departure);
}

static bool eipoib_fits(const struct sk_buff *skb, u32 mtu)
{
	return skb_is_gso(skb) ? skb_gso_validate_network_len(skb, mtu) : skb->len <= mtu;
}

/* @skb starts after its Ethernet header. */
static void eipoib_transmit(struct eipoib_priv *priv, struct sk_buff *skb)
{
	const struct ethhdr *header = eth_hdr(skb);
	struct eipoib_frame frame = {
		.protocol = ntohs(header->h_proto),
		.vlan = skb_vlan_tag_present(skb) ? skb_vlan_tag_get_id(skb) : 0,
	};
	struct eipoib_departure departure;
	enum eipoib_fate fate;

	memcpy(&frame.destination, header->h_dest, ETH_ALEN);
	memcpy(&frame.source, header->h_source, ETH_ALEN);

	fate = eipoib_core_transmit(priv->core, skb, &frame, eipoib_now(), &departure);
	if (fate == EIPOIB_PASS && eipoib_fits(skb, departure.mtu)) {
		eipoib_send(priv, skb, frame.protocol, &departure);
	} else if (fate == EIPOIB_PASS) {
		eipoib_send_long(priv, skb, frame.protocol, &departure);
	} else if (fate == EIPOIB_WAIT) {
		skb_queue_tail(&priv->waiting, skb);
		/* The service may have come and gone since the core answered. */
		eipoib_host_wake(priv);
	} else {
		eipoib_discard(priv, skb, EIPOIB_TX, fate);
	}
}

netdev_tx_t eipoib_start_xmit(struct sk_buff *skb, struct net_device *dev)
{
	struct eipoib_priv *priv = netdev_priv(dev);

	if (!pskb_may_pull(skb, ETH_HLEN) ||
	    (skb->ip_summed == CHECKSUM_PARTIAL && skb_checksum_start_offset(skb) < ETH_HLEN)) {
		eipoib_discard(priv, skb, EIPOIB_TX, EIPOIB_MALFORMED);
		return NETDEV_TX_OK;
	}

	skb_reset_mac_header(skb);
	__skb_pull(skb, ETH_HLEN);
	skb_reset_network_header(skb);
	eipoib_transmit(priv, skb);
	return NETDEV_TX_OK;
}

/* After a service. A frame whose VIF is still to be made goes back to wait. */
void eipoib_send_waiting(struct eipoib_priv *priv)
{
	u32 left = skb_queue_len_lockless(&priv->waiting);
	struct sk_buff *skb;

	while (left-- && (skb = skb_dequeue(&priv->waiting))) {
		rcu_read_lock_bh();
		if (netif_running(priv->dev))
			eipoib_transmit(priv, skb);
		else
			eipoib_discard(priv, skb, EIPOIB_TX, EIPOIB_NO_LINK);
		rcu_read_unlock_bh();
	}
}

static bool eipoib_listens(const struct eipoib_priv *priv)
{
	return netif_running(priv->dev) && netif_carrier_ok(priv->dev);
}

/* Makes a network packet a frame that the interface has received. With bottom halves off. */
static void eipoib_enframe(struct eipoib_priv *priv, struct sk_buff *skb,
			   const struct eipoib_frame *frame)
{
	struct ethhdr *header = skb_push(skb, ETH_HLEN);

	memcpy(header->h_dest, &frame->destination, ETH_ALEN);
	memcpy(header->h_source, &frame->source, ETH_ALEN);
	header->h_proto = htons(frame->protocol);
	if (frame->vlan)
		__vlan_hwaccel_put_tag(skb, htons(ETH_P_8021Q), frame->vlan);

	dev_sw_netstats_rx_add(priv->dev, skb->len);
	if (is_multicast_ether_addr(header->h_dest))
		DEV_STATS_INC(priv->dev, multicast);
	skb->pkt_type = PACKET_HOST;
	skb->protocol = eth_type_trans(skb, priv->dev);
}

int eipoib_slid(struct ipoib_vif_owner *owner, const union ib_gid *sgid)
{
	struct eipoib_priv *priv = container_of(owner, struct eipoib_vif, owner)->priv;
	int slid = eipoib_core_slid(priv->core, (const struct eipoib_gid *)sgid, eipoib_now());

	if (slid < 0)
		eipoib_count_drop(priv, EIPOIB_RX, EIPOIB_TABLE_FULL);
	return slid;
}

void eipoib_receive(struct ipoib_vif_owner *owner, struct sk_buff *skb)
{
	struct eipoib_vif *vif = container_of(owner, struct eipoib_vif, owner);
	const struct eipoib_cb_data *cb = IPOIB_HANDLER_CB(skb);
	struct eipoib_priv *priv = vif->priv;
	struct eipoib_arrival arrival = {
		.vif = vif,
		.napi = cb->rx.napi,
		.station.vlan = vif->station.vlan,
		.mtu = READ_ONCE(priv->bridge_mtu),
		.cast = skb->pkt_type == PACKET_BROADCAST ? EIPOIB_BROADCAST :
			skb->pkt_type == PACKET_MULTICAST ? EIPOIB_MULTICAST : EIPOIB_UNICAST,
		.sqpn = cb->rx.sqpn,
		.slid = cb->rx.slid,
		.protocol = ntohs(skb->protocol),
	};
	enum eipoib_fate fate = EIPOIB_NO_LINK;
	struct eipoib_frame frame;

	memcpy(&arrival.station.mac, cb->rx.data, ETH_ALEN);
	if (eipoib_listens(priv))
		fate = eipoib_core_receive(priv->core, skb, &arrival, eipoib_now(), &frame);
	if (fate != EIPOIB_PASS) {
		eipoib_discard(priv, skb, EIPOIB_RX, fate);
		return;
	}

	memset(skb->cb, 0, sizeof(skb->cb));
	eipoib_enframe(priv, skb, &frame);
	napi_gro_receive(arrival.napi, skb);
}

void eipoib_host_inject(struct eipoib_priv *priv, struct napi_struct *napi,
			const struct eipoib_frame *frame, const void *packet, u32 bytes)
{
	struct sk_buff *skb;

	if (!eipoib_listens(priv))
		return;

	skb = eipoib_new_packet(priv, EIPOIB_RX, packet, bytes);
	if (!skb)
		return;

	local_bh_disable();
	eipoib_enframe(priv, skb, frame);
	if (napi)
		napi_gro_receive(napi, skb);
	else
		netif_rx(skb);
	local_bh_enable();
}
