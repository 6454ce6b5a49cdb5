/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The integer types of every header that both C and C++ read. */
#ifndef KXX_TYPES_H
#define KXX_TYPES_H

#if defined(__KERNEL__) && !defined(__cplusplus)
#include <linux/build_bug.h>
#include <linux/stddef.h>
#include <linux/types.h>
#else
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int s32;
typedef long long s64;
typedef __SIZE_TYPE__ size_t;
#endif

#ifdef __cplusplus
#define KXX_BEGIN_C extern "C" {
#define KXX_END_C }
#else
#define KXX_BEGIN_C
#define KXX_END_C
#endif

#endif
