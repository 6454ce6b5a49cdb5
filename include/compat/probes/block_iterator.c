// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <rdma/ib_umem.h>
#ifdef HAVE_RDMA_ITER_H
#include <rdma/iter.h>
#endif

DECLARED(__rdma_umem_block_iter_start);
