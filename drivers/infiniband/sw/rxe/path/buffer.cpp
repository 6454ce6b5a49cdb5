// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/buffer.hpp>

namespace rxe {

bool BufferCursor::move_slowly(Bytes outside, Direction direction)
{
    while (!outside.empty()) {
        const Bytes run = next(u32(outside.size()));
        if (run.empty())
            return false;
        if (direction == Direction::In)
            __builtin_memcpy(run.data(), outside.data(), run.size());
        else
            __builtin_memcpy(outside.data(), run.data(), run.size());
        outside = outside.after(run.size());
    }
    return true;
}

} // namespace rxe
