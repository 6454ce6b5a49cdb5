// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <rdma/ib_verbs.h>

#ifdef HAVE_IB_ATOMIC_WRITE
DECLARED(IB_WR_ATOMIC_WRITE);
#else
UNDECLARED(IB_WR_ATOMIC_WRITE);
#endif
