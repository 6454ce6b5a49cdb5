// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The core's buffers, as skbs. */
#include <linux/ipv6.h>
#include <linux/udp.h>

#include "rxe.h"

#define RXE_HEADROOM	(LL_MAX_HEADER + sizeof(struct ipv6hdr) + sizeof(struct udphdr))
/* More than this goes in pages, which need not be contiguous. */
#define RXE_MOST_LINEAR	(SKB_WITH_OVERHEAD(PAGE_SIZE) - RXE_HEADROOM)

struct rxe_host_buffer *rxe_host_buffer_alloc(u32 bytes)
{
	u32 linear = bytes <= RXE_MOST_LINEAR ? bytes : 0;
	struct sk_buff *skb;
	int err;

	skb = alloc_skb_with_frags(RXE_HEADROOM + linear, bytes - linear, PAGE_ALLOC_COSTLY_ORDER,
				   &err, GFP_ATOMIC | __GFP_NOWARN);
	if (!skb)
		return NULL;
	skb_reserve(skb, RXE_HEADROOM);
	skb_put(skb, linear);
	skb->data_len = bytes - linear;
	skb->len = bytes;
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

u8 *rxe_host_buffer_run(struct rxe_host_buffer *buffer, u32 offset, u32 *bytes)
{
	struct sk_buff *skb = rxe_skb(buffer);
	int i;

	while (skb) {
		/* Only an skb on a frag_list gets here, since @offset is in the buffer. */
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
