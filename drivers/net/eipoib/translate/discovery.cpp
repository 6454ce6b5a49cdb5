// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "discovery.hpp"

namespace eipoib {

namespace {

// RFC 4861, section 4.
constexpr u8 kRouterSolicitation = 133, kRedirect = 137;
constexpr u8 kOptionsStart[] = {8, 16, 24, 24, 40}; // by type, from the first to the last
constexpr u32 kOptionUnit = 8;
constexpr u32 kChecksumAt = 2;

constexpr u32 kMaxAddresses = 2; // in one message

// An ICMPv6 message at the start of a buffer into which it can grow.
class Message {
public:
    Message(kxx::Bytes buffer, u32 size) : data_(buffer.data()), size_(size) {}

    u32 size() const { return size_; }
    u8 *at(u32 offset) const { return data_ + offset; }
    u16 checksum(const Ipv6Header &ip) const { return icmpv6_checksum(ip, {data_, size_}); }

    // Zero if it does not lie within the message.
    u32 option_bytes(u32 offset) const
    {
        const u32 left = size_ - offset;
        const u32 bytes = left < kOptionUnit ? 0 : data_[offset + 1] * kOptionUnit;
        return bytes <= left ? bytes : 0;
    }

    void resize_option(u32 offset, u32 from, u32 to)
    {
        __builtin_memmove(at(offset + to), at(offset + from), size_ - offset - from);
        size_ = size_ - from + to;
    }

private:
    u8 *const data_;
    u32 size_;
};

// `convert` is a Fate(const From &, To &).
template <typename From, typename To, typename Convert>
Fate convert_options(Message &message, u8 type, Convert convert)
{
    u32 addresses = 0;
    for (u32 offset = kOptionsStart[type - kRouterSolicitation]; offset < message.size();) {
        const u8 kind = *message.at(offset);
        const u32 bytes = message.option_bytes(offset);
        if (bytes == 0)
            return EIPOIB_MALFORMED;
        if (kind != kSourceOption && kind != kTargetOption) {
            offset += bytes;
            continue;
        }

        if (bytes != sizeof(From) || ++addresses > kMaxAddresses)
            return EIPOIB_MALFORMED;
        if (type == kRedirect) {
            message.resize_option(offset, bytes, 0);
            continue;
        }

        To option{.type = kind};
        if (Fate fate = convert(kxx::load<From>(message.at(offset)), option); fate != EIPOIB_PASS)
            return fate;
        message.resize_option(offset, bytes, sizeof(To));
        kxx::store(message.at(offset), option);
        offset += sizeof(To);
    }
    return EIPOIB_PASS;
}

// The offset of a neighbour discovery message, which may be behind options, or zero.
u32 find_message(const Packet &packet, const Ipv6Header &ip, u8 &type)
{
    struct {
        u8 next;
        u8 more_units;
    } header{ip.next};

    u32 offset = sizeof(ip);
    while (header.next == ip_protocol::kHopByHop ||
           header.next == ip_protocol::kDestinationOptions) {
        if (!packet.read(offset, header))
            return 0;
        offset += (1 + header.more_units) * kOptionUnit;
    }
    const bool found = header.next == ip_protocol::kIcmpv6 && packet.read(offset, type) &&
                       type >= kRouterSolicitation && type <= kRedirect;
    return found ? offset : 0;
}

template <typename From, typename To, typename Convert>
Fate translate(Packet &packet, Ipv6Header ip, Convert convert)
{
    constexpr u32 kRoom = kMaxAddresses * sizeof(To);

    u8 type = 0;
    const u32 start = find_message(packet, ip, type);
    if (!start)
        return EIPOIB_PASS;

    if (ip.total() < start + kOptionsStart[type - kRouterSolicitation] ||
        ip.payload.get() > 0xffff - kRoom || ip.total() > packet.length())
        return EIPOIB_MALFORMED;

    const kxx::Bytes buffer = packet.edit(kRoom);
    if (buffer.empty())
        return EIPOIB_NO_MEMORY;

    // A new checksum must not make a damaged message look whole.
    Message message(buffer.after(start), ip.total() - start);
    if (message.checksum(ip) != 0)
        return EIPOIB_MALFORMED;
    if (Fate fate = convert_options<From, To>(message, type, convert); fate != EIPOIB_PASS)
        return fate;

    ip.payload = static_cast<u16>(start - sizeof(ip) + message.size());
    kxx::store(buffer.data(), ip);
    kxx::store(message.at(kChecksumAt), kxx::Be16(0));
    kxx::store(message.at(kChecksumAt), kxx::Be16(message.checksum(ip)));
    packet.resize(ip.total());
    return EIPOIB_PASS;
}

} // namespace

bool read_claim(const Packet &packet, const Ipv6Header &ip, NeighbourMessage &message)
{
    message = {.target = ip.source};
    const u32 start = find_message(packet, ip, message.type);
    if (!start || message.type == kRedirect)
        return false;
    return message.type != NeighbourMessage::kAdvertisement || packet.read(start, message);
}

Fate discovery_to_ipoib(Packet &packet, const Ipv6Header &ip, const eipoib_vif *vif)
{
    auto convert = [&](const EthernetOption &, IpoibOption &to) {
        eipoib_host_vif_address(vif, &to.address);
        return EIPOIB_PASS;
    };
    return translate<EthernetOption, IpoibOption>(packet, ip, convert);
}

Fate discovery_to_ethernet(Packet &packet, const Ipv6Header &ip, Peers &peers, u32 now)
{
    auto convert = [&](const IpoibOption &from, EthernetOption &to) {
        if (!is_interface(from.address))
            return EIPOIB_MALFORMED;
        auto mac = peers.learn(from.address, now);
        if (!mac)
            return EIPOIB_TABLE_FULL;
        to.mac = mac.take();
        return EIPOIB_PASS;
    };
    return translate<IpoibOption, EthernetOption>(packet, ip, convert);
}

} // namespace eipoib
