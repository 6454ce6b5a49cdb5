// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Pages for batches. Most distributions' kernels zero each page that they hand
 * out, which costs as much as a batch's CRC. So a CPU that sends keeps a
 * reference to a few large pages, and uses one again when no skb has it any
 * more. It takes the first that is free, which is the likeliest to be in its
 * cache. Every CPU's pages are let go each second, so an idle driver has none.
 *
 * A page keeps what was last in it. The core writes each byte that it sends.
 */
#include "rxe.h"

#define RXE_PAGE_BYTES	(PAGE_SIZE > SZ_32K ? PAGE_SIZE : SZ_32K)
#define RXE_PAGE_ORDER	get_order(RXE_PAGE_BYTES)
#define RXE_KEPT_PAGES	(SZ_1M / RXE_PAGE_BYTES)

struct rxe_kept_pages {
	spinlock_t lock;
	struct page *pages[RXE_KEPT_PAGES];
	struct page *open;	/* one of those, with room from @used on */
	u32 used;
};

static void rxe_pages_release(struct work_struct *work);

static DEFINE_PER_CPU(struct rxe_kept_pages, rxe_kept_pages) = {
	.lock = __SPIN_LOCK_UNLOCKED(rxe_kept_pages.lock),
};

static DECLARE_DELAYED_WORK(rxe_pages_work, rxe_pages_release);

static void rxe_pages_release(struct work_struct *work)
{
	int cpu, i;

	for_each_possible_cpu(cpu) {
		struct rxe_kept_pages *kept = per_cpu_ptr(&rxe_kept_pages, cpu);

		spin_lock_irq(&kept->lock);
		for (i = 0; i < RXE_KEPT_PAGES && kept->pages[i]; i++) {
			put_page(kept->pages[i]);
			kept->pages[i] = NULL;
		}
		kept->open = NULL;
		spin_unlock_irq(&kept->lock);
	}
}

/* NULL if all are in use, or memory is short: __GFP_NOMEMALLOC spares the emergency reserve. */
static struct page *rxe_free_page(struct rxe_kept_pages *kept)
{
	int i;

	for (i = 0; i < RXE_KEPT_PAGES; i++) {
		if (!kept->pages[i]) {
			queue_delayed_work(rxe_workqueue, &rxe_pages_work, HZ);
			kept->pages[i] = alloc_pages(GFP_NOWAIT | __GFP_COMP | __GFP_NOWARN |
						     __GFP_NOMEMALLOC, RXE_PAGE_ORDER);
			return kept->pages[i];
		}
		if (page_ref_count(kept->pages[i]) == 1)
			return kept->pages[i];
	}
	return NULL;
}

/*
 * Appends @bytes of room to @skb, as fragments that end between packets of
 * @stride if they can. False if it has appended fewer.
 */
bool rxe_pages_append(struct sk_buff *skb, u32 bytes, u32 stride)
{
	struct rxe_kept_pages *kept = raw_cpu_ptr(&rxe_kept_pages);
	unsigned long flags;

	stride = min_t(u32, stride, RXE_PAGE_BYTES);
	spin_lock_irqsave(&kept->lock, flags);
	while (bytes) {
		u32 part;

		if (!kept->open || RXE_PAGE_BYTES - kept->used < stride ||
		    page_ref_count(kept->open) == 1) {
			kept->open = rxe_free_page(kept);
			kept->used = 0;
			if (!kept->open)
				break;
		}
		part = min_t(u32, bytes, rounddown(RXE_PAGE_BYTES - kept->used, stride));
		get_page(kept->open);
		skb_add_rx_frag(skb, skb_shinfo(skb)->nr_frags, kept->open, kept->used, part, part);
		kept->used += SKB_DATA_ALIGN(part);
		bytes -= part;
	}
	spin_unlock_irqrestore(&kept->lock, flags);
	return !bytes;
}

void rxe_pages_exit(void)
{
	cancel_delayed_work_sync(&rxe_pages_work);
	rxe_pages_release(NULL);
}
