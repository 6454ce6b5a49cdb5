// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/buffer.hpp>

namespace rxe {

void BufferCursor::write(ConstBytes from)
{
    while (!from.empty()) {
        const Bytes run = next(u32(from.size()));
        if (run.empty())
            return;
        __builtin_memcpy(run.data(), from.data(), run.size());
        from = from.after(run.size());
    }
}

bool BufferCursor::read_slowly(Bytes to)
{
    while (!to.empty()) {
        const Bytes run = next(u32(to.size()));
        if (run.empty())
            return false;
        __builtin_memcpy(to.data(), run.data(), run.size());
        to = to.after(run.size());
    }
    return true;
}

} // namespace rxe
