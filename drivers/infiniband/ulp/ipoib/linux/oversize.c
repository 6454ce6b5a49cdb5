// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Packets that are too long for their way: multicast in connected mode, unicast
 * that no connection takes, and those of a bond with a larger MTU than ours. The
 * route learns the path MTU. The packet goes in fragments, or draws ICMP. A VIF's
 * owner may ask to see to that itself.
 */
#include <linux/icmpv6.h>
#include <linux/random.h>
#include <net/dst_metadata.h>
#include <net/icmp.h>

#include <compat/gso.h>

#include "ipoib.h"

#define IPOIB_MAX_TOO_BIG	16

struct ipoib_too_big_cb {
	u32 mtu;
};

#define IPOIB_TOO_BIG_CB(skb)	((struct ipoib_too_big_cb *)(skb)->cb)

/* Under the transmit queue's lock. Consumes @skb, whose segments are the next to be sent. */
void ipoib_segment(struct ipoib_priv *priv, struct sk_buff *skb)
{
	struct sk_buff *first, *segment, *next;
	struct sk_buff_head segments;

	skb_dst_force(skb);
	first = skb_gso_segment(skb, 0);
	if (IS_ERR_OR_NULL(first)) {
		ipoib_host_drop(priv, skb, IPOIB_DROP_TOO_LONG);
		return;
	}

	__skb_queue_head_init(&segments);
	skb_list_walk_safe(first, segment, next)
		__skb_queue_tail(&segments, segment);
	ipoib_put_ahead(priv, &segments);
	consume_skb(skb);
}

static struct sk_buff *ipoib_copy_fragment(const struct sk_buff *skb,
					   const struct ipoib_fragment *fragment)
{
	const u32 link = sizeof(struct ipoib_link_header);
	struct sk_buff *copy;

	copy = netdev_alloc_skb(skb->dev, link + fragment->header_length + fragment->length);
	if (!copy)
		return NULL;

	copy->protocol = skb->protocol;
	copy->priority = skb->priority;
	skb_copy_queue_mapping(copy, skb);
	skb_copy_hash(copy, skb);
	skb_reset_mac_header(copy);
	skb_set_network_header(copy, link);

	skb_put_data(copy, skb->data, link);
	skb_put_data(copy, fragment->header, fragment->header_length);
	if (!skb_copy_bits(skb, link + fragment->offset, skb_put(copy, fragment->length),
			   fragment->length))
		return copy;
	kfree_skb(copy);
	return NULL;
}

/* Consumes @skb. */
static void ipoib_send_fragments(struct ipoib_priv *priv, struct sk_buff *skb,
				 const struct ipoib_oversize *packet)
{
	struct ipoib_fragment fragment;
	struct sk_buff_head fragments;
	struct sk_buff *copy;

	__skb_queue_head_init(&fragments);
	if (skb->ip_summed == CHECKSUM_PARTIAL && skb_checksum_help(skb))
		goto drop;

	while (ipoib_cut_fragment(packet, skb_queue_len(&fragments), &fragment)) {
		copy = ipoib_copy_fragment(skb, &fragment);
		if (!copy)
			goto drop;
		__skb_queue_tail(&fragments, copy);
	}

	ipoib_put_ahead(priv, &fragments);
	consume_skb(skb);
	return;

drop:
	__skb_queue_purge(&fragments);
	ipoib_host_drop(priv, skb, IPOIB_DROP_NO_ROOM);
}

static bool ipoib_owner_answers(const struct ipoib_priv *priv)
{
	return priv->vif_owner && priv->vif_owner->too_long;
}

/* The answer may leave by this very queue, so the service work sends it. */
static void ipoib_report_later(struct ipoib_priv *priv, struct sk_buff *skb, u32 mtu)
{
	bool answerable = ipoib_owner_answers(priv) || (skb_valid_dst(skb) && skb_dst_force(skb));

	if (!answerable || skb_queue_len_lockless(&priv->too_big) >= IPOIB_MAX_TOO_BIG) {
		ipoib_host_drop(priv, skb, IPOIB_DROP_TOO_LONG);
		return;
	}

	IPOIB_TOO_BIG_CB(skb)->mtu = mtu;
	skb_queue_tail(&priv->too_big, skb);
	ipoib_host_wake(priv);
}

void ipoib_host_too_big(struct ipoib_priv *priv, struct sk_buff *skb, u32 mtu)
{
	struct ipoib_oversize packet = {
		.length = skb->len - sizeof(packet.link),
		.mtu = mtu,
		.id = get_random_u32(),
		.consent = skb->ignore_df,
		.routed = skb_valid_dst(skb),
		.segmented = skb_is_gso(skb),
	};
	u32 path_mtu;

	if (ipoib_owner_answers(priv)) {
		ipoib_report_later(priv, skb, mtu);
		return;
	}

	memcpy(&packet.link, skb->data, sizeof(packet.link));
	if (skb_copy_bits(skb, sizeof(packet.link), packet.head,
			  min_t(u32, packet.length, sizeof(packet.head)))) {
		ipoib_host_drop(priv, skb, IPOIB_DROP_TOO_LONG);
		return;
	}

	path_mtu = ipoib_path_mtu(&packet);
	packet.segments_fit = packet.segmented && skb_gso_validate_network_len(skb, path_mtu);
	if (packet.routed)
		skb_dst_update_pmtu_no_confirm(skb, path_mtu);

	switch (ipoib_remedy_for(&packet)) {
	case IPOIB_SEGMENT:
		ipoib_segment(priv, skb);
		break;
	case IPOIB_FRAGMENT:
		ipoib_send_fragments(priv, skb, &packet);
		break;
	case IPOIB_REPORT:
		ipoib_report_later(priv, skb, path_mtu);
		break;
	}
}

void ipoib_report_too_big(struct ipoib_priv *priv)
{
	unsigned int budget = IPOIB_MAX_TOO_BIG;
	struct sk_buff *skb;

	while (budget-- && (skb = skb_dequeue(&priv->too_big))) {
		u32 mtu = IPOIB_TOO_BIG_CB(skb)->mtu;

		if (ipoib_owner_answers(priv)) {
			rcu_read_lock_bh();
			priv->vif_owner->too_long(priv->vif_owner, skb, mtu);
			rcu_read_unlock_bh();
			continue;
		}

		__skb_pull(skb, sizeof(struct ipoib_link_header));

		local_bh_disable();
		rcu_read_lock();
		if (skb->protocol == htons(ETH_P_IP))
			icmp_ndo_send(skb, ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED, htonl(mtu));
		else if (skb->protocol == htons(ETH_P_IPV6))
			icmpv6_ndo_send(skb, ICMPV6_PKT_TOOBIG, 0, mtu);
		rcu_read_unlock();
		local_bh_enable();

		ipoib_host_drop(priv, skb, IPOIB_DROP_TOO_LONG);
	}
}
