// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/memory.hpp>

namespace rxe {

Bytes Memory::next_slowly(u32 most)
{
    if (!keys_)
        return kxx::exchange(plain_, plain_.after(most)).first(most);

    release();
    for (; !sges_.empty() && offset_ >= sges_[0].length; sges_ = sges_.after(1))
        offset_ -= sges_[0].length;
    if (!sges_.empty())
        lease_ = keys_->lease(claim_, sges_[0]);
    return lease_.region ? next_leased(most) : Bytes();
}

} // namespace rxe
