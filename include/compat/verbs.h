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

/* The operation that resizes a process's CQ, and the type of its count. */
#if defined(HAVE_RESIZE_USER_CQ_UNSIGNED) || defined(HAVE_RESIZE_USER_CQ_SIGNED)
#define compat_resize_user_cq resize_user_cq
#else
#define compat_resize_user_cq resize_cq
#endif
#ifdef HAVE_RESIZE_USER_CQ_UNSIGNED
typedef unsigned int compat_cq_entries;
#else
typedef int compat_cq_entries;
#endif

/* The parameters of reg_user_mr() after the access flags. A DMA handle needs alloc_dmah(). */
#ifdef HAVE_REG_USER_MR_DMAH
#define COMPAT_REG_USER_MR_TAIL struct ib_dmah *dmah, struct ib_udata *udata
#else
#define COMPAT_REG_USER_MR_TAIL struct ib_udata *udata
#endif

#ifndef HAVE_IB_UMEM_GET_VA
#define ib_umem_get_va ib_umem_get
#endif

/* Among a device's operations: the driver sends the port's events, so ib_core must not. */
#ifdef HAVE_REPORT_PORT_EVENT
static inline void compat_ignore_port_event(struct ib_device *ib, struct net_device *netdev,
					    unsigned long event)
{
}
#define COMPAT_OWN_PORT_EVENTS .report_port_event = compat_ignore_port_event,
#else
#define COMPAT_OWN_PORT_EVENTS
#endif

/* These keep their arguments only where the kernel's verbs have that operation. */
#ifdef HAVE_IB_FLUSH
#define COMPAT_WITH_FLUSH(...) __VA_ARGS__
#else
#define COMPAT_WITH_FLUSH(...)
#endif
#ifdef HAVE_IB_ATOMIC_WRITE
#define COMPAT_WITH_ATOMIC_WRITE(...) __VA_ARGS__
#else
#define COMPAT_WITH_ATOMIC_WRITE(...)
#endif

#ifdef HAVE_ODP_SUPPORT_FLUSH
#define COMPAT_ODP_SUPPORT_FLUSH_AND_ATOMIC_WRITE (IB_ODP_SUPPORT_FLUSH | IB_ODP_SUPPORT_ATOMIC_WRITE)
#else
#define COMPAT_ODP_SUPPORT_FLUSH_AND_ATOMIC_WRITE 0
#endif

#endif
