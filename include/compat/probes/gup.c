// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/mm.h>

#ifdef HAVE_GUP_WITHOUT_VMAS
HAS_TYPE(get_user_pages_remote,
	 long (struct mm_struct *, unsigned long, unsigned long, unsigned int, struct page **, int *));
#else
HAS_TYPE(get_user_pages_remote,
	 long (struct mm_struct *, unsigned long, unsigned long, unsigned int, struct page **,
	       struct vm_area_struct **, int *));
#endif
