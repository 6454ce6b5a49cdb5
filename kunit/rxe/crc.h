/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* wire/crc.cpp, as the kernel compiles it. */
#ifndef RXE_KUNIT_CRC_H
#define RXE_KUNIT_CRC_H

#include <host.h>

KXX_BEGIN_C

/* Copies too, unless @to is NULL. */
u32 crc_with(enum rxe_simd engine, u32 state, u8 *to, const u8 *from, size_t bytes);

KXX_END_C

#endif
