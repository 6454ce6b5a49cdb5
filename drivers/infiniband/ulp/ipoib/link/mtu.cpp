// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "mtu.hpp"

namespace ipoib {

namespace {

constexpr u32 kLargestDatagram = 4096;

u32 mtu_for(u32 datagram)
{
    return kxx::clamp(datagram, IPOIB_MIN_MTU + kHeaderSize, kLargestDatagram) - kHeaderSize;
}

} // namespace

void Mtu::follow(Subnet::Sizes sizes)
{
    datagram_.store(mtu_for(sizes.most));
    usual_.store(mtu_for(sizes.usual));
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
    return connected() ? limit() : usual_.load();
}

u32 Mtu::most_requested() const
{
    return (connected() ? receive_size_ : kLargestDatagram) - kHeaderSize;
}

} // namespace ipoib
