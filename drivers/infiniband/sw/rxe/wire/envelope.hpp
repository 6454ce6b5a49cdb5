// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <wire/infiniband.hpp>

namespace rxe {

inline constexpr u16 kRocePort = 4791;
inline constexpr u32 kGrhBytes = 40;

// The low two bits of a traffic class.
inline constexpr u8 kEcnBits = 3;
inline constexpr u8 kEcnCapable = 2; // ECT(0)
inline constexpr u8 kCongestionExperienced = 3;

// The headers that come before a packet's BTH. On RoCEv2 they are IP and UDP, and a batch has them
// once. On InfiniBand they are an LRH and perhaps a GRH, which lead each packet of a batch.
class Envelope {
public:
    struct Fields {
        Gid source;
        Gid destination; // of the same family
        u32 flow_label;
        u8 hop_limit;
        u8 traffic_class;
    };

    static constexpr u32 kMostBytes = sizeof(Lrh) + sizeof(Grh);

    Envelope() = default;
    explicit Envelope(const Fields &fields);
    // The fields count only if the LRH says that a GRH follows.
    Envelope(const Lrh &lrh, const Fields &fields);

    // False if these are not an IP header without options and a UDP header.
    bool parse(ConstBytes headers);
    // False unless this starts a well-formed InfiniBand packet of `bytes`, with room for a BTH.
    bool parse_infiniband(const u8 (&start)[kMostBytes], u32 bytes);

    bool is_ipv4() const { return kind_ == Kind::Ipv4; }
    bool is_infiniband() const { return kind_ == Kind::Infiniband; }
    bool has_gids() const { return !is_infiniband() || ib_.lrh.next() == NextHeader::Global; }
    // A packet to a multicast LID has a multicast GID, and no other has.
    bool agrees_on_multicast() const
    {
        return ib_.lrh.destination().is_multicast() == destination().is_multicast();
    }

    ConstBytes bytes() const
    {
        return {storage_, is_ipv4() ? sizeof(V4) : has_gids() ? kMostBytes : sizeof(Lrh)};
    }
    // How much of a UDP payload it takes, and how much lies around that payload.
    u32 lead() const { return is_infiniband() ? u32(bytes().size()) : 0; }
    u32 outer_bytes() const { return is_ipv4() ? sizeof(V4) : kTunnelBytes; }

    // Zeros where it has no GIDs.
    Gid source() const
    {
        return is_ipv4()         ? Gid::from_ipv4(v4_.source)
               : is_infiniband() ? ib_.grh.source
                                 : v6_.source;
    }
    Gid destination() const
    {
        if (is_ipv4())
            return Gid::from_ipv4(v4_.destination);
        return is_infiniband() ? ib_.grh.destination : v6_.destination;
    }

    // Of InfiniBand.
    const Lrh &lrh() const { return ib_.lrh; }
    Lrh &lrh() { return ib_.lrh; }

    // Of IP.
    u16 source_port() const { return (is_ipv4() ? v4_.udp : v6_.udp).source_port.get(); }
    u16 id() const { return is_ipv4() ? v4_.id.get() : 0; }
    bool is_marked() const
    {
        const u32 traffic_class =
            is_ipv4() ? v4_.traffic_class : v6_.version_class_flow.get() >> 20;
        return (traffic_class & kEcnBits) == kCongestionExperienced;
    }
    // Networks spread flows over paths by the UDP source port.
    void set_entropy(u32 entropy);
    void set_source_port(u16 port) { udp().source_port = port; }
    void set_destination_port(u16 port) { udp().destination_port = port; }

    // Whether this comes from where `other` goes, and on IP goes to where that came from.
    bool answers(const Envelope &other) const
    {
        if (kind_ != other.kind_)
            return false;
        if (is_ipv4())
            return v4_.source.get() == other.v4_.destination.get() &&
                   v4_.destination.get() == other.v4_.source.get();
        if (is_infiniband())
            return ib_.lrh.source() == other.ib_.lrh.destination();
        return v6_.source == other.v6_.destination && v6_.destination == other.v6_.source;
    }

    // Sets the lengths for `bytes` that follow it, and the ID if this is IPv4.
    void stamp(u32 bytes, u16 id)
    {
        const auto udp_bytes = u16(sizeof(Udp) + bytes);
        if (is_ipv4()) {
            v4_.length = u16(sizeof(V4) + bytes);
            v4_.id = id;
            v4_.udp.length = udp_bytes;
        } else if (is_infiniband()) {
            ib_.lrh.words = u16((lead() + bytes) / sizeof(u32));
            ib_.grh.length = u16(has_gids() ? bytes : 0);
        } else {
            v6_.length = udp_bytes;
            v6_.udp.length = udp_bytes;
        }
    }

    // With ones in every field that the network may change, as the ICRC sees it.
    Envelope masked() const;

    // What a datagram's receiver finds in place of a GRH.
    void write_grh(u8 (&grh)[kGrhBytes]) const;

private:
    struct Udp {
        kxx::Be16 source_port, destination_port, length, checksum;
    };

    struct V4 {
        u8 version_and_words, traffic_class;
        kxx::Be16 length, id, fragment;
        u8 hop_limit, protocol;
        kxx::Be16 checksum;
        kxx::Be32 source, destination;
        Udp udp;
    };

    struct V6 {
        kxx::Be32 version_class_flow;
        kxx::Be16 length;
        u8 protocol, hop_limit;
        Gid source, destination;
        Udp udp;
    };

    struct Ib {
        Lrh lrh;
        Grh grh;
    };

    enum class Kind : u8 { Ipv6, Ipv4, Infiniband };

    static_assert(sizeof(V6) == kMostBytes && sizeof(V6) == kTunnelBytes);

    Udp &udp() { return is_ipv4() ? v4_.udp : v6_.udp; }

    union {
        u8 storage_[kMostBytes] = {};
        V4 v4_;
        V6 v6_;
        Ib ib_;
    };
    Kind kind_ = Kind::Ipv6;
};

} // namespace rxe
