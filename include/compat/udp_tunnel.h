/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* UDP tunnels, whose calls take either half of a socket. */
#ifndef COMPAT_UDP_TUNNEL_H
#define COMPAT_UDP_TUNNEL_H

#include <net/udp_tunnel.h>

static inline void compat_udp_tunnel_setup(struct net *net, struct socket *socket,
					   struct udp_tunnel_sock_cfg *config)
{
#ifdef HAVE_UDP_TUNNEL_SETUP_SOCK
	setup_udp_tunnel_sock(net, socket->sk, config);
#else
	setup_udp_tunnel_sock(net, socket, config);
#endif
}

static inline void compat_udp_tunnel_release(struct socket *socket)
{
#ifdef HAVE_UDP_TUNNEL_RELEASE_SOCK
	udp_tunnel_sock_release(socket->sk);
#else
	udp_tunnel_sock_release(socket);
#endif
}

#endif
