// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <rdma/ib_umem.h>

typedef struct ib_umem *get(struct ib_device *, unsigned long, size_t, int);
#ifdef HAVE_IB_UMEM_GET_VA
HAS_TYPE(ib_umem_get_va, get);
#else
HAS_TYPE(ib_umem_get, get);
#endif
