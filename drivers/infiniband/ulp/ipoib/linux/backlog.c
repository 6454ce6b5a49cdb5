// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * NAPI for packets that arrive outside it, from the plain path and from
 * connections. There are as many queues as CPUs, but a packet's sender chooses
 * among them: its completions may come on one CPU after another.
 */
#include <linux/jhash.h>

#include "ipoib.h"

#define IPOIB_MAX_BACKLOG	1024

struct ipoib_backlog {
	struct napi_struct napi;
	struct sk_buff_head packets;	/* each with its struct ipoib_rx_info in cb */
} ____cacheline_aligned_in_smp;

static_assert(sizeof(struct ipoib_rx_info) <= sizeof_field(struct sk_buff, cb));

static int ipoib_backlog_poll(struct napi_struct *napi, int budget)
{
	struct ipoib_backlog *backlog = container_of(napi, struct ipoib_backlog, napi);
	struct ipoib_rx_info info;
	struct sk_buff *skb;
	int done;

	for (done = 0; done < budget && (skb = skb_dequeue(&backlog->packets)); done++) {
		memcpy(&info, skb->cb, sizeof(info));
		memset(skb->cb, 0, sizeof(info));
		ipoib_receive(napi->dev, napi, skb, &info);
	}
	if (done < budget)
		napi_complete_done(napi, done);
	return done;
}

/* With bottom halves off. */
void ipoib_backlog_add(struct ipoib_priv *priv, struct sk_buff *skb,
		       const struct ipoib_rx_info *info)
{
	u32 sender = jhash(&info->sgid, sizeof(info->sgid), info->sqpn);
	u32 index = reciprocal_scale(sender, num_possible_cpus());
	struct ipoib_backlog *backlog = &priv->backlogs[index];

	if (skb_queue_len_lockless(&backlog->packets) >= IPOIB_MAX_BACKLOG) {
		DEV_STATS_INC(priv->dev, rx_dropped);
		kfree_skb(skb);
		return;
	}

	memcpy(skb->cb, info, sizeof(*info));
	skb_queue_tail(&backlog->packets, skb);
	napi_schedule(&backlog->napi);
}

int ipoib_backlog_create(struct ipoib_priv *priv)
{
	unsigned int i;

	priv->backlogs = kvcalloc(num_possible_cpus(), sizeof(*priv->backlogs),
				  GFP_KERNEL_ACCOUNT);
	if (!priv->backlogs)
		return -ENOMEM;

	for (i = 0; i < num_possible_cpus(); i++) {
		struct ipoib_backlog *backlog = &priv->backlogs[i];

		skb_queue_head_init(&backlog->packets);
		/* There is no hardware behind it for a socket to poll. */
		set_bit(NAPI_STATE_NO_BUSY_POLL, &backlog->napi.state);
		netif_napi_add(priv->dev, &backlog->napi, ipoib_backlog_poll);
		napi_enable(&backlog->napi);
	}
	return 0;
}

/* Once nothing is added any more. */
void ipoib_backlog_destroy(struct ipoib_priv *priv)
{
	unsigned int i;

	for (i = 0; i < num_possible_cpus(); i++) {
		struct ipoib_backlog *backlog = &priv->backlogs[i];

		napi_disable(&backlog->napi);
		__netif_napi_del(&backlog->napi);
		skb_queue_purge(&backlog->packets);
	}
	synchronize_net();
	kvfree(priv->backlogs);
}
