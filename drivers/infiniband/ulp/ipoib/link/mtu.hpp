// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The MTU of an interface, from its mode, what the subnet carries and the user's wish.
//
// As with Linux's driver, a wish need only suit the mode. The interface runs at what the link
// allows.
#pragma once

#include "subnet.hpp"

#include <kxx/atomic.hpp>
#include <kxx/result.hpp>

namespace ipoib {

// Changed by control calls; what is atomic is also read by the transmit side.
class Mtu {
public:
    explicit Mtu(const ipoib_config &config) : receive_size_(config.receive_size) {}

    void follow(Subnet::Sizes sizes);
    kxx::Result<> set_connected(bool connected);
    kxx::Result<> request(u32 mtu);

    bool connected() const { return connected_.load(); }
    u32 limit() const { return connected() ? receive_size_ - kHeaderSize : datagram_.load(); }
    u32 current() const;

    // The longest packet that may go as a datagram. In connected mode the user's MTU says nothing
    // about the peers' datagrams, so this is the size that they most likely accept.
    u32 datagram() const { return connected() ? usual_.load() : datagram_.load(); }

private:
    u32 most_requested() const;

    const u32 receive_size_;
    kxx::Atomic<bool> connected_;
    kxx::Atomic<u32> datagram_;
    kxx::Atomic<u32> usual_;
    // The MTU that the user asked for, or 0. It is kept while the link is too small for it.
    u32 requested_ = 0;
};

} // namespace ipoib
