/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The client of the subnet administrator, as it differs between kernels. */
#ifndef COMPAT_SA_H
#define COMPAT_SA_H

/* The third argument of the callback of ib_sa_path_rec_get(). */
#ifdef HAVE_UNSIGNED_PATH_COUNT
typedef unsigned int compat_path_count;
#else
typedef int compat_path_count;
#endif

#endif
