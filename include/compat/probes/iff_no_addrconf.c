// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/netdevice.h>

#ifdef HAVE_IFF_NO_ADDRCONF
DECLARED(IFF_NO_ADDRCONF);
#else
UNDECLARED(IFF_NO_ADDRCONF);
#endif
