// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The core's buffers, as skbs. */
#include <linux/ipv6.h>
#include <linux/udp.h>

#include "rxe.h"

#define RXE_HEADROOM	(LL_MAX_HEADER + sizeof(struct ipv6hdr) + sizeof(struct udphdr))
/* More than this goes in pages, which need be neither contiguous nor zeroed. */
#define RXE_MOST_LINEAR	(SKB_WITH_OVERHEAD(SZ_2K) - RXE_HEADROOM)
#define RXE_GFP		(GFP_ATOMIC | __GFP_NOWARN)

static struct sk_buff *rxe_alloc_in_kept_pages(u32 bytes, u32 stride)
{
	struct sk_buff *skb = alloc_skb(RXE_HEADROOM, RXE_GFP);

	if (skb && !rxe_pages_append(skb, bytes, stride)) {
		dev_consume_skb_any(skb);
		return NULL;
	}
	return skb;
}

static struct sk_buff *rxe_alloc_in_new_pages(u32 bytes)
{
	struct sk_buff *skb;
	int err;

	skb = alloc_skb_with_frags(RXE_HEADROOM, bytes, PAGE_ALLOC_COSTLY_ORDER, &err, RXE_GFP);
	if (skb)
		skb->len = skb->data_len = bytes;
	return skb;
}

struct rxe_host_buffer *rxe_host_buffer_alloc(u32 packets, u32 stride)
{
	u32 bytes = packets * stride;
	struct sk_buff *skb;

	if (bytes <= RXE_MOST_LINEAR)
		skb = alloc_skb(RXE_HEADROOM + bytes, RXE_GFP);
	else
		skb = rxe_alloc_in_kept_pages(bytes, stride) ?: rxe_alloc_in_new_pages(bytes);
	if (!skb)
		return NULL;
	skb_reserve(skb, RXE_HEADROOM);
	if (!skb_is_nonlinear(skb))
		skb_put(skb, bytes);
	return rxe_buffer(skb);
}

void rxe_host_buffer_hold(struct rxe_host_buffer *buffer)
{
	skb_get(rxe_skb(buffer));
}

void rxe_host_buffer_put(struct rxe_host_buffer *buffer)
{
	dev_consume_skb_any(rxe_skb(buffer));
}

/* GRO may chain an skb for each packet. The bookmark is one of those, and where it begins. */
static struct sk_buff *rxe_find_in_chain(struct sk_buff *head, struct rxe_bookmark *bookmark,
					 u32 offset)
{
	struct sk_buff *skb = bookmark->piece;

	if (!skb || offset < bookmark->offset) {
		skb = skb_shinfo(head)->frag_list;
		bookmark->offset = skb_pagelen(head);
	}
	for (; skb && offset - bookmark->offset >= skb->len; skb = skb->next)
		bookmark->offset += skb->len;
	bookmark->piece = skb;
	return skb;
}

u8 *rxe_host_buffer_run(struct rxe_host_buffer *buffer, struct rxe_bookmark *bookmark,
			u32 offset, u32 *bytes)
{
	struct sk_buff *skb = rxe_skb(buffer);
	int i;

	if (skb_has_frag_list(skb) && offset >= skb_pagelen(skb)) {
		skb = rxe_find_in_chain(skb, bookmark, offset);
		offset -= bookmark->offset;
	}
	while (skb) {
		/* Only in a chain within the chain. */
		if (offset >= skb->len) {
			offset -= skb->len;
			skb = skb->next;
			continue;
		}
		if (offset < skb_headlen(skb)) {
			*bytes = skb_headlen(skb) - offset;
			return skb->data + offset;
		}
		offset -= skb_headlen(skb);

		for (i = 0; i < skb_shinfo(skb)->nr_frags; i++) {
			const skb_frag_t *frag = &skb_shinfo(skb)->frags[i];
			u8 *start = skb_frag_address_safe(frag);

			if (offset < skb_frag_size(frag)) {
				/* A NIC may have put it where the CPU cannot read. */
				*bytes = start ? skb_frag_size(frag) - offset : 0;
				return start ? start + offset : NULL;
			}
			offset -= skb_frag_size(frag);
		}
		skb = skb_shinfo(skb)->frag_list;
	}
	*bytes = 0;
	return NULL;
}
