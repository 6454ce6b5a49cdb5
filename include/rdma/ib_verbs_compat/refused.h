/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Part of ib_verbs_compat.h: what has no translation. Any use is an error that says why. */
#ifndef IB_VERBS_COMPAT_REFUSED_H
#define IB_VERBS_COMPAT_REFUSED_H

#include <rdma/ib_verbs.h>

#ifdef __CHECKER__
#define IB_COMPAT_REFUSED(advice)
#elif __has_attribute(__unavailable__)
#define IB_COMPAT_REFUSED(advice) __attribute__((__unavailable__(advice)))
#else
#error "ib_verbs_compat.h needs GCC 12 or later, or Clang"
#endif

#define IB_COMPAT_NO_DC IB_COMPAT_REFUSED( \
	"the kernel has no DC transport; use RC QPs that share an SRQ, or mlx5dv in user space")
#define IB_COMPAT_NO_GROUPS IB_COMPAT_REFUSED( \
	"the kernel has no QP groups; use a QP for each queue, or RSS in user space")
#define IB_COMPAT_NO_SIGNATURE IB_COMPAT_REFUSED( \
	"for signatures use ib_alloc_mr_integrity(), IB_WR_REG_MR_INTEGRITY and IB_QP_CREATE_INTEGRITY_EN; for a plain region, ib_alloc_mr()")
#define IB_COMPAT_NO_PHYSICAL IB_COMPAT_REFUSED( \
	"physical regions and FMRs are gone; use ib_alloc_mr(), ib_map_mr_sg() and IB_WR_REG_MR")
#define IB_COMPAT_NO_BINDING IB_COMPAT_REFUSED( \
	"the kernel has no way to bind a window; register the range with ib_alloc_mr() and IB_WR_REG_MR")
#define IB_COMPAT_NO_CLOCK IB_COMPAT_REFUSED( \
	"no kernel verb reads the device's clock; user space has ibv_query_rt_values_ex()")
#define IB_COMPAT_NO_CQ_FLAGS IB_COMPAT_REFUSED( \
	"a CQ's flags cannot change; they are given at its creation, in ib_cq_init_attr.flags")

struct ib_dct;
struct ib_dct_attr;
struct ib_dct_init_attr;
struct ib_device_values;
struct ib_fmr;
struct ib_fmr_attr;
struct ib_mr_init_attr;
struct ib_mw_bind;
struct ib_phys_buf;

struct ib_dct *ib_create_dct(struct ib_pd *pd, struct ib_dct_init_attr *attr,
			     struct ib_udata *udata) IB_COMPAT_NO_DC;
int ib_query_dct(struct ib_dct *dct, struct ib_dct_attr *attr) IB_COMPAT_NO_DC;
int ib_destroy_dct(struct ib_dct *dct) IB_COMPAT_NO_DC;

struct ib_mr *ib_create_mr(struct ib_pd *pd, struct ib_mr_init_attr *attr) IB_COMPAT_NO_SIGNATURE;

struct ib_mr *ib_reg_phys_mr(struct ib_pd *pd, struct ib_phys_buf *buffers, int count, int access,
			     u64 *iova) IB_COMPAT_NO_PHYSICAL;
int ib_rereg_phys_mr(struct ib_mr *mr, int mask, struct ib_pd *pd, struct ib_phys_buf *buffers,
		     int count, int access, u64 *iova) IB_COMPAT_NO_PHYSICAL;
struct ib_fmr *ib_alloc_fmr(struct ib_pd *pd, int access,
			    struct ib_fmr_attr *attr) IB_COMPAT_NO_PHYSICAL;
int ib_map_phys_fmr(struct ib_fmr *fmr, u64 *pages, int count, u64 iova) IB_COMPAT_NO_PHYSICAL;
int ib_unmap_fmr(struct list_head *fmrs) IB_COMPAT_NO_PHYSICAL;
int ib_dealloc_fmr(struct ib_fmr *fmr) IB_COMPAT_NO_PHYSICAL;

int ib_bind_mw(struct ib_qp *qp, struct ib_mw *mw, struct ib_mw_bind *bind) IB_COMPAT_NO_BINDING;

int ib_query_values(struct ib_device *device, int mask,
		    struct ib_device_values *values) IB_COMPAT_NO_CLOCK;

/* Completed only now, since the declarations above would be uses of them. */
struct ib_dct_attr {} IB_COMPAT_NO_DC;
struct ib_dct_init_attr {} IB_COMPAT_NO_DC;
struct ib_qpg_init_attrib {} IB_COMPAT_NO_GROUPS;
struct ib_mr_init_attr {} IB_COMPAT_NO_SIGNATURE;
struct ib_fmr_attr {} IB_COMPAT_NO_PHYSICAL;
struct ib_phys_buf {} IB_COMPAT_NO_PHYSICAL;
struct ib_device_values {} IB_COMPAT_NO_CLOCK;

enum {
	IB_QPT_DC_INI IB_COMPAT_NO_DC,
	IB_QPG_NONE IB_COMPAT_NO_GROUPS,
	IB_QPG_PARENT IB_COMPAT_NO_GROUPS,
	IB_QPG_CHILD_RX IB_COMPAT_NO_GROUPS,
	IB_QPG_CHILD_TX IB_COMPAT_NO_GROUPS,
	IB_QP_GROUP_RSS IB_COMPAT_NO_GROUPS,
	IB_MR_SIGNATURE_EN IB_COMPAT_NO_SIGNATURE,
	IB_QP_CREATE_SIGNATURE_EN IB_COMPAT_NO_SIGNATURE,
	IB_WR_REG_SIG_MR IB_COMPAT_NO_SIGNATURE,
	IB_COMPAT_WR_BIND_MW IB_COMPAT_NO_BINDING,
	IB_CQ_CAP_FLAGS IB_COMPAT_NO_CQ_FLAGS,
	IB_CQ_IGNORE_OVERRUN IB_COMPAT_NO_CQ_FLAGS,
};

/* The kernel keeps this name for the requests of user space. */
#define IB_WR_BIND_MW IB_COMPAT_WR_BIND_MW

#endif
