/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What a probe can assert. scripts/probe says how probes work. */
#include <linux/build_bug.h>

#define HAS_TYPE(thing, ...)	static_assert(__same_type(thing, __VA_ARGS__))
#define MEMBER(type, name)	(((struct type *)0)->name)
#define DECLARED(name)		static_assert(sizeof(typeof(name) *))
/* Declaring it again would be an error. */
#define UNDECLARED(name)	enum { name }
