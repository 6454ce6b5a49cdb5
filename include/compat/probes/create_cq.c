// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <rdma/ib_verbs.h>

#ifdef HAVE_CREATE_CQ_ATTR_BUNDLE
typedef struct uverbs_attr_bundle args;
#else
typedef struct ib_udata args;
#endif
HAS_TYPE(*MEMBER(ib_device_ops, create_cq),
	 int (struct ib_cq *, const struct ib_cq_init_attr *, args *));
