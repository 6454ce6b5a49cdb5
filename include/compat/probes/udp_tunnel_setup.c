// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <net/udp_tunnel.h>

#ifdef HAVE_UDP_TUNNEL_SETUP_SOCK
HAS_TYPE(setup_udp_tunnel_sock, void (struct net *, struct sock *, struct udp_tunnel_sock_cfg *));
#else
HAS_TYPE(setup_udp_tunnel_sock, void (struct net *, struct socket *, struct udp_tunnel_sock_cfg *));
#endif
