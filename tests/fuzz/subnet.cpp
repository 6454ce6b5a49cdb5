// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Hellos, answers, MADs and packets, at the switch and at a port, from the SM's host and from
// others.
#include "input.hpp"

#include <subnet/rig.hpp>

using namespace rig;
using fuzz::insist;

namespace {

class Script {
public:
    explicit Script(fuzz::Input &input) : input_(input)
    {
        net_.world.has_gro = input.byte() & 1;
        net_.loses = [this](const Frame &frame) {
            if (frame.from() == 1 && frame.bytes.size() == 64 && frame.bytes[1] == 0)
                session_ = field(frame.bytes, 16, 8);
            return false;
        };
        net_.sweep();
        qp_.bring_up();
    }

    void step()
    {
        const u8 kind = input_.byte() % 8;
        Data datagram = kind == 0 ? draw_hello() : kind == 1 ? draw_answer() : draw_packet();
        while (input_.rarely())
            datagram[input_.byte() % datagram.size()] = input_.byte();
        if (input_.rarely())
            datagram.resize(1 + input_.byte());

        const bool to_port = kind == 1 || input_.byte() % 4 == 3;
        const u8 from =
            input_.pick<u8>({to_port ? Subnet::kSwitchHost : Subnet::kSmHost, Subnet::kSmHost, 9});
        const u16 from_udp = input_.rarely() ? 50'000 : to_port ? kSwitchUdp : kPortUdp;
        const bool is_trusted =
            to_port ? from_udp == kSwitchUdp
                    : from == Subnet::kSmHost || from_udp == kPortUdp || was_plugged_;
        was_plugged_ |= !to_port && from_udp == kPortUdp;
        const rxe_port_status before = port_.status();
        for (u32 copies = input_.pick({1, 1, 3}); copies > 0; copies--)
            net_.send(from, from_udp, to_port ? 1 : Subnet::kSwitchHost,
                      to_port ? kPortUdp : kSwitchUdp, datagram);
        net_.world.run(kMillisecond);

        const bool is_foreign = to_port && from == 9 && !was_adopted_;
        was_adopted_ |= to_port && from == 9 && before.state == kDown;
        if (!is_trusted || is_foreign)
            insist(port_.status().lid == before.lid && port_.status().sm_lid == before.sm_lid,
                   "an SMP is obeyed that is not from the switch");
        insist(port_.status().lid < 0xc000 && port_.status().guids[0] == port_.guid,
               "a port has an address that it cannot have");
        if (input_.rarely())
            net_.world.run(input_.pick({kSecond, 6 * kSecond}));
    }

private:
    Data draw_hello()
    {
        Data message = hello(input_.near<u64>({9, port_.guid, Subnet::kSmHost, 0}),
                             input_.near<u64>({Subnet::kSmSession, session_}),
                             input_.near<u8>({1, 1, 2, 3, 7}));
        set_field(message, 26, 2, input_.near<u16>({9, 1, 0xbfff}));
        message[28] = input_.near<u8>({0, 7});
        message[29] = input_.near<u8>({0, 3, 255});
        set_field(message, 32, 8, input_.near<u64>({0, ~0ULL}));
        return message;
    }

    Data draw_answer()
    {
        const u8 entries = input_.near<u8>({0, 1, 3});
        Data message(24 + 12 * entries);
        message[0] = 1;
        message[2] = input_.near<u8>({4, 5, 5, 6, 8});
        set_field(message, 8, 8, session_);
        set_field(message, 16, 4, input_.byte() % 2);
        set_field(message, 20, 2, input_.near<u16>({1500, 1280, 0}));
        message[23] = entries;
        for (size_t at = 24; at < message.size(); at += 12) {
            set_field(message, at, 8, input_.near<u64>({9, 0}));
            set_field(message, at + 8, 2, input_.near<u16>({8, 0xbf80, 0xbfff, 0}));
            message[at + 10] = input_.near<u8>({0, 3, 7});
            message[at + 11] = input_.near<u8>({1, 254, 0});
        }
        return message;
    }

    Data draw_mad()
    {
        Data mad = net_.smp(input_.near<u8>({kSet, kSet, kGet, 7, 0x81}),
                            input_.near<u16>({kPortInfo, kPortInfo, kSwitchInfo, kLinear,
                                              kMulticast, kPkeys, kGuidInfo, 0x10, 0x1d}),
                            input_.near<u32>({0, 1, 2, 767, 0x1000007f}));
        mad[1] = input_.near<u8>({0x81, 0x81, 1, 4});
        mad[4] = input_.rarely() ? 0x80 : 0;
        mad[6] = input_.near<u8>({1, 1, 0, 2, 63});
        mad[7] = input_.near<u8>({2, 1, 0, 63});
        set_field(mad, 32, 2, input_.near<u16>({kPermissive, Subnet::kSmLid, Subnet::kSwitchLid}));
        set_field(mad, 34, 2, input_.near<u16>({kPermissive, kPermissive, 1}));
        mad[128 + 2] = mad[192 + 1] = input_.near<u8>({2, 1, 0});
        for (u32 fields = input_.byte() % 6; fields > 0; fields--)
            mad[64 + input_.near<u8>({17, 19, 32, 33, 34, 36, 1, 7, 11}) % 64] =
                input_.near<u8>({1, 3, 4, 0x30, 0xff});
        return mad;
    }

    Data draw_packet()
    {
        const bool management = input_.byte() % 4 < 3;
        const Packet packet{
            .opcode = input_.near<u8>({kUd + kSendOnly, kUd + kSendOnly, kWriteOnly}),
            .qkey = management
                        ? input_.near<u32>({Subnet::kSmSession, Subnet::kSmSession, u32(session_)})
                        : input_.near<u32>({0x80010000, kQkey}),
            .qpn = management ? input_.near<u32>({0}) : input_.near<u32>({1, qp_.qpn, 0xffffff}),
            .payload = draw_mad()};
        return with_lrh(input_.near<u16>({Subnet::kSmLid, kPermissive}),
                        input_.near<u16>({kPermissive, kPermissive, 1, Subnet::kSwitchLid, 0xc000}),
                        management, encode(packet));
    }

    fuzz::Input &input_;
    Subnet net_{3};
    Port &port_ = net_.add_port();
    Qp &qp_ = port_.node.qp({.type = RXE_QPT_UD});
    u64 session_ = 0;
    bool was_plugged_ = false; // a stranger, into the switch
    bool was_adopted_ = false; // by a stranger, whom a port with no link cannot tell from a switch
};

} // namespace

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    fuzz::Input input(data, size);
    Script script(input);
    while (!input.empty())
        script.step();
    return 0;
}
