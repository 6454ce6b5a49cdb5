// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <rdma/ib_verbs.h>

static_assert(IB_WR_FLUSH != IB_WR_ATOMIC_WRITE);
