// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// How an IP packet is cut into fragments (RFC 791; RFC 8200, section 4.5). Whether it may be is for
// the caller to decide.
//
// Each fragment repeats the packet's first headers, and carries one part of the rest. A packet that
// is a fragment already becomes smaller ones of the same datagram.
#pragma once

#include <ipoib/ip.hpp>
#include <kxx/checksum.hpp>

namespace ipoib_rules {

struct Ipv6Extensions {
    HeaderBoundary repeated; // the end of the headers that every fragment repeats
    HeaderBoundary end;      // the end of the option and routing headers

    // Returns false unless `head` holds all of those headers, and the 8 bytes after them.
    [[nodiscard]] bool walk(kxx::ConstBytes head)
    {
        using namespace ip_protocol;

        while (end.offset + kFragmentUnit <= head.size()) {
            const u8 kind = head[end.next_at];
            if (kind == kFragment)
                repeated = end;
            if (kind != kHopByHop && kind != kRouting && kind != kDestinationOptions)
                return true;
            end = {end.offset, end.offset + (head[end.offset + 1] + 1) * kFragmentUnit};
            if (kind != kDestinationOptions)
                repeated = end;
        }
        return false;
    }
};

class Fragments {
public:
    struct Part {
        u32 offset; // in the packet
        u32 length;
    };

    // `id` is a random one, for a packet that has none of its own.
    Fragments(const Ipv4Header &ip, u32 mtu, u32 id)
        : total_(ip.total()), mtu_(mtu), repeated_(ip.bytes()), payload_at_(repeated_),
          header_length_(repeated_),
          placed_((ip.fragment.get() & Ipv4Header::kOffsetMask) * kFragmentUnit),
          // A sender may give one ID to all packets that are not to be fragmented: RFC 6864.
          id_(ip.fragment.get() == Ipv4Header::kDontFragment ? id : ip.id.get()),
          more_(ip.fragment.get() & Ipv4Header::kMoreFragments)
    {
    }

    // `head` is the start of an IPv6 packet, and `extensions` has walked it.
    Fragments(kxx::ConstBytes head, const Ipv6Extensions &extensions, u32 mtu, u32 id)
        : total_(kxx::load<Ipv6Header>(head.data()).total()), mtu_(mtu),
          repeated_(extensions.repeated.offset), payload_at_(repeated_),
          header_length_(repeated_ + sizeof(Ipv6FragmentHeader)), id_(id),
          next_at_(extensions.repeated.next_at), next_(head[next_at_])
    {
        if (next_ != ip_protocol::kFragment)
            return;

        const auto own = kxx::load<Ipv6FragmentHeader>(&head[repeated_]);
        payload_at_ = header_length_;
        placed_ = own.fragment.get() & Ipv6FragmentHeader::kOffsetMask;
        more_ = own.fragment.get() & Ipv6FragmentHeader::kMoreFragments;
        id_ = own.id.get();
        next_ = own.next;
    }

    // The packet has no payload, or claims a place beyond the end of any datagram.
    bool malformed() const
    {
        return payload_at_ >= total_ || placed_ + total_ - payload_at_ > kLongestDatagram;
    }

    // Zero if it is malformed, or if its headers alone fill the MTU.
    u32 count() const
    {
        if (malformed() || mtu_ < header_length_ + kFragmentUnit)
            return 0;
        return (total_ - payload_at_ + step() - 1) / step();
    }

    u32 repeated() const { return repeated_; }
    u32 header_length() const { return header_length_; }

    // `index` is below count(), here and below.
    Part part(u32 index) const
    {
        const u32 offset = payload_at_ + index * step();
        return {offset, kxx::min(step(), total_ - offset)};
    }

    // `header` has header_length() bytes. The first repeated() are those of the packet, or of an
    // earlier fragment.
    void finish_header(u32 index, u8 *header) const
    {
        const auto [offset, length] = part(index);
        const u32 place = placed_ + offset - payload_at_;
        const bool more = more_ || offset + length < total_;

        if (next_at_) {
            finish_ipv6(header, length, place, more);
            return;
        }
        if (index > 0)
            blank_uncopied(kxx::Bytes(header, header_length_).after(sizeof(Ipv4Header)));
        finish_ipv4(header, length, place, more);
    }

private:
    static constexpr u32 kLongestDatagram = 0xffff;

    u32 step() const { return (mtu_ - header_length_) / kFragmentUnit * kFragmentUnit; }

    // Only the first fragment has the options whose type lacks the flag "copied".
    static void blank_uncopied(kxx::Bytes options)
    {
        constexpr u8 kEndOfOptions = 0, kNoOperation = 1, kCopied = 0x80;

        while (options.size() >= 2 && options[0] != kEndOfOptions) {
            const kxx::Bytes option =
                options.first(options[0] == kNoOperation ? 1 : kxx::max<u8>(options[1], 2));
            if (!(option[0] & kCopied))
                __builtin_memset(option.data(), kNoOperation, option.size());
            options = options.after(option.size());
        }
    }

    void finish_ipv4(u8 *header, u32 length, u32 place, bool more) const
    {
        auto ip = kxx::load<Ipv4Header>(header);
        ip.length = static_cast<u16>(header_length_ + length);
        ip.id = static_cast<u16>(id_);
        ip.fragment =
            static_cast<u16>(place / kFragmentUnit | (more ? Ipv4Header::kMoreFragments : 0));
        ip.checksum = 0;
        kxx::store(header, ip);
        ip.checksum = kxx::Checksum().add({header, header_length_}).result();
        kxx::store(header, ip);
    }

    void finish_ipv6(u8 *header, u32 length, u32 place, bool more) const
    {
        auto ip = kxx::load<Ipv6Header>(header);
        ip.payload = static_cast<u16>(header_length_ + length - sizeof(ip));
        kxx::store(header, ip);
        header[next_at_] = ip_protocol::kFragment;

        const auto field =
            static_cast<u16>(place | (more ? Ipv6FragmentHeader::kMoreFragments : 0));
        kxx::store(header + repeated_, Ipv6FragmentHeader{next_, 0, field, id_});
    }

    u32 total_;
    u32 mtu_;
    u32 repeated_;
    u32 payload_at_;
    u32 header_length_;
    u32 placed_ = 0; // the payload's offset in its datagram
    u32 id_;
    u32 next_at_ = 0; // IPv6 only: where the repeated headers say what follows
    u8 next_ = 0;     // and what follows the fragment header
    bool more_ = false;
};

} // namespace ipoib_rules
