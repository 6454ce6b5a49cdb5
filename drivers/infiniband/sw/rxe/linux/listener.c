// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A namespace's UDP port 4791. Packets come through tunnel sockets, so after the
 * firewall, the IPsec policy and the UDP checksum.
 */
#include <linux/netfilter.h>
#include <linux/netfilter_ipv4.h>
#include <linux/netfilter_ipv6.h>
#include <rdma/ib_addr.h>

#include <compat/udp_tunnel.h>

#include "rxe.h"

static bool rxe_is_batch(const struct sk_buff *skb)
{
	return skb_is_gso(skb) && (skb_shinfo(skb)->gso_type & SKB_GSO_UDP_L4);
}

static int rxe_udp_receive(struct sock *sk, struct sk_buff *skb)
{
	struct rxe_batch batch = { .buffer = rxe_buffer(skb) };
	struct in6_addr destination;

	if (ip_hdr(skb)->version == 4)
		ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, &destination);
	else
		destination = ipv6_hdr(skb)->daddr;
	/* The core has given local members their copy of a multicast. */
	if (rdma_is_multicast_addr(&destination) &&
	    (skb->pkt_type == PACKET_LOOPBACK || (skb->dev->flags & IFF_LOOPBACK)))
		goto done;

	/* The skb may wait in a QP, and must then hold nothing but its memory. */
	skb_orphan(skb);
	skb_dst_drop(skb);
	skb_ext_reset(skb);
	__skb_pull(skb, sizeof(struct udphdr));

	batch.envelope = skb_network_header(skb);
	batch.envelope_bytes = skb->data - batch.envelope;
	batch.bytes = skb->len;
	batch.stride = rxe_is_batch(skb) ? skb_shinfo(skb)->gso_size : skb->len;
	rxe_gid_deliver(skb, &destination, &batch);
done:
	consume_skb(skb);
	return 0;
}

/*
 * UDP splits a batch before it gives it to a tunnel socket, unless the batch is
 * marked as a tunnel's. This hook, after the firewall's, adds the mark.
 * Were UDP to stop heeding it, packets would come one by one.
 */
static unsigned int rxe_keep_batch_whole(void *priv, struct sk_buff *skb,
					 const struct nf_hook_state *state)
{
	const struct udphdr *udp;
	bool was_cloned = skb_cloned(skb);
	struct udphdr copy;

	if (!rxe_is_batch(skb))
		return NF_ACCEPT;
	udp = skb_header_pointer(skb, skb_transport_offset(skb), sizeof(copy), &copy);
	if (!udp || udp->dest != htons(ROCE_V2_UDP_DPORT) || skb_unclone(skb, GFP_ATOMIC))
		return NF_ACCEPT;

	skb_shinfo(skb)->gso_type |= SKB_GSO_UDP_TUNNEL;
	/* The other clone still has the pages. */
	if (was_cloned)
		skb_shinfo(skb)->flags |= SKBFL_SHARED_FRAG;
	return NF_ACCEPT;
}

static const struct nf_hook_ops rxe_hooks[] = {
	{
		.hook = rxe_keep_batch_whole,
		.pf = NFPROTO_IPV4,
		.hooknum = NF_INET_LOCAL_IN,
		.priority = NF_IP_PRI_LAST - 1,
	}, {
		.hook = rxe_keep_batch_whole,
		.pf = NFPROTO_IPV6,
		.hooknum = NF_INET_LOCAL_IN,
		.priority = NF_IP6_PRI_LAST - 1,
	},
};

static int rxe_open_socket(struct net *net, int family, struct socket **result)
{
	struct udp_tunnel_sock_cfg tunnel = {
		.encap_type = 1,
		.encap_rcv = rxe_udp_receive,
	};
	/* RoCE adapters send no UDP checksum, even over IPv6. */
	struct udp_port_cfg port = {
		.family = family,
		.local_udp_port = htons(ROCE_V2_UDP_DPORT),
		.ipv6_v6only = true,
		.use_udp6_rx_checksums = false,
	};
	struct socket *socket;
	int on = 1;
	int err;

	err = udp_sock_create(net, &port, &socket);
	if (err)
		return err;
	compat_udp_tunnel_setup(net, socket, &tunnel);
	err = socket->ops->setsockopt(socket, SOL_UDP, UDP_GRO, KERNEL_SOCKPTR(&on), sizeof(on));
	if (err)
		compat_udp_tunnel_release(socket);
	else
		*result = socket;
	return err;
}

static void rxe_close_sockets(struct rxe_listener *listener)
{
	if (listener->ipv4)
		compat_udp_tunnel_release(listener->ipv4);
	if (listener->ipv6)
		compat_udp_tunnel_release(listener->ipv6);
	memset(listener, 0, sizeof(*listener));
}

int rxe_listener_open(struct rxe_listener *listener, struct net *net)
{
	int err = rxe_open_socket(net, AF_INET, &listener->ipv4);

	if (!err && ipv6_mod_enabled())
		err = rxe_open_socket(net, AF_INET6, &listener->ipv6);
	if (!err)
		err = nf_register_net_hooks(net, rxe_hooks, ARRAY_SIZE(rxe_hooks));
	if (err)
		rxe_close_sockets(listener);
	return err;
}

void rxe_listener_close(struct rxe_listener *listener, struct net *net)
{
	nf_unregister_net_hooks(net, rxe_hooks, ARRAY_SIZE(rxe_hooks));
	rxe_close_sockets(listener);
	/* A packet may have found a socket just before it closed. */
	synchronize_net();
}
