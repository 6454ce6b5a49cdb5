// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <rdma/ib_verbs.h>

#if defined(HAVE_RESIZE_USER_CQ_UNSIGNED)
HAS_TYPE(*MEMBER(ib_device_ops, resize_user_cq),
	 int (struct ib_cq *, unsigned int, struct ib_udata *));
#elif defined(HAVE_RESIZE_USER_CQ_SIGNED)
HAS_TYPE(*MEMBER(ib_device_ops, resize_user_cq), int (struct ib_cq *, int, struct ib_udata *));
#else
HAS_TYPE(*MEMBER(ib_device_ops, resize_cq), int (struct ib_cq *, int, struct ib_udata *));
#endif
