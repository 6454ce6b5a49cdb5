// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <rdma/ib_verbs.h>

#ifdef HAVE_IB_FLUSH
DECLARED(IB_WR_FLUSH);
#else
UNDECLARED(IB_WR_FLUSH);
#endif
