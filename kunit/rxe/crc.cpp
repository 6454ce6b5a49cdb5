// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "crc.h"

#include <wire/crc.cpp> // NOLINT(bugprone-suspicious-include): the module does not export it

u32 crc_with(rxe_simd engine, u32 state, u8 *to, const u8 *from, size_t bytes)
{
    if (to)
        return rxe::copy_crc32(rxe::CrcEngine(engine), state, to, from, bytes);
    return rxe::crc32(rxe::CrcEngine(engine), state, from, bytes);
}
