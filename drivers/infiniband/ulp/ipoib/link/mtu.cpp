// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "mtu.hpp"

namespace ipoib {

namespace {

constexpr u32 kRoceOverhead = 40 + 8 + 12 + 8 + 4; // IPv6, UDP, BTH, DETH, ICRC
constexpr u32 kLargestDatagram = 4096;
constexpr u32 kCustomaryMtu = 2044; // RFC 4391, section 7

} // namespace

void Mtu::follow(u32 lower_mtu, u32 port_mtu)
{
    // A payload is padded to a multiple of four.
    const u32 carried = (kxx::max(lower_mtu, kRoceOverhead) - kRoceOverhead) & ~3U;
    const u32 size = kxx::min(provider_mtu_ ? provider_mtu_ : port_mtu, carried);
    datagram_.store(kxx::clamp(size, IPOIB_MIN_MTU + kHeaderSize, kLargestDatagram) - kHeaderSize);
}

kxx::Result<> Mtu::set_connected(bool connected)
{
    if (connected && receive_size_ == 0)
        return kxx::Errno::NotSupported;
    if (connected_.exchange(connected) != connected && (connected || requested_ > most_requested()))
        requested_ = 0;
    return {};
}

kxx::Result<> Mtu::request(u32 mtu)
{
    if (mtu < IPOIB_MIN_MTU || mtu > most_requested())
        return kxx::Errno::Invalid;
    requested_ = mtu;
    return {};
}

u32 Mtu::current() const
{
    if (requested_)
        return kxx::min(requested_, limit());
    return connected() ? limit() : usual_datagram();
}

u32 Mtu::most_requested() const
{
    return (connected() ? receive_size_ : kLargestDatagram) - kHeaderSize;
}

u32 Mtu::usual_datagram() const
{
    return provider_mtu_ ? kxx::min(kCustomaryMtu, datagram_.load()) : datagram_.load();
}

} // namespace ipoib
