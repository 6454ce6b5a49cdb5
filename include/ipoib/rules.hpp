// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What the cores of ib_ipoib and eth_ipoib both know of an IPoIB address (RFC 4391, RFC 4755).
#pragma once

#include <kxx/endian.hpp>

namespace ipoib_rules {

constexpr u32 kMulticastQpn = 0xffffff;
constexpr u8 kAcceptsConnections = 0x80; // in an address's flags
constexpr u16 kFullMember = 0x8000;      // in a P_Key

// QP0 and QP1 belong to management.
constexpr bool is_unicast_qpn(u32 qpn)
{
    return qpn > 1 && qpn < kMulticastQpn;
}

template <typename Address>
u32 qpn_of(const Address &address)
{
    return kxx::load<kxx::Be24>(address.qpn).get();
}

template <typename Gid>
constexpr bool is_link_local(const Gid &gid)
{
    return gid.raw[0] == 0xfe && (gid.raw[1] & 0xc0) == 0x80;
}

// On InfiniBand the SM chooses the prefix, which is never zero.
template <typename Gid>
bool is_port(const Gid &gid)
{
    return gid.raw[0] != 0xff && kxx::load<u64>(gid.raw) != 0;
}

// MGIDs: RFC 4391, section 4.
enum class Signature : u16 { Ipv4 = 0x401b, Ipv6 = 0x601b };
constexpr u32 kBroadcastGroup = 0xffffffff;
constexpr size_t kMgidSignatureAt = 2, kMgidPkeyAt = 4, kMgidGroupAt = 12;

template <typename Gid>
Gid make_mgid(Signature signature, u16 pkey, u32 group)
{
    Gid mgid{{0xff, 0x12}};
    kxx::store(&mgid.raw[kMgidSignatureAt], kxx::Be16(u16(signature)));
    kxx::store(&mgid.raw[kMgidPkeyAt], kxx::Be16(pkey));
    kxx::store(&mgid.raw[kMgidGroupAt], kxx::Be32(group));
    return mgid;
}

// Hashes a GID, or a key made from one. Use the high bits of the result: they are mixed best.
template <typename Key>
u32 hash(const Key &key, u32 seed = 0)
{
    static_assert(sizeof(Key) % sizeof(u32) == 0);
    constexpr u32 kGoldenRatio = 0x9e3779b1; // a prime near 2^32 / 1.618
    const auto *bytes = reinterpret_cast<const u8 *>(&key);
    for (size_t at = 0; at < sizeof(Key); at += sizeof(u32))
        seed = (seed ^ (seed >> 15) ^ kxx::load<u32>(bytes + at)) * kGoldenRatio;
    return seed;
}

} // namespace ipoib_rules
