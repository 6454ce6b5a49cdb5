// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/keys.hpp>

namespace rxe {

// A cursor over the bytes of a message, in registered memory or in a plain buffer. It takes a
// lease on each SGE as it gets there, and holds it until it moves on or is released.
class Memory : kxx::Pinned {
public:
    Memory() = default;
    explicit Memory(Bytes plain) : plain_(plain) {}

    Memory(const Keys &keys, const Claim &claim, Span<const Sge> sges, u64 offset)
        : keys_(&keys), claim_(claim), sges_(sges), offset_(offset)
    {
    }

    // The next bytes that lie side by side: at least one and at most `most`. Empty if a key
    // refuses them, or there are no more.
    Bytes next(u32 most)
    {
        if (!lease_.region || offset_ == sges_[0].length)
            return next_slowly(most);
        return next_leased(most);
    }

    // Ends the lease, which next() renews. Call it before taking any lock.
    void release() { lease_ = {}; }

private:
    Bytes next_slowly(u32 most);

    Bytes next_leased(u32 most)
    {
        most = kxx::min(most, u32(sges_[0].length - offset_));
        const Bytes run = lease_.region->run(lease_.offset + offset_, most);
        offset_ += run.size();
        return run;
    }

    Bytes plain_;
    const Keys *keys_ = nullptr;
    Claim claim_{};
    Span<const Sge> sges_; // from the current one on
    u64 offset_ = 0;       // from its start
    Lease lease_;
};

enum class Fault : u8 { None, Source, Destination };

// Between any two cursors. A process may ask for a copy onto its own source.
template <typename To, typename From>
Fault copy(To &to, From &from, u32 bytes)
{
    while (bytes) {
        Bytes room = to.next(bytes);
        if (room.empty())
            return Fault::Destination;
        bytes -= u32(room.size());
        while (!room.empty()) {
            const Bytes run = from.next(u32(room.size()));
            if (run.empty())
                return Fault::Source;
            if (run.begin() < room.end() && room.begin() < run.end())
                __builtin_memmove(room.data(), run.data(), run.size());
            else
                __builtin_memcpy(room.data(), run.data(), run.size());
            room = room.after(run.size());
        }
    }
    return Fault::None;
}

// For the end of a message: programs poll its last byte to learn that all of it is there.
template <typename From>
Fault copy_to_end(Memory &to, From &from, u32 bytes)
{
    if (bytes == 0)
        return Fault::None;
    const Fault fault = copy(to, from, bytes - 1);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    return fault == Fault::None ? copy(to, from, 1) : fault;
}

} // namespace rxe
