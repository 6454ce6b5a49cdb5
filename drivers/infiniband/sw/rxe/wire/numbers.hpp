// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The numbers that packets carry, each a type of its own.
#pragma once

#include <kxx/endian.hpp>
#include <kxx/span.hpp>

namespace rxe {

using kxx::Bytes;
using kxx::ConstBytes;
using kxx::Span;

inline constexpr u32 kMask24 = 0xffffff;
// Multiplying by this spreads a number over all 32 bits.
inline constexpr u32 kGoldenRatio32 = 0x9e3779b1;

// A packet sequence number: 24 bits, in serial arithmetic.
class Psn {
public:
    constexpr Psn() = default;
    constexpr explicit Psn(u64 value) : value_(value & kMask24) {}

    constexpr u32 value() const { return value_; }
    constexpr bool operator==(const Psn &) const = default;
    constexpr Psn operator+(u64 packets) const { return Psn(value_ + packets); }
    constexpr Psn operator-(u64 packets) const { return Psn(value_ - packets); }

    // How many steps forward lead here from `origin`.
    constexpr u32 since(Psn origin) const { return (value_ - origin.value_) & kMask24; }
    // The half of the space that ends just short of a PSN lies before it.
    constexpr bool before(Psn other) const { return since(other) > kMask24 / 2; }

private:
    u32 value_ = 0;
};

class Qpn {
public:
    constexpr Qpn() = default;
    constexpr explicit Qpn(u32 value) : value_(value & kMask24) {}

    constexpr u32 value() const { return value_; }
    constexpr bool operator==(const Qpn &) const = default;

private:
    u32 value_ = 0;
};

inline constexpr Qpn kSmiQpn{0};
inline constexpr Qpn kGsiQpn{1};
inline constexpr Qpn kMulticastQpn{kMask24};
inline constexpr Qpn kNoQpn = kMulticastQpn; // as a sender
inline constexpr u32 kGsiQkey = 0x80010000;

// An L_Key or R_Key: an index that the device chooses, and a low byte that its owner may vary.
class Key {
public:
    constexpr Key() = default;
    constexpr explicit Key(u32 value) : value_(value) {}
    constexpr Key(u32 index, u8 variant) : value_(index << 8 | variant) {}

    constexpr u32 value() const { return value_; }
    constexpr u32 index() const { return value_ >> 8; }
    constexpr bool operator==(const Key &) const = default;

private:
    u32 value_ = 0;
};

class Pkey {
public:
    constexpr Pkey() = default;
    constexpr explicit Pkey(u16 value) : value_(value) {}

    constexpr u16 value() const { return value_; }
    constexpr bool valid() const { return value_ & ~kFullMember; }
    constexpr bool is_full() const { return value_ & kFullMember; }

    // Two limited members of a partition cannot talk to each other.
    constexpr bool admits(Pkey other) const
    {
        return valid() && ((value_ ^ other.value_) & ~kFullMember) == 0 &&
               ((value_ | other.value_) & kFullMember);
    }

private:
    static constexpr u16 kFullMember = 0x8000;

    u16 value_ = 0;
};

// An InfiniBand address, an IPv6 address, or an IPv4 address mapped to one.
class Gid {
public:
    Gid() = default;
    constexpr Gid(u64 prefix, u64 guid) : high_(prefix), low_(guid) {}

    static Gid from_bytes(const u8 *sixteen) { return kxx::load<Gid>(sixteen); }

    static Gid from_ipv4(kxx::Be32 address)
    {
        Gid gid{};
        gid.low_ = kMapped << 32 | address.get();
        return gid;
    }

    bool operator==(const Gid &other) const
    {
        return high_.get() == other.high_.get() && low_.get() == other.low_.get();
    }

    bool is_ipv4() const { return high_.get() == 0 && low_.get() >> 32 == kMapped; }
    bool is_multicast() const
    {
        return is_ipv4() ? ipv4() >> 28 == 0xe : high_.get() >> 56 == 0xff;
    }
    // In 169.254.0.0/16 or fe80::/10.
    bool is_link_local() const
    {
        return is_ipv4() ? ipv4() >> 16 == 0xa9fe : high_.get() >> 54 == 0xfe80 >> 6;
    }
    u32 ipv4() const { return static_cast<u32>(low_.get()); }
    u64 prefix() const { return high_.get(); }
    u64 guid() const { return low_.get(); }
    u64 fold() const { return high_.get() ^ low_.get(); }

private:
    static constexpr u64 kMapped = 0xffff;

    kxx::Be64 high_;
    kxx::Be64 low_;
};

} // namespace rxe
