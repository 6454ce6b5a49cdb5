// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A batch's way from the core into the IP stack. */
#include <linux/module.h>
#include <net/ip6_checksum.h>
#include <net/udp.h>

#include "rxe.h"

static bool batch = true;
module_param(batch, bool, 0644);
MODULE_PARM_DESC(batch, "Send packets in UDP GSO batches; if off, UDP checksums are zero (default: on)");

u32 rxe_host_batch_limit(void)
{
	return READ_ONCE(batch) ? RXE_MAX_BATCH_PACKETS : 1;
}

static void rxe_ask_for_checksum(struct sk_buff *skb)
{
	struct udphdr *udp = udp_hdr(skb);
	int length = ntohs(udp->len);

	if (skb->protocol == htons(ETH_P_IP))
		udp->check = ~udp_v4_check(length, ip_hdr(skb)->saddr, ip_hdr(skb)->daddr, 0);
	else
		udp->check = ~udp_v6_check(length, &ipv6_hdr(skb)->saddr, &ipv6_hdr(skb)->daddr, 0);
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_transport_header(skb) - skb->head;
	skb->csum_offset = offsetof(struct udphdr, check);
}

static void rxe_ask_for_segmentation(struct sk_buff *skb, const struct rxe_batch *packets)
{
	skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
	skb_shinfo(skb)->gso_size = packets->stride;
	skb_shinfo(skb)->gso_segs = DIV_ROUND_UP(packets->bytes, packets->stride);
}

/* By address, since a lookup by skb does not follow an IPsec tunnel to its endpoint. */
static bool rxe_awaits_neighbour(struct sk_buff *skb)
{
	const void *peer = skb->protocol == htons(ETH_P_IP) ? (void *)&ip_hdr(skb)->daddr :
							      (void *)&ipv6_hdr(skb)->daddr;
	struct neighbour *neighbour = dst_neigh_lookup(skb_dst(skb), peer);
	bool known;

	if (!neighbour)
		return false;
	known = READ_ONCE(neighbour->nud_state) & NUD_VALID;
	neigh_release(neighbour);
	return !known;
}

static enum rxe_sent rxe_transmit(struct rxe_host_device *rxe, struct rxe_host_qp *qp,
				  const struct rxe_batch *packets)
{
	struct net_device *netdev = rxe_is_infiniband(rxe) ? READ_ONCE(rxe->netdev) :
							      rxe_gid_netdev(rxe, packets->link);
	struct sk_buff *skb = rxe_skb(packets->buffer);
	bool ipv4 = packets->envelope[0] >> 4 == 4;
	int result;

	/* Room that the batch has not filled must not count against its QP, or its peer. */
	if (skb_is_nonlinear(skb))
		skb->truesize -= skb->len - packets->bytes;
	if (!netdev || netdev == blackhole_netdev || pskb_trim(skb, packets->bytes))
		goto nowhere;
	memcpy(skb_push(skb, packets->envelope_bytes), packets->envelope, packets->envelope_bytes);
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, packets->envelope_bytes - sizeof(struct udphdr));
	skb->protocol = htons(ipv4 ? ETH_P_IP : ETH_P_IPV6);

	if (!rxe_route(netdev, skb, qp, packets->routing))
		goto nowhere;
	if (packets->checksummed)
		rxe_ask_for_checksum(skb);
	if (packets->bytes > packets->stride)
		rxe_ask_for_segmentation(skb, packets);
	if (packets->fragment_to) {
		skb->ignore_df = true;
		IP6CB(skb)->frag_max_size = min_t(u32, packets->fragment_to, dst_mtu(skb_dst(skb)));
	}
	if (qp && (!packets->unqueued_until_resolved || !rxe_awaits_neighbour(skb)))
		skb_set_owner_w(skb, qp->sk);

	result = rxe_lane_send(packets->lane, skb);
	if (result == NET_XMIT_DROP || result == -ENOBUFS)
		return RXE_SENT_CONGESTED;
	return result < 0 ? RXE_SENT_NOWHERE : RXE_SENT;

nowhere:
	kfree_skb(skb);
	return RXE_SENT_NOWHERE;
}

enum rxe_sent rxe_host_transmit(struct rxe_host_qp *qp, const struct rxe_batch *packets)
{
	return rxe_transmit(to_rxe(qp->ib.device), qp, packets);
}

enum rxe_sent rxe_host_transmit_unowned(struct rxe_host_device *rxe,
					const struct rxe_batch *packets)
{
	return rxe_transmit(rxe, NULL, packets);
}

static_assert(SKB_TRUESIZE(0) >= RXE_BATCH_OVERHEAD);

u32 rxe_host_qp_queued(struct rxe_host_qp *qp)
{
	return sk_wmem_alloc_get(qp->sk);
}

static void rxe_write_space(struct sock *sk)
{
	struct rxe_core_qp *core;

	/* After sock_wfree() has lowered the count. Pairs with Pause::begin(). */
	smp_mb__after_atomic();
	rcu_read_lock();
	core = rcu_dereference_sk_user_data(sk);
	if (core)
		rxe_core_qp_drained(core);
	rcu_read_unlock();
}

/*
 * Only a socket's destructor follows a batch through segmentation, so each QP
 * has a socket to own its skbs. It is never bound or sent on, so it is closed at
 * once, which saves its inode. It lives in the first namespace because a QP can
 * outlive any other.
 */
int rxe_transmit_open(struct rxe_host_qp *qp)
{
	struct socket *socket;
	int err;

	err = sock_create_kern(&init_net, AF_INET, SOCK_DGRAM, IPPROTO_UDP, &socket);
	if (err)
		return err;
	qp->sk = socket->sk;
	sock_hold(qp->sk);
	sock_release(socket);

	qp->default_write_space = qp->sk->sk_write_space;
	qp->sk->sk_write_space = rxe_write_space;
	rcu_assign_sk_user_data(qp->sk, qp->core);
	return 0;
}

/* An skb stuck in a NIC keeps the socket, but neither the QP nor the module. */
void rxe_transmit_close(struct rxe_host_qp *qp)
{
	rcu_assign_sk_user_data(qp->sk, NULL);
	WRITE_ONCE(qp->sk->sk_write_space, qp->default_write_space);
	sock_put(qp->sk);
}
