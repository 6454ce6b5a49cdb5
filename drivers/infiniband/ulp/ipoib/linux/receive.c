// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Packets from a data path or a connection to the stack, or to a VIF's owner.
 *
 * Those that arrive outside NAPI wait in a backlog. There are as many as CPUs, but
 * a packet's sender chooses among them: its completions may come on one CPU after
 * another.
 *
 * A VIF's owner must be told the sender's GID, and on InfiniBand a datagram may
 * have only a LID. It then waits among the strangers while the core asks whose.
 */
#include <linux/jhash.h>

#include "ipoib.h"

#define IPOIB_MAX_BACKLOG	1024
#define IPOIB_MAX_STRANGERS	256

struct ipoib_backlog {
	struct napi_struct napi;
	struct sk_buff_head packets;	/* each with its struct ipoib_rx_info in cb */
} ____cacheline_aligned_in_smp;

static_assert(sizeof(struct ipoib_rx_info) <= sizeof_field(struct sk_buff, cb));

static void ipoib_refuse(struct ipoib_priv *priv, struct sk_buff *skb)
{
	DEV_STATS_INC(priv->dev, rx_dropped);
	kfree_skb(skb);
}

/* Consumes @skb. Returns whether the queue had room. */
static bool ipoib_enqueue(struct ipoib_priv *priv, struct sk_buff_head *queue, u32 limit,
			  struct sk_buff *skb, const struct ipoib_rx_info *info)
{
	if (skb_queue_len_lockless(queue) >= limit) {
		ipoib_refuse(priv, skb);
		return false;
	}
	memcpy(skb->cb, info, sizeof(*info));
	skb_queue_tail(queue, skb);
	return true;
}

static struct sk_buff *ipoib_dequeue(struct sk_buff_head *queue, struct ipoib_rx_info *info)
{
	struct sk_buff *skb = skb_dequeue(queue);

	if (skb) {
		memcpy(info, skb->cb, sizeof(*info));
		memset(skb->cb, 0, sizeof(*info));
	}
	return skb;
}

static int ipoib_backlog_poll(struct napi_struct *napi, int budget)
{
	struct ipoib_backlog *backlog = container_of(napi, struct ipoib_backlog, napi);
	struct ipoib_rx_info info;
	struct sk_buff *skb;
	int done;

	for (done = 0; done < budget && (skb = ipoib_dequeue(&backlog->packets, &info)); done++)
		ipoib_receive(napi->dev, napi, skb, &info);
	if (done < budget)
		napi_complete_done(napi, done);
	return done;
}

/* With bottom halves off. */
static void ipoib_backlog_add(struct ipoib_priv *priv, struct sk_buff *skb,
			      const struct ipoib_rx_info *info)
{
	u32 sender = jhash(&info->sgid, sizeof(info->sgid), info->sqpn);
	u32 index = reciprocal_scale(sender, num_possible_cpus());
	struct ipoib_backlog *backlog = &priv->backlogs[index];

	if (ipoib_enqueue(priv, &backlog->packets, IPOIB_MAX_BACKLOG, skb, info))
		napi_schedule(&backlog->napi);
}

/* Fills in the sender's GID, or else consumes @skb. */
static bool ipoib_name_sender(struct ipoib_priv *priv, struct sk_buff *skb,
			      struct ipoib_rx_info *info)
{
	struct ipoib_ah *way_back;
	bool pending;

	rcu_read_lock();
	way_back = ipoib_link_sender(priv->link, info->slid, &pending);
	if (way_back)
		info->sgid = way_back->dgid;
	else if (pending)
		ipoib_enqueue(priv, &priv->strangers, IPOIB_MAX_STRANGERS, skb, info);
	else
		ipoib_refuse(priv, skb);
	rcu_read_unlock();
	return way_back;
}

/* After the core's service. Those whose sender is still unknown come back. */
void ipoib_receive_strangers(struct ipoib_priv *priv)
{
	u32 count = skb_queue_len_lockless(&priv->strangers);
	struct ipoib_rx_info info;
	struct sk_buff *skb;

	local_bh_disable();
	while (count-- && (skb = ipoib_dequeue(&priv->strangers, &info)))
		ipoib_backlog_add(priv, skb, &info);
	local_bh_enable();
}

static void ipoib_vif_receive(struct ipoib_priv *priv, struct napi_struct *napi,
			      struct sk_buff *skb, const struct ipoib_rx_info *info)
{
	struct ipoib_vif_owner *owner = priv->vif_owner;
	int slid = owner->slid(owner, &info->sgid);

	if (slid < 0) {
		ipoib_refuse(priv, skb);
		return;
	}

	set_skb_oob_cb_data(skb, owner, napi, info->sqpn, slid);
	owner->receive(owner, skb);
}

void ipoib_receive(struct net_device *dev, struct napi_struct *napi,
		   struct sk_buff *skb, const struct ipoib_rx_info *info)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	struct ipoib_rx_info named;

	if (!napi) {
		ipoib_backlog_add(priv, skb, info);
		return;
	}

	if (priv->vif_owner && !info->sgid.global.subnet_prefix) {
		named = *info;
		info = &named;
		if (!ipoib_name_sender(priv, skb, &named))
			return;
	}

	if (!pskb_may_pull(skb, IPOIB_HEADER_LEN)) {
		DEV_STATS_INC(dev, rx_length_errors);
		goto drop;
	}

	memcpy(&skb->protocol, skb->data, sizeof(skb->protocol));
	switch (ipoib_link_classify(priv->link, ipoib_dev_address(dev), ntohs(skb->protocol),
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

	if (priv->vif_owner)
		ipoib_vif_receive(priv, napi, skb, info);
	else
		napi_gro_receive(napi, skb);
	return;

drop:
	ipoib_refuse(priv, skb);
}

int ipoib_receive_init(struct ipoib_priv *priv)
{
	unsigned int i;

	skb_queue_head_init(&priv->strangers);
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
void ipoib_receive_cleanup(struct ipoib_priv *priv)
{
	unsigned int i;

	for (i = 0; i < num_possible_cpus(); i++) {
		struct ipoib_backlog *backlog = &priv->backlogs[i];

		napi_disable(&backlog->napi);
		__netif_napi_del(&backlog->napi);
		skb_queue_purge(&backlog->packets);
	}
	synchronize_net();
	skb_queue_purge(&priv->strangers);
	kvfree(priv->backlogs);
}
