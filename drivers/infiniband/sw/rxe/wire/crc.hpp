// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Ethernet's CRC-32, alone or in one pass with a copy. The state is the bare register: whoever
// wants the usual value starts from all ones and inverts the result.
#pragma once

#include <kxx/types.h>

namespace rxe {

enum class CrcEngine : u8 {
    Portable,
    // x86-64's, which need the vector unit.
    Pclmulqdq,
    Vpclmulqdq256,
    Vpclmulqdq512,
    Arm64,
};

u32 crc32(CrcEngine engine, u32 state, const u8 *data, size_t bytes);

// Reads each byte once, so the CRC is that of the copy even if the source is changing. No load
// is narrower than eight bytes, but for those of a remainder.
u32 copy_crc32(CrcEngine engine, u32 state, u8 *to, const u8 *from, size_t bytes);

// The CRC of `data`, while as many other bytes are copied. A CRC leaves the CPU's loads and stores
// mostly idle, so the copy is nearly free. No store is narrower than eight bytes, but for those of
// a remainder.
u32 crc32_while_copying(CrcEngine engine, u32 state, const u8 *data, size_t bytes, u8 *to,
                        const u8 *from);

} // namespace rxe
