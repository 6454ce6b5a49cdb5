// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A network packet in the host's hands.
#pragma once

#include "address.hpp"
#include "host.h"

#include <kxx/checksum.hpp>

namespace eipoib {

using kxx::Checksum;
using Fate = eipoib_fate;

namespace ethertype {
constexpr u16 kIpv4 = 0x0800, kArp = 0x0806, kIpv6 = 0x86dd;
}

class Packet {
public:
    explicit Packet(sk_buff *skb) : skb_(skb) {}

    u32 length() const { return eipoib_host_length(skb_); }

    template <typename T>
    [[nodiscard]] bool read(u32 offset, T &value) const
    {
        return eipoib_host_read(skb_, offset, &value, sizeof(value));
    }

    // All of the packet and `room` bytes more, to write in; empty on failure.
    kxx::Bytes edit(u32 room)
    {
        u8 *data = eipoib_host_edit(skb_, room);
        return {data, data ? length() + room : 0};
    }

    void resize(u32 length) { eipoib_host_resize(skb_, length); }

    template <typename T>
    Fate replace(const T &contents)
    {
        const kxx::Bytes bytes = edit(sizeof(contents));
        if (bytes.empty())
            return EIPOIB_NO_MEMORY;
        kxx::store(bytes.data(), contents);
        resize(sizeof(contents));
        return EIPOIB_PASS;
    }

private:
    sk_buff *const skb_;
};

template <typename T>
kxx::ConstBytes bytes_of(const T &value)
{
    return {reinterpret_cast<const u8 *>(&value), sizeof(value)};
}

inline u16 icmpv6_checksum(const Ipv6Header &ip, kxx::ConstBytes message)
{
    return Checksum()
        .add(bytes_of(ip.source))
        .add(bytes_of(ip.destination))
        .add(static_cast<u32>(message.size()))
        .add(ip_protocol::kIcmpv6)
        .add(message)
        .result();
}

} // namespace eipoib
