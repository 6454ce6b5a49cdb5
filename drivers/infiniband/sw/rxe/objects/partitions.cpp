// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/partitions.hpp>

namespace rxe {

Partitions::Partitions()
{
    keys_[0].store(0xffff);
}

Result<u32> Partitions::match(Pkey pkey) const
{
    Result<u32> found = Errno::NoEntry;
    for (u32 index = 0; index < RXE_MAX_PKEYS; index++) {
        const Pkey ours = at(index);
        if (ours.admits(pkey) && ours.is_full())
            return index;
        if (ours.admits(pkey))
            found = index;
    }
    return found;
}

Result<u32> Partitions::index_of(Pkey pkey) const
{
    for (u32 index = 0; index < RXE_MAX_PKEYS; index++)
        if (at(index).value() == pkey.value())
            return index;
    return Errno::NoSpace;
}

Result<bool> Partitions::get(Pkey pkey)
{
    if (!pkey.valid())
        return Errno::Invalid;
    auto users = users_.lock();
    Result<u32> present = index_of(pkey);
    const u32 index = present ? present.take() : KXX_TRY(index_of(Pkey()));
    keys_[index].store(pkey.value());
    users->of[index]++;
    return !present;
}

bool Partitions::put(Pkey pkey)
{
    auto users = users_.lock();
    Result<u32> present = index_of(pkey);
    if (!present || !pkey.valid())
        return false;
    const u32 index = present.take();
    if (index == 0 || --users->of[index] > 0)
        return false;
    keys_[index].store(0);
    return true;
}

} // namespace rxe
