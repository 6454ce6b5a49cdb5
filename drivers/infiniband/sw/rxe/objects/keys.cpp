// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/keys.hpp>

namespace rxe {
namespace {

constexpr u32 kRemoteChanges = RXE_ACCESS_REMOTE_WRITE | RXE_ACCESS_REMOTE_ATOMIC;
constexpr u32 kRemoteRights =
    kRemoteChanges | RXE_ACCESS_REMOTE_READ | RXE_ACCESS_FLUSH_GLOBAL | RXE_ACCESS_FLUSH_PERSISTENT;

bool backs(const rxe_pages &pages, u64 length)
{
    const u64 bytes = pages.count << pages.shift;
    return length == 0 || pages.space || (pages.offset <= bytes && length <= bytes - pages.offset);
}

bool can_honour(const rxe_pages &pages, u32 access)
{
    return pages.all_persistent || !(access & RXE_ACCESS_FLUSH_PERSISTENT);
}

// Only a process has pages that can come on demand.
bool suits(rxe_mr_kind kind, u32 access)
{
    return kind == RXE_MR_USER || !(access & RXE_ACCESS_ON_DEMAND);
}

// Completes a grant that names its first byte by the address that its owner uses.
Result<Grant> checked(Grant grant)
{
    if (grant.access & RXE_ACCESS_ZERO_BASED)
        grant.start = 0;
    if (grant.length && grant.start + (grant.length - 1) < grant.start)
        return Errno::Invalid;
    return grant;
}

bool can_carry_window(const Region *region, const ProtectionDomain &pd,
                      const rxe_abi_request &request)
{
    const auto &bind = request.bind;
    if (!region || region->kind != RXE_MR_USER || !region->gate.is_open())
        return false;
    const Grant &grant = region->grant;
    const u32 needed =
        RXE_ACCESS_MW_BIND | (bind.access & kRemoteChanges ? RXE_ACCESS_LOCAL_WRITE : 0);
    return grant.key == Key(bind.region) && grant.pd == &pd && (grant.access & needed) == needed &&
           !(grant.access & RXE_ACCESS_ZERO_BASED) && grant.covers(bind.address, bind.length) &&
           can_honour(region->pages, bind.access);
}

} // namespace

Result<> Keys::check_access(u32 access)
{
    constexpr u32 kKnown = kRemoteRights | RXE_ACCESS_LOCAL_WRITE | RXE_ACCESS_MW_BIND |
                           RXE_ACCESS_ZERO_BASED | RXE_ACCESS_ON_DEMAND | RXE_ACCESS_HUGETLB |
                           RXE_ACCESS_OPTIONAL;
    if (access & ~kKnown)
        return Errno::NotSupported;
    return {};
}

Result<Region *> Keys::create_region(const ProtectionDomain &pd, rxe_mr_kind kind)
{
    Box<Region> region = KXX_TRY(kxx::make<Region>(KXX_MAY_SLEEP));
    const auto variant = u8(rxe_host_random());
    auto changes = changes_.lock();
    region->kind = kind;
    region->grant.pd = &pd;
    region->grant.key = Key(KXX_TRY(regions_.insert(*region)), variant);
    return region.release();
}

Result<> Keys::register_region(Region &region, Grant grant, const rxe_pages &pages)
{
    KXX_TRY(check_access(grant.access));
    grant = KXX_TRY(checked(grant));
    if ((region.kind != RXE_MR_DMA && !backs(pages, grant.length)) ||
        !can_honour(pages, grant.access) || !suits(region.kind, grant.access))
        return Errno::Invalid;

    auto changes = changes_.lock();
    if (region.windows)
        return Errno::Busy;
    region.gate.close();
    grant.key = region.grant.key;
    region.grant = grant;
    set_pages(region, pages);
    region.gate.open();
    return {};
}

void Keys::set_pages(Region &region, const rxe_pages &pages)
{
    paged_.store(paged_.load() + (pages.space != nullptr) - (region.pages.space != nullptr));
    region.pages = pages;
}

void Keys::map(Region &region, const rxe_pages &pages)
{
    auto changes = changes_.lock();
    region.gate.close();
    region.pages = pages;
}

Result<> Keys::destroy(Region &region)
{
    auto changes = changes_.lock();
    if (region.windows)
        return Errno::Busy;
    region.gate.close();
    set_pages(region, {});
    regions_.remove(region.grant.key.index());
    kxx::destroy(&region);
    return {};
}

Result<Window *> Keys::create_window(const ProtectionDomain &pd, u32 type)
{
    if (type != 1 && type != 2)
        return Errno::Invalid;
    Box<Window> window = KXX_TRY(kxx::make<Window>(KXX_MAY_SLEEP));
    const auto variant = u8(rxe_host_random());
    auto changes = changes_.lock();
    window->type = type;
    window->grant.pd = &pd;
    window->grant.key = Key(KXX_TRY(windows_.insert(*window)), variant);
    return window.release();
}

void Keys::destroy(Window &window)
{
    auto changes = changes_.lock();
    unbind(window);
    windows_.remove(window.grant.key.index());
    kxx::destroy(&window);
}

Lease Keys::lease(const Claim &claim, const Sge &sge) const
{
    const u32 index = Key(sge.key).index();
    if (Pass<Region> region{regions_.find(index)}) {
        if (!region->grant.allows(claim, sge))
            return {};
        const u64 offset = sge.address - region->grant.start;
        return {{}, kxx::move(region), offset};
    }

    Pass<Window> window{claim.access & kRemoteRights ? windows_.find(index) : nullptr};
    if (!window || !window->grant.allows(claim, sge) ||
        (window->type == 2 && window->qpn != claim.qpn))
        return {};
    Pass<Region> region{window->region};
    const u64 offset = window->region_offset + (sge.address - window->grant.start);
    return {kxx::move(window), kxx::move(region), offset};
}

// The errors are those of ibv_advise_mr(3).
Result<Miss> Keys::advised(const ProtectionDomain &pd, rxe_advice advice, const Sge &sge) const
{
    const Pass<Region> region{regions_.find(Key(sge.key).index())};
    if (!region || region->grant.key != Key(sge.key))
        return Errno::NoEntry;
    const Grant &grant = region->grant;
    const bool is_writable = grant.access & RXE_ACCESS_LOCAL_WRITE;
    if (grant.pd != &pd || (advice == RXE_PREFETCH_WRITE && !is_writable))
        return Errno::Permission;
    if (!(grant.access & RXE_ACCESS_ON_DEMAND))
        return Errno::Invalid;
    if (!grant.covers(sge.address, sge.length))
        return Errno::Fault;
    return Miss{map_of(region->pages), region->pages.offset + (sge.address - grant.start),
                sge.length, sge.length, advice != RXE_PREFETCH && is_writable};
}

Result<> Keys::fast_register(const ProtectionDomain &pd, const rxe_abi_request &request)
{
    const auto &asked = request.bind;
    const u32 index = Key(asked.region).index();
    KXX_TRY(check_access(asked.access));
    const Grant grant =
        KXX_TRY(checked({&pd, Key(asked.new_key), asked.access, asked.address, asked.length}));

    auto changes = changes_.lock();
    Region *region = regions_.find(index);
    if (!region || region->kind != RXE_MR_FAST || region->grant.pd != &pd || region->gate.is_open())
        return Errno::Invalid;
    if (grant.key.index() != index || !backs(region->pages, grant.length) ||
        !can_honour(region->pages, grant.access) || !suits(region->kind, grant.access))
        return Errno::Invalid;
    region->grant = grant;
    region->gate.open();
    return {};
}

// A window of type 1 is rebound at will, and unbound by a length of zero. One of type 2 is bound
// once to a QP, and must then be invalidated.
Result<> Keys::bind(const ProtectionDomain &pd, Qpn qpn, const rxe_abi_request &request)
{
    const auto &asked = request.bind;
    const u32 index = Key(asked.window).index();
    const Grant grant = KXX_TRY(
        checked({&pd, Key(index, u8(asked.new_key)), asked.access, asked.address, asked.length}));

    auto changes = changes_.lock();
    Window *window = windows_.find(index);
    Region *region = regions_.find(Key(asked.region).index());
    if (!window || window->grant.pd != &pd)
        return Errno::Invalid;
    if (window->type == 1 ? asked.access & RXE_ACCESS_ZERO_BASED : window->region || !asked.length)
        return Errno::Invalid;
    if (asked.length && !can_carry_window(region, pd, request))
        return Errno::Invalid;

    unbind(*window);
    window->grant = grant;
    if (asked.length) {
        window->qpn = qpn;
        window->region = region;
        window->region_offset = asked.address - region->grant.start;
        region->windows++;
        window->gate.open();
    }
    return {};
}

Result<> Keys::invalidate(const ProtectionDomain &pd, Qpn qpn, Key key, Asker asker)
{
    const bool remote = asker == Asker::Remote;
    auto changes = changes_.lock();

    if (Region *region = regions_.find(key.index())) {
        const Grant &grant = region->grant;
        if (region->kind != RXE_MR_FAST || grant.key != key || grant.pd != &pd ||
            (remote && !(grant.access & kRemoteRights)))
            return Errno::Invalid;
        region->gate.close();
        return {};
    }

    Window *window = windows_.find(key.index());
    if (!window || window->type != 2 || window->grant.key != key || window->grant.pd != &pd ||
        (remote && window->qpn != qpn))
        return Errno::Invalid;
    unbind(*window);
    return {};
}

void Keys::unbind(Window &window)
{
    window.gate.close();
    if (Region *region = kxx::exchange(window.region, nullptr))
        region->windows--;
}

} // namespace rxe
