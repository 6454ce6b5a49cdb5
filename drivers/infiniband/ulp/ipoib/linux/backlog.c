// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * NAPI for packets that arrive outside it, from the plain path and from
 * connections: each CPU has a queue, whose poll delivers them.
 */
#include "ipoib.h"

#define IPOIB_MAX_BACKLOG	1024

struct ipoib_backlog {
	struct napi_struct napi;
	struct sk_buff_head packets;	/* each with its struct ipoib_rx_info in cb */
};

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
	struct ipoib_backlog *backlog = this_cpu_ptr(priv->backlog);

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
	int cpu;

	priv->backlog = alloc_percpu(struct ipoib_backlog);
	if (!priv->backlog)
		return -ENOMEM;

	for_each_possible_cpu(cpu) {
		struct ipoib_backlog *backlog = per_cpu_ptr(priv->backlog, cpu);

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
	int cpu;

	for_each_possible_cpu(cpu) {
		struct ipoib_backlog *backlog = per_cpu_ptr(priv->backlog, cpu);

		napi_disable(&backlog->napi);
		__netif_napi_del(&backlog->napi);
		skb_queue_purge(&backlog->packets);
	}
	synchronize_net();
	free_percpu(priv->backlog);
}
