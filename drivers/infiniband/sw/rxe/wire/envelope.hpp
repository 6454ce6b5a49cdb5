// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <wire/numbers.hpp>

namespace rxe {

inline constexpr u16 kRocePort = 4791;
inline constexpr u32 kGrhBytes = 40;

// The low two bits of a traffic class.
inline constexpr u8 kEcnBits = 3;
inline constexpr u8 kEcnCapable = 2; // ECT(0)
inline constexpr u8 kCongestionExperienced = 3;

// The IP and UDP headers around a RoCEv2 packet.
class Envelope {
public:
    struct Fields {
        Gid source;
        Gid destination; // of the same family
        u32 flow_label;
        u8 hop_limit;
        u8 traffic_class;
    };

    Envelope() = default;
    explicit Envelope(const Fields &fields);

    // False if these are not an IP header without options and a UDP header.
    bool parse(ConstBytes headers);

    bool is_ipv4() const { return ipv4_; }
    ConstBytes bytes() const { return {storage_, ipv4_ ? sizeof(V4) : sizeof(V6)}; }
    Gid source() const { return ipv4_ ? Gid::from_ipv4(v4_.source) : v6_.source; }
    Gid destination() const { return ipv4_ ? Gid::from_ipv4(v4_.destination) : v6_.destination; }
    u16 source_port() const { return (ipv4_ ? v4_.udp : v6_.udp).source_port.get(); }
    u16 id() const { return ipv4_ ? v4_.id.get() : 0; }
    u8 traffic_class() const
    {
        return ipv4_ ? v4_.traffic_class : u8(v6_.version_class_flow.get() >> 20);
    }

    // Whether this goes between the same two addresses as `other`, the other way.
    bool answers(const Envelope &other) const
    {
        if (ipv4_ != other.ipv4_)
            return false;
        if (ipv4_)
            return v4_.source.get() == other.v4_.destination.get() &&
                   v4_.destination.get() == other.v4_.source.get();
        return v6_.source == other.v6_.destination && v6_.destination == other.v6_.source;
    }

    // Networks spread flows over paths by the UDP source port.
    void set_entropy(u32 entropy);

    // Sets the lengths for a UDP payload of `bytes`, and the ID if this is IPv4.
    void stamp(u32 bytes, u16 id)
    {
        const auto udp_bytes = u16(sizeof(Udp) + bytes);
        if (ipv4_) {
            v4_.length = u16(sizeof(V4) + bytes);
            v4_.id = id;
            v4_.udp.length = udp_bytes;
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

    union {
        u8 storage_[sizeof(V6)] = {};
        V4 v4_;
        V6 v6_;
    };
    bool ipv4_ = false;
};

} // namespace rxe
