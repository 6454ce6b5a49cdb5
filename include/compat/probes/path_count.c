// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <rdma/ib_sa.h>

#define PATH_REC_GET(count)								\
	int (struct ib_sa_client *, struct ib_device *, u32, struct sa_path_rec *,	\
	     ib_sa_comp_mask, unsigned long, gfp_t,					\
	     void (*)(int, struct sa_path_rec *, count, void *), void *, struct ib_sa_query **)

#if defined(HAVE_UNSIGNED_PATH_COUNT)
HAS_TYPE(ib_sa_path_rec_get, PATH_REC_GET(unsigned int));
#else
HAS_TYPE(ib_sa_path_rec_get, PATH_REC_GET(int));
#endif
