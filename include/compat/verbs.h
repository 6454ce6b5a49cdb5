/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The provider interface of the verbs, as it differs between kernels. */
#ifndef COMPAT_VERBS_H
#define COMPAT_VERBS_H

#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

/* Where rdma_umem_for_each_dma_block() has moved to. */
#ifdef HAVE_RDMA_ITER_H
#include <rdma/iter.h>
#endif

/* The last argument of create_cq(). */
#ifdef HAVE_CREATE_CQ_ATTR_BUNDLE
typedef struct uverbs_attr_bundle compat_cq_args;
#define compat_cq_udata(args) ((args) ? &(args)->driver_udata : NULL)
#else
typedef struct ib_udata compat_cq_args;
#define compat_cq_udata(args) (args)
#endif

#ifdef HAVE_IB_FLUSH_AND_ATOMIC_WRITE
#define COMPAT_DEVICE_FLUSH_AND_ATOMIC_WRITE \
	(IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_ATOMIC_WRITE)
#else
#define COMPAT_DEVICE_FLUSH_AND_ATOMIC_WRITE 0
#endif

#endif
