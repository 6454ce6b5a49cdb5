// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <net/udp_tunnel.h>

#ifdef HAVE_UDP_TUNNEL_RELEASE_SOCK
HAS_TYPE(udp_tunnel_sock_release, void (struct sock *));
#else
HAS_TYPE(udp_tunnel_sock_release, void (struct socket *));
#endif
