/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Reaching into a process's memory, as it differs between kernels. */
#ifndef COMPAT_MM_H
#define COMPAT_MM_H

#include <linux/mm.h>
#include <linux/mmu_notifier.h>
#include <linux/uaccess.h>

static inline long compat_get_user_pages_remote(struct mm_struct *mm, unsigned long start,
						unsigned long count, unsigned int flags,
						struct page **pages, int *locked)
{
#ifdef HAVE_GUP_WITHOUT_VMAS
	return get_user_pages_remote(mm, start, count, flags, pages, locked);
#else
	return get_user_pages_remote(mm, start, count, flags, pages, NULL, locked);
#endif
}

/* Without the option these are not even declared. Inserting fails, so the rest are never called. */
#ifndef CONFIG_MMU_NOTIFIER
#define mmu_interval_notifier_insert(notifier, mm, start, length, ops) ((void)(ops), -EOPNOTSUPP)
#define mmu_interval_notifier_remove(notifier) do { } while (0)
#define mmu_interval_read_begin(notifier) do { } while (0)
#define mmu_interval_set_seq(notifier, sequence) do { } while (0)
#endif

#endif
