// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A namespace's UDP port for RoCE, or for InfiniBand. Packets come through tunnel
 * sockets, so after the firewall, the IPsec policy and the UDP checksum.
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

static struct rxe_batch rxe_take_batch(struct sk_buff *skb)
{
	/* The skb may wait in a QP, and must then hold nothing but its memory. */
	skb_orphan(skb);
	skb_dst_drop(skb);
	skb_ext_reset(skb);
	__skb_pull(skb, sizeof(struct udphdr));

	return (struct rxe_batch) {
		.buffer = rxe_buffer(skb),
		.envelope = skb_network_header(skb),
		.envelope_bytes = skb->data - skb_network_header(skb),
		.bytes = skb->len,
		.stride = rxe_is_batch(skb) ? skb_shinfo(skb)->gso_size : skb->len,
	};
}

static int rxe_receive_roce(struct sock *sk, struct sk_buff *skb)
{
	struct in6_addr destination;
	struct rxe_batch batch;

	if (ip_hdr(skb)->version == 4)
		ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, &destination);
	else
		destination = ipv6_hdr(skb)->daddr;

	/* The core has given local members their copy of a multicast. */
	if (!rdma_is_multicast_addr(&destination) ||
	    (skb->pkt_type != PACKET_LOOPBACK && !(skb->dev->flags & IFF_LOOPBACK))) {
		batch = rxe_take_batch(skb);
		rxe_gid_deliver(skb, &destination, &batch);
	}
	consume_skb(skb);
	return 0;
}

/* What this host's own switch sends comes by the loopback interface, but names the other. */
static int rxe_receive_infiniband(struct sock *sk, struct sk_buff *skb)
{
	int ifindex = IP6CB(skb)->iif;
	struct rxe_batch batch = rxe_take_batch(skb);

	rxe_subnet_deliver(skb, ifindex, &batch);
	consume_skb(skb);
	return 0;
}

/*
 * UDP splits a batch before it gives it to a tunnel socket, unless the batch is
 * marked as a tunnel's. This hook, after the firewall's, adds the mark.
 * Were UDP to stop heeding it, packets would come one by one.
 */
static unsigned int rxe_keep_batch_whole(void *port, struct sk_buff *skb,
					 const struct nf_hook_state *state)
{
	const struct udphdr *udp;
	bool was_cloned = skb_cloned(skb);
	struct udphdr copy;

	if (!rxe_is_batch(skb))
		return NF_ACCEPT;
	udp = skb_header_pointer(skb, skb_transport_offset(skb), sizeof(copy), &copy);
	if (!udp || ntohs(udp->dest) != (uintptr_t)port || skb_unclone(skb, GFP_ATOMIC))
		return NF_ACCEPT;

	skb_shinfo(skb)->gso_type |= SKB_GSO_UDP_TUNNEL;
	/* The other clone still has the pages. */
	if (was_cloned)
		skb_shinfo(skb)->flags |= SKBFL_SHARED_FRAG;
	return NF_ACCEPT;
}

#define RXE_HOOK(family, last, port) {					\
	.hook = rxe_keep_batch_whole,					\
	.priv = (void *)(port),						\
	.pf = (family),							\
	.hooknum = NF_INET_LOCAL_IN,					\
	.priority = (last) - 1,						\
}

static const struct rxe_service {
	u16 port;
	bool has_ipv4;
	bool needs_checksums;
	udp_tunnel_encap_rcv_t receive;
	struct nf_hook_ops hooks[2];	/* the second is for IPv4 */
} rxe_roce_service = {
	.port = ROCE_V2_UDP_DPORT,
	.has_ipv4 = true,
	/* RoCE adapters send none, even over IPv6. */
	.needs_checksums = false,
	.receive = rxe_receive_roce,
	.hooks = {
		RXE_HOOK(NFPROTO_IPV6, NF_IP6_PRI_LAST, ROCE_V2_UDP_DPORT),
		RXE_HOOK(NFPROTO_IPV4, NF_IP_PRI_LAST, ROCE_V2_UDP_DPORT),
	},
}, rxe_infiniband_service = {
	.port = RXE_SUBNET_UDP_PORT,
	.needs_checksums = true,
	.receive = rxe_receive_infiniband,
	.hooks = { RXE_HOOK(NFPROTO_IPV6, NF_IP6_PRI_LAST, RXE_SUBNET_UDP_PORT) },
};

static const struct rxe_service *rxe_service(const struct rxe_listener *listener)
{
	return listener->layer == IB_LINK_LAYER_INFINIBAND ? &rxe_infiniband_service :
							     &rxe_roce_service;
}

static int rxe_open_socket(struct net *net, const struct rxe_service *service, int family,
			   struct socket **result)
{
	struct udp_tunnel_sock_cfg tunnel = {
		.encap_type = 1,
		.encap_rcv = service->receive,
	};
	struct udp_port_cfg port = {
		.family = family,
		.local_udp_port = htons(service->port),
		.ipv6_v6only = true,
		.use_udp6_rx_checksums = service->needs_checksums,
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
	listener->ipv4 = NULL;
	listener->ipv6 = NULL;
}

/* Both do nothing if that is done already. */
int rxe_listener_open(struct rxe_listener *listener, struct net *net)
{
	const struct rxe_service *service = rxe_service(listener);
	int err = 0;

	if (listener->ipv4 || listener->ipv6)
		return 0;
	if (service->has_ipv4)
		err = rxe_open_socket(net, service, AF_INET, &listener->ipv4);
	if (!err && (ipv6_mod_enabled() || !service->has_ipv4))
		err = rxe_open_socket(net, service, AF_INET6, &listener->ipv6);
	if (!err)
		err = nf_register_net_hooks(net, service->hooks, 1 + service->has_ipv4);
	if (err)
		rxe_close_sockets(listener);
	return err;
}

void rxe_listener_close(struct rxe_listener *listener, struct net *net)
{
	const struct rxe_service *service = rxe_service(listener);

	if (!listener->ipv4 && !listener->ipv6)
		return;
	nf_unregister_net_hooks(net, service->hooks, 1 + service->has_ipv4);
	rxe_close_sockets(listener);
	/* A packet may have found a socket just before it closed. */
	synchronize_net();
}
