// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <rdma/ib_verbs.h>

#ifdef HAVE_ODP_SUPPORT_FLUSH
DECLARED(IB_ODP_SUPPORT_FLUSH);
#else
UNDECLARED(IB_ODP_SUPPORT_FLUSH);
#endif
