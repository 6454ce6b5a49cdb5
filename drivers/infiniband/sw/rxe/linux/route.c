// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The route of a batch. It is the one that a UDP socket would get, bound to the
 * source address and opened by the QP's creator, so it obeys the host's rules,
 * tunnels and IPsec policies. The GID's interface is named only for an address
 * that means nothing without it.
 *
 * A connected QP's batches share one lookup for as long as its turn lasts. To
 * keep the route longer, the QP would have to drop it before its namespace goes.
 */
#include <net/inet_ecn.h>
#include <net/ipv6.h>
#include <net/l3mdev.h>
#include <net/route.h>
#include <net/udp.h>

#include "rxe.h"

struct rxe_turn_route {
	const struct rxe_host_qp *qp;
	struct dst_entry *route;
};

static DEFINE_PER_CPU(struct rxe_turn_route, rxe_turn_routes);

static int rxe_route_interface(const struct net_device *netdev, bool link_scope)
{
	return link_scope ? netdev->ifindex : l3mdev_master_ifindex_rcu(netdev);
}

static struct dst_entry *rxe_route_ipv4(struct net_device *netdev, const struct sk_buff *skb,
					kuid_t uid)
{
	const struct udphdr *udp = udp_hdr(skb);
	const struct iphdr *ip = ip_hdr(skb);
	bool link_scope = ipv4_is_multicast(ip->daddr) || ipv4_is_lbcast(ip->daddr) ||
			  ipv4_is_linklocal_169(ip->daddr);
	struct rtable *route;
	struct flowi4 flow;

	flowi4_init_output(&flow, rxe_route_interface(netdev, link_scope), 0,
			   ip->tos & ~INET_ECN_MASK, RT_SCOPE_UNIVERSE, IPPROTO_UDP, 0, ip->daddr,
			   ip->saddr, udp->dest, udp->source, uid);
	route = ip_route_output_key(dev_net(netdev), &flow);
	return IS_ERR(route) ? ERR_CAST(route) : &route->dst;
}

static struct dst_entry *rxe_route_ipv6(struct net_device *netdev, const struct sk_buff *skb,
					kuid_t uid)
{
	const struct ipv6hdr *ip = ipv6_hdr(skb);
	bool link_scope = ipv6_addr_type(&ip->daddr) & (IPV6_ADDR_MULTICAST | IPV6_ADDR_LINKLOCAL);
	struct flowi6 flow = {
		.flowi6_oif = rxe_route_interface(netdev, link_scope),
		.flowi6_proto = IPPROTO_UDP,
		.flowi6_uid = uid,
		.saddr = ip->saddr,
		.daddr = ip->daddr,
		.flowlabel = ip6_flowinfo(ip),
		.fl6_sport = udp_hdr(skb)->source,
		.fl6_dport = udp_hdr(skb)->dest,
	};

	if (!ipv6_mod_enabled())
		return ERR_PTR(-EAFNOSUPPORT);
	return ip6_dst_lookup_flow(dev_net(netdev), NULL, &flow, NULL);
}

/* Gives @skb its route, if it has one. A batch of no @qp is root's. Call under RCU. */
bool rxe_route(struct net_device *netdev, struct sk_buff *skb, const struct rxe_host_qp *qp,
	       enum rxe_routing routing)
{
	kuid_t uid = qp ? qp->sk->sk_uid : GLOBAL_ROOT_UID;
	bool keep = routing != RXE_ROUTE_ONCE;
	struct rxe_turn_route *turn = this_cpu_ptr(&rxe_turn_routes);
	struct dst_entry *route;

	if (routing == RXE_ROUTE_AS_BEFORE && turn->qp == qp) {
		skb_dst_set(skb, dst_clone(turn->route));
		return true;
	}

	if (keep)
		rxe_route_end_turn();
	route = skb->protocol == htons(ETH_P_IP) ? rxe_route_ipv4(netdev, skb, uid) :
						   rxe_route_ipv6(netdev, skb, uid);
	if (IS_ERR(route))
		return false;
	skb_dst_set(skb, route);
	/* An IPoIB interface may run over this very device, and would hand the batch back. */
	if (route->dev->type == ARPHRD_INFINIBAND)
		return false;
	if (keep)
		*turn = (struct rxe_turn_route){ qp, dst_clone(route) };
	return true;
}

void rxe_route_end_turn(void)
{
	struct rxe_turn_route *turn = this_cpu_ptr(&rxe_turn_routes);

	if (turn->qp) {
		dst_release(turn->route);
		turn->qp = NULL;
	}
}
