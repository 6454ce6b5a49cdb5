// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// eth_ipoib between hostile stations and hostile peers, while its VIFs come and go.
#include "input.hpp"

#include <eipoib/fake.hpp>
#include <support/kxx_host.hpp>

#include <algorithm>

using namespace fake;
using fuzz::Input;
using fuzz::insist;

namespace {

constexpr u32 kMaxStations = 3;

Bytes noise(Input &script, size_t size)
{
    Bytes bytes(size);
    std::generate(bytes.begin(), bytes.end(), [&] { return script.byte(); });
    return bytes;
}

Address any_address(Input &script)
{
    Address address{script.byte(), {}, kOwnGid};
    kxx::store(address.qpn, kxx::Be24(script.near({0x100U, 0x101U, 0x777U})));
    address.gid.raw[15] = script.byte() % 4;
    return script.rarely() ? script.any<Address>() : address;
}

Bytes arp(Input &script, bool ethernet)
{
    Bytes packet = hex(ethernet ? "0001 0800 0604" : "0020 0800 1404");
    packet = packet + be16(script.near({1, 2}));
    for (int side = 0; side < 2; side++) {
        packet = packet + (ethernet ? noise(script, 6) : raw(any_address(script)));
        packet =
            packet + Bytes{script.near<u8>({10, 0}), 0, 0, static_cast<u8>(script.byte() % 32)};
    }
    return packet;
}

Bytes discovery(Input &script, bool ethernet, const Bytes &destination)
{
    const u8 type = script.byte() % 5;
    Bytes message(Bytes{8, 16, 24, 24, 40}[type]);
    message[0] = 133 + type;
    for (u8 options = script.byte() % 4; options > 0; options--) {
        message.push_back(script.near<u8>({1, 2, 14}));
        message.push_back(script.near<u8>({static_cast<u8>(ethernet ? 1 : 3)}));
        message = message + (ethernet ? noise(script, 6) : Bytes(2) + raw(any_address(script)));
    }
    message.resize(message.size() - (script.rarely() ? script.byte() % 5 : 0));
    return icmpv6(destination, message);
}

Bytes report(Input &script, u8 type, const Bytes &prefix)
{
    const u8 records = script.byte() % 4;
    Bytes message = Bytes{type} + Bytes(5) + be16(script.near<u16>({records}));
    for (u8 record = 0; record < records; record++) {
        message = message + Bytes{script.near<u8>({1, 2, 4, 6}), script.near<u8>({0})};
        message = message + be16(script.near<u16>({0, 0, 1}));
        message = message + prefix + noise(script, 1);
    }
    return message;
}

// For an MTU that disturb() has lowered.
Bytes long_ipv4(Input &script)
{
    const u8 words = script.pick<u8>({5, 5, 7, 15});
    const Bytes options = noise(script, (words - 5U) * size_t{4});
    const Bytes payload(script.byte() * size_t{8} + script.byte() % 8, script.byte());
    const Bytes front = Bytes{static_cast<u8>(0x40 + words), 0} +
                        be16(20 + options.size() + payload.size()) + be16(1) +
                        be16(script.near<u16>({0, 0x4000, 0x2000, 0x1ff0})) +
                        Bytes{64, script.near<u8>({1, 6})};
    const Bytes back = hex("0a000001 0a000002") + options;
    return front + be16(checksum(front + back)) + back + payload;
}

Bytes long_ipv6(Input &script)
{
    Bytes rest(script.byte() * size_t{8} + script.byte() % 8, script.byte());
    u8 next = script.near<u8>({6, 58});
    for (u8 headers = script.byte() % 4; headers > 0; headers--) {
        rest = Bytes{next, script.near<u8>({0})} + noise(script, 6) + rest;
        next = script.pick<u8>({0, 43, 44, 60});
    }
    return ipv6(next, hex("fd00") + Bytes(14), rest);
}

// A packet that is well formed, or nearly so.
Bytes any_packet(Input &script, bool ethernet, u16 &protocol)
{
    const Bytes group = hex("ff02") + Bytes(13);
    const u8 kind = script.byte() % 8;
    protocol = kind == 0 ? kArp : kind < 5 ? kIpv4 : kIpv6;

    Bytes packet;
    if (kind == 0)
        packet = arp(script, ethernet);
    else if (kind == 1)
        packet = udp(68, 67, hex("01") + noise(script, 11) + Bytes(script.byte() % 8));
    else if (kind == 2)
        packet =
            ipv4(2, hex("e0000016"), report(script, script.near<u8>({0x22, 0x16}), hex("ef0000")));
    else if (kind == 3)
        packet = noise(script, script.byte() % 64);
    else if (kind == 4)
        packet = long_ipv4(script);
    else if (kind == 5)
        packet = long_ipv6(script);
    else if (kind == 6)
        packet = discovery(script, ethernet, group + Bytes{1});
    else
        packet = mld(report(script, script.near<u8>({143, 131}), group));

    while (script.rarely() && !packet.empty()) {
        const size_t at = script.byte() % packet.size();
        packet[at] = script.byte();
    }
    if (script.rarely())
        packet.resize(script.byte());
    if (script.rarely())
        protocol = script.near({kArp, kIpv4, kIpv6});
    return packet;
}

size_t after_options(const Bytes &packet)
{
    size_t offset = 40;
    for (u8 next = packet[6]; next == 0 || next == 60;
         offset += (packet.at(offset + 1) + 1) * size_t{8})
        next = packet.at(offset);
    return offset;
}

void check_contents(u16 protocol, const Bytes &before, const Bytes &after, size_t arp_size)
{
    insist(protocol == kArp || protocol == kIpv4 || protocol == kIpv6, "a strange protocol passed");
    if (protocol == kArp)
        insist(after.size() == arp_size, "ARP has the wrong size");
    else if (protocol == kIpv4)
        insist(after.size() == before.size(), "IPv4 has changed its size");
    else if (after != before)
        insist(after.word(4) == after.size() - 40 &&
                   icmpv6_checksum(after, after_options(after)) == 0,
               "neighbour discovery was spoilt");
}

void transmit(Input &script, eipoib_priv &eib, const Mac &last_peer)
{
    eipoib_frame frame{
        script.pick<Mac>({last_peer, eipoib::kBroadcastMac, {{0x33, 0x33}}, eipoib::kQuerierMac}),
        {{script.near<u8>({0x52}), 0, 0, 0, 0, static_cast<u8>(script.byte() % 5)}},
        0,
        static_cast<u16>(script.near({0, 0, 0, 5}) & 0xfff)};
    if (script.rarely())
        frame.destination = script.any<Mac>();
    const Bytes packet = any_packet(script, true, frame.protocol);

    const Sent sent = script.rarely() ? eib.offer(frame, packet) : eib.send(frame, packet);
    if (sent.fate != EIPOIB_PASS)
        return;
    check_contents(frame.protocol, packet, sent.packet, 56);
    insist(sent.vif == eib.vif(frame.source, frame.vlan) || sent.vif == eib.vif({}, frame.vlan),
           "a frame left by another's VIF");
    insist(sent.vif->pkey == (frame.vlan ? 0x8000 + frame.vlan : 0xffff), "the wrong partition");
}

eipoib_vif *any_vif(Input &script, eipoib_priv &eib)
{
    return &*std::next(eib.vifs.begin(), script.byte() % static_cast<long>(eib.vifs.size()));
}

void receive(Input &script, eipoib_priv &eib, Mac &last_peer)
{
    eipoib_vif *vif = any_vif(script, eib);
    const Address from = any_address(script);
    const eipoib_cast cast = script.pick({EIPOIB_UNICAST, EIPOIB_MULTICAST, EIPOIB_BROADCAST});
    u16 protocol = 0;
    const Bytes packet = any_packet(script, false, protocol);

    const Received received = eib.receive(vif, from, cast, protocol, packet);
    if (received.fate != EIPOIB_PASS)
        return;
    check_contents(protocol, packet, received.packet, 28);
    const eipoib_frame &frame = received.frame;
    insist(frame.vlan == vif->station.vlan, "a packet changed its VLAN");
    insist(cast == EIPOIB_UNICAST ? frame.destination == vif->station.mac
                                  : eipoib::is_multicast(frame.destination),
           "a packet went to the wrong station");
    insist(frame.source.raw[0] == 2 && frame.source != eipoib::kQuerierMac, "a forged source");
    last_peer = frame.source;
}

void disturb(Input &script, eipoib_priv &eib)
{
    const u8 choice = script.byte() % 6;
    const u16 vlan = script.byte() % 24;
    if (choice == 0)
        eipoib_core_add_vlan(eib.core, vlan);
    else if (choice == 1)
        eipoib_core_remove_vlan(eib.core, vlan);
    else if (choice == 2 && !eib.vifs.empty())
        eib.remove(any_vif(script, eib));
    else if (choice == 3 && !eib.vifs.empty())
        any_vif(script, eib)->up = false;

    eib.up = !script.rarely();
    eib.can_create = !script.rarely();
    eib.can_edit = !script.rarely();
    eib.checksum_at = script.rarely() ? script.byte() % 64 : 0;
    eib.mtu = script.pick({65520, 1424, 68});
    eib.datagram_mtu = script.pick({2044, 1020, 68});
    eib.bridge_mtu = script.pick({65520, 1500, 68});
    eib.now += script.pick({0, 1, 100, 4000});
    eib.service();
    eib.injected.clear();
    eib.sent.clear();
}

} // namespace

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    Input script(data, size);
    {
        eipoib_priv eib(kMaxStations);
        Mac last_peer{};
        while (!script.empty()) {
            const u8 choice = script.byte() % 8;
            if (choice < 4)
                transmit(script, eib, last_peer);
            else if (choice < 7 && !eib.vifs.empty())
                receive(script, eib, last_peer);
            else
                disturb(script, eib);
            insist(eib.census().stations <= kMaxStations &&
                       eib.vifs.size() <= kMaxStations + 1 + EIPOIB_MAX_VLANS,
                   "there are too many VIFs");
        }
    }
    insist(support::live_allocations() == 0, "something has leaked");
    return 0;
}
