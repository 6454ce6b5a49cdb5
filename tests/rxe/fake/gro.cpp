// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "gro.hpp"

#include <utility>

namespace fake {
namespace {

constexpr u32 kMostPackets = 64;
constexpr u32 kMostBytes = 65'000;

bool can_join(const Frame &held, const Frame &packet)
{
    return packet.ecn() == held.ecn() && packet.bytes.size() <= held.stride &&
           held.bytes.size() % held.stride == 0 && held.packets() < kMostPackets &&
           held.bytes.size() + packet.bytes.size() <= kMostBytes &&
           (held.is_ipv6() || packet.id() == u16(held.id() + held.packets()));
}

} // namespace

void Gro::receive(const Frame &packet)
{
    if (!packet.has_checksum())
        return up_(packet);

    const Flow flow{packet.from(), packet.to(), packet.is_ipv6(), packet.source_port()};
    const auto [at, is_first] = held_.try_emplace(flow, packet);
    if (is_first)
        return;
    Frame &held = at->second;
    if (can_join(held, packet))
        held.bytes.insert(held.bytes.end(), packet.bytes.begin(), packet.bytes.end());
    else
        up_(std::exchange(held, packet));
}

void Gro::end_poll()
{
    for (const auto &[flow, frame] : std::exchange(held_, {}))
        up_(frame);
}

} // namespace fake
