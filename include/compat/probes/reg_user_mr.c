// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <rdma/ib_verbs.h>

#ifdef HAVE_REG_USER_MR_DMAH
HAS_TYPE(*MEMBER(ib_device_ops, reg_user_mr),
	 struct ib_mr *(struct ib_pd *, u64, u64, u64, int, struct ib_dmah *, struct ib_udata *));
#else
HAS_TYPE(*MEMBER(ib_device_ops, reg_user_mr),
	 struct ib_mr *(struct ib_pd *, u64, u64, u64, int, struct ib_udata *));
#endif
