// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Memory regions and windows, and the one check that stands between a key and memory.
//
// Whoever reads or writes through a key is inside its gate. A key changes only while its gate is
// closed, so once an invalidation or deregistration returns, nobody touches the memory.
#pragma once

#include <objects/gate.hpp>
#include <objects/table.hpp>
#include <paging/page_map.hpp>
#include <types.h>
#include <wire/numbers.hpp>

namespace rxe {

struct Adapter;

struct ProtectionDomain : kxx::Pinned {
    explicit ProtectionDomain(Adapter &owner) : adapter(owner) {}

    Adapter &adapter;
};

using Sge = rxe_abi_sge;

inline u64 total_length(Span<const Sge> sges)
{
    u64 total = 0;
    for (const Sge &sge : sges)
        total += sge.length;
    return total;
}

inline void store_sges(u8 *to, Span<const Sge> sges)
{
    for (const Sge &sge : sges)
        kxx::store(kxx::exchange(to, to + sizeof(sge)), sge);
}

// Who wants access, and of what kind. Local reading needs no right.
struct Claim {
    const ProtectionDomain *pd;
    Qpn qpn;
    u32 access;

    bool writes() const
    {
        return access &
               (RXE_ACCESS_LOCAL_WRITE | RXE_ACCESS_REMOTE_WRITE | RXE_ACCESS_REMOTE_ATOMIC);
    }
};

// What a key stands for.
struct Grant {
    const ProtectionDomain *pd = nullptr;
    Key key;
    u32 access = 0;
    u64 start = 0;
    u64 length = 0;

    bool covers(u64 address, u64 bytes) const
    {
        return address >= start && bytes <= length && address - start <= length - bytes;
    }

    bool allows(const Claim &claim, const Sge &sge) const
    {
        return key == Key(sge.key) && pd == claim.pd && (access & claim.access) == claim.access &&
               (sge.length == 0 || covers(sge.address, sge.length));
    }
};

struct Region : kxx::RcuFreed {
    Gate gate; // open while the key is valid
    Grant grant;
    rxe_mr_kind kind = RXE_MR_USER;
    rxe_pages pages{};
    u32 windows = 0;

    // Up to `most` bytes that lie side by side, from `offset` into a region that is not paged.
    Bytes run(u64 offset, u32 most) const
    {
        if (kind == RXE_MR_DMA)
            return {reinterpret_cast<u8 *>(offset), most};
        const u64 at = pages.offset + offset;
        const u64 page_bytes = 1ULL << pages.shift;
        const u64 within = at & (page_bytes - 1);
        return {pages.pages[at >> pages.shift] + within, kxx::min<u64>(most, page_bytes - within)};
    }
};

struct Window : kxx::RcuFreed {
    Gate gate; // open while it is bound
    Grant grant;
    u32 type = 0;
    Qpn qpn; // the only QP through which one of type 2 works
    Region *region = nullptr;
    u64 region_offset = 0;
};

// The right to touch the bytes of one SGE, for as long as it lasts. Its holder takes no lock.
struct Lease {
    Pass<Window> window;
    Pass<Region> region; // empty if access was refused
    u64 offset = 0;      // of the SGE in the region

    // Makes it that of another SGE of the same region, if it can.
    bool move_to(const Claim &claim, const Sge &sge)
    {
        if (!region || window || !region->grant.allows(claim, sge))
            return false;
        offset = sge.address - region->grant.start;
        return true;
    }
};

class Keys {
public:
    static Result<> check_access(u32 access);

    Result<Region *> create_region(const ProtectionDomain &pd, rxe_mr_kind kind);
    Result<> register_region(Region &region, Grant grant, const rxe_pages &pages);
    // Gives a fast region its pages, which ends its registration.
    void map(Region &region, const rxe_pages &pages);
    Result<> destroy(Region &region);
    Result<Window *> create_window(const ProtectionDomain &pd, u32 type);
    void destroy(Window &window);

    bool any_is_paged() const { return paged_.load(); }

    // The rest is for RCU readers.
    // What a prefetch is to bring in.
    Result<Miss> advised(const ProtectionDomain &pd, rxe_advice advice, const Sge &sge) const;
    Lease lease(const Claim &claim, const Sge &sge) const;
    bool allows(const Claim &claim, const Sge &sge) const { return bool(lease(claim, sge).region); }

    // These three wait for leases to end, so their caller must hold none.
    Result<> fast_register(const ProtectionDomain &pd, const rxe_abi_request &request);
    Result<> bind(const ProtectionDomain &pd, Qpn qpn, const rxe_abi_request &request);
    enum class Asker : bool { Local, Remote };
    Result<> invalidate(const ProtectionDomain &pd, Qpn qpn, Key key, Asker asker);

private:
    struct Changes {};

    static void unbind(Window &window);
    void set_pages(Region &region, const rxe_pages &pages);

    kxx::Guarded<Changes> changes_{"rxe keys"};
    kxx::Atomic<u32> paged_;
    Table<Region, 1, RXE_MAX_MR> regions_;
    Table<Window, 1 + RXE_MAX_MR, RXE_MAX_MW> windows_;
};

} // namespace rxe
