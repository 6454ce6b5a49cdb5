// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The transmit queues, which keep each flow in order.
 *
 * A flow has one queue. Some packets are taken from it but not sent at once: those
 * that waited for a path or a connection, and the pieces of one that was cut up.
 * They go on the queue's list "ahead", and the queue takes nothing new until that
 * list is empty. The queue's own lock guards it.
 */
#include <linux/ip.h>
#include <linux/jhash.h>
#include <net/ipv6.h>
#include <net/sock.h>

#include "ipoib.h"

/*
 * An unconnected socket may leave the hash to the flow dissector, which finds no
 * ports in a fragment. Its long and its short datagrams would then part ways.
 */
static void ipoib_hash_by_socket(struct sk_buff *skb)
{
	u32 peer;

	if (!skb->sk || skb->l4_hash || skb->sw_hash)
		return;

	if (skb->protocol == htons(ETH_P_IP) && pskb_network_may_pull(skb, sizeof(struct iphdr)))
		peer = (__force u32)ip_hdr(skb)->daddr;
	else if (skb->protocol == htons(ETH_P_IPV6) &&
		 pskb_network_may_pull(skb, sizeof(struct ipv6hdr)))
		peer = ipv6_addr_hash(&ipv6_hdr(skb)->daddr);
	else
		return;
	__skb_set_sw_hash(skb, jhash_1word(peer, skb->sk->sk_hash), true);
}

/* By the flow alone: XPS would move a flow to another queue when its sender changes CPU. */
u16 ipoib_select_queue(struct net_device *dev, struct sk_buff *skb, struct net_device *sb_dev)
{
	ipoib_hash_by_socket(skb);
	if (netdev_get_num_tc(dev))
		return netdev_pick_tx(dev, skb, sb_dev);
	return reciprocal_scale(skb_get_hash(skb), dev->real_num_tx_queues);
}

static void ipoib_wake_held(struct ipoib_priv *priv)
{
	unsigned int queue;

	for_each_set_bit(queue, priv->held, priv->dev->num_tx_queues)
		if (test_and_clear_bit(queue, priv->held))
			netif_wake_subqueue(priv->dev, queue);
}

/* A connection whose send queue is full calls this too, in atomic context. */
void ipoib_host_hold(struct ipoib_priv *priv, bool begins)
{
	if (begins)
		atomic_inc(&priv->holds);
	else if (atomic_dec_and_test(&priv->holds))
		ipoib_wake_held(priv);
}

/*
 * The provider stops and wakes the same queues for its datagrams. So a queue is
 * stopped for a hold only when it brings a packet while the provider has it
 * running, and again whenever the provider has woken it.
 */
static void ipoib_hold_queue(struct ipoib_priv *priv, u16 queue)
{
	netif_stop_subqueue(priv->dev, queue);
	/* Whoever sees the bit must find the queue stopped. */
	smp_mb__before_atomic();
	set_bit(queue, priv->held);
	/* Pairs with atomic_dec_and_test() in ipoib_host_hold(). */
	smp_mb__after_atomic();
	if (!atomic_read(&priv->holds))
		ipoib_wake_held(priv);
}

/* Under the lock of the queue that @packets belong to. They are sent before all others. */
void ipoib_put_ahead(struct ipoib_priv *priv, struct sk_buff_head *packets)
{
	const struct sk_buff *first = skb_peek(packets);

	if (first)
		skb_queue_splice_init(packets, &priv->ahead[skb_get_queue_mapping(first)]);
}

/* Under the queue's lock. Returns whether the list is empty. */
static bool ipoib_send_ahead(struct ipoib_priv *priv, u16 queue)
{
	struct netdev_queue *txq = netdev_get_tx_queue(priv->dev, queue);
	struct sk_buff_head *ahead = &priv->ahead[queue];

	while (!skb_queue_empty(ahead)) {
		if (atomic_read(&priv->holds) || netif_xmit_frozen_or_stopped(txq)) {
			/* A provider wakes the queue without telling us. */
			queue_delayed_work(system_dfl_wq, &priv->ahead_work, 1);
			return false;
		}
		ipoib_transmit(priv, __skb_dequeue(ahead));
	}
	return true;
}

static void ipoib_send_all_ahead(struct ipoib_priv *priv)
{
	unsigned int queue;

	rcu_read_lock();
	for (queue = 0; queue < priv->dev->real_num_tx_queues; queue++) {
		struct netdev_queue *txq = netdev_get_tx_queue(priv->dev, queue);

		__netif_tx_lock_bh(txq);
		ipoib_send_ahead(priv, queue);
		__netif_tx_unlock_bh(txq);
	}
	rcu_read_unlock();
}

static void ipoib_ahead_work(struct work_struct *work)
{
	ipoib_send_all_ahead(container_of(work, struct ipoib_priv, ahead_work.work));
}

netdev_tx_t ipoib_start_xmit(struct sk_buff *skb, struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	u16 queue = skb_get_queue_mapping(skb);
	bool clear = ipoib_send_ahead(priv, queue);

	if (unlikely(__netif_subqueue_stopped(dev, queue)))
		return NETDEV_TX_BUSY;
	if (unlikely(!clear || atomic_read(&priv->holds))) {
		ipoib_hold_queue(priv, queue);
		return NETDEV_TX_BUSY;
	}

	/* The core skips ipoib_select_queue() where there is one queue. */
	if (dev->real_num_tx_queues == 1)
		ipoib_hash_by_socket(skb);
	ipoib_transmit(priv, skb);
	ipoib_send_ahead(priv, queue);
	return NETDEV_TX_OK;
}

void ipoib_host_pause(struct ipoib_priv *priv)
{
	netif_tx_lock_bh(priv->dev);
}

/* Not through the qdisc, which has seen them already and has later ones. */
void ipoib_host_resume(struct ipoib_priv *priv, struct sk_buff *const *packets, u32 count)
{
	while (count--) {
		u16 queue = skb_get_queue_mapping(packets[count]);
		struct netdev_queue *txq = netdev_get_tx_queue(priv->dev, queue);

		__netif_tx_lock(txq, smp_processor_id());
		__skb_queue_head(&priv->ahead[queue], packets[count]);
		__netif_tx_unlock(txq);
	}
	netif_tx_unlock_bh(priv->dev);
	ipoib_send_all_ahead(priv);
}

/* Once the link has stopped, so that nothing is put ahead any more. */
void ipoib_queues_purge(struct ipoib_priv *priv)
{
	struct sk_buff *skb;
	unsigned int queue;

	for (queue = 0; queue < priv->dev->real_num_tx_queues; queue++) {
		struct netdev_queue *txq = netdev_get_tx_queue(priv->dev, queue);

		__netif_tx_lock_bh(txq);
		while ((skb = __skb_dequeue(&priv->ahead[queue])))
			ipoib_host_drop(priv, skb, IPOIB_DROP_NO_CARRIER);
		__netif_tx_unlock_bh(txq);
	}
	cancel_delayed_work_sync(&priv->ahead_work);
}

/* The caller frees priv->ahead. */
int ipoib_queues_create(struct ipoib_priv *priv)
{
	unsigned int queue, count = priv->dev->num_tx_queues;

	priv->ahead = kvcalloc(count, sizeof(*priv->ahead), GFP_KERNEL_ACCOUNT);
	if (!priv->ahead)
		return -ENOMEM;

	for (queue = 0; queue < count; queue++)
		__skb_queue_head_init(&priv->ahead[queue]);
	INIT_DELAYED_WORK(&priv->ahead_work, ipoib_ahead_work);
	return 0;
}
