// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Packets from anyone, for QPs of every type that have requests of their own under way. The ICRCs
// are made right, and most fields are drawn near to what would be accepted.
#include "victim.hpp"

#include <support/kxx_host.hpp>

namespace fuzz {
namespace {

constexpr u8 kPeer = 2;
constexpr u32 kMtu = 256;
constexpr u32 kFirstPsn = 0xfffff8;
constexpr u8 kGroup[16] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 239, 0, 0, 1};

class Script {
public:
    Script(World &world, Input &input);
    void run();

private:
    void revive(Qp &qp);
    Packet draw_packet(Qp &qp);
    void inject(Qp &qp);
    void inject_noise();
    void post_request();

    World &world_;
    Input &input_;
    Victim victim_;
    Node &node_ = victim_.node;
    const bool ipv6_;
    Qp &rc_;
    Qp &uc_;
    Qp &ud_;
    Qp &gsi_;
    u32 last_psn_ = kFirstPsn;
};

Script::Script(World &world, Input &input)
    : world_(world), input_(input), victim_(world), ipv6_(input.byte() & 1),
      rc_(node_.qp({.user = false, .depth = 7})), uc_(node_.qp({.type = RXE_QPT_UC, .depth = 3})),
      ud_(node_.qp({.type = RXE_QPT_UD, .depth = 3, .srq = &node_.make<Srq>(*node_.pd, 3)})),
      gsi_(node_.qp({.type = RXE_QPT_GSI, .user = false, .depth = 3}))
{
    world.wire = [](const Frame &) {};
    check(rxe_core_qp_attach(ud_.core, kGroup));
    rc_.attr.rnr_retry = input.pick({7, 1});
    rc_.attr.retry_count = input.pick({7, 1});
    rc_.attr.max_dest_rd_atomic = input.pick({4, 1, 0});
    for (Qp *qp : {&rc_, &uc_, &ud_, &gsi_})
        revive(*qp);

    for (const Mw *window : {&victim_.window1, &victim_.window2})
        rc_.post({.opcode = RXE_WR_BIND_MW,
                  .remote = victim_.open.sge(240, 700),
                  .new_key = window->key,
                  .access = kRemoteRights});
    rc_.post({.opcode = RXE_WR_REG_MR,
              .remote = victim_.fast.all(),
              .new_key = victim_.fast.key,
              .access = kAllRights});
}

void Script::revive(Qp &qp)
{
    check(qp.move_to(RXE_QPS_RESET));
    qp.aim_at(kPeer, 0x55, ipv6_);
    qp.attr.mtu = kMtu;
    qp.attr.rq_psn = qp.attr.sq_psn = kFirstPsn;
    qp.bring_up();
    qp.post_receive({victim_.open.sge(0, 300), victim_.open.sge(1000, 1000)});
}

Packet Script::draw_packet(Qp &qp)
{
    rxe_qp_attr attr;
    rxe_core_qp_query(qp.core, &attr);
    const u8 service = qp.type == RXE_QPT_RC ? 0 : qp.type == RXE_QPT_UC ? kUc : kUd;
    const Sge range = victim_.range(input_);

    Packet packet;
    const u8 opcode = input_.byte();
    packet.opcode = service | (service == kUd ? kSendOnly + opcode % 2 : opcode % 32);
    packet.ack_request = opcode & 0x20;
    packet.solicited = opcode & 0x40;
    const bool response = packet.opcode >= kReadFirst && packet.opcode <= kAtomicAck;
    const u32 base = response ? attr.sq_psn - 1 : attr.rq_psn;
    packet.psn = last_psn_ =
        input_.near({base, base, base - 1, base - 2, base + 1, base + 3, last_psn_ + 1, kFirstPsn});
    packet.qpn = qp.qpn;
    packet.address = range.address;
    packet.length = range.length;
    packet.key = packet.immediate = range.key;
    packet.flush = 1 | (opcode & 0x80) >> 3;
    packet.qkey = qp.type == RXE_QPT_GSI ? 0x80010000 : kQkey;
    if (response)
        packet.syndrome =
            input_.near({kAcked, kAcked, kNakSequence, u8(kNotReady | 14), kNakAccess});
    const u32 bytes = input_.near({0U, kMtu, range.length % kMtu, 8U}) % 4200;
    packet.payload.assign(bytes, 0x11);
    return packet;
}

// A batch, of which all but the first packet are often just its successors.
void Script::inject(Qp &qp)
{
    Packet packet = draw_packet(qp);
    const bool multicast = &qp == &ud_ && !ipv6_ && input_.byte() & 1;
    if (multicast)
        packet.qpn = kPsnMask;

    std::vector<Data> packets{encode(packet)};
    const bool successors = input_.byte() & 1;
    for (u32 more = input_.pick({0, 0, 0, 0, 1, 2, 5, 70}); more > 0; more--) {
        packet.psn = ++last_psn_;
        if (!successors && more < 5)
            packet = draw_packet(qp);
        packets.push_back(encode(packet));
    }

    Frame frame = Frame::between(kPeer, node_.number, ipv6_, packets);
    if (multicast)
        frame.envelope[16] = kGroup[12];
    if (input_.rarely()) {
        const size_t at = input_.byte() % std::min<size_t>(frame.bytes.size(), 48);
        frame.bytes[at] = input_.byte();
    }
    frame.seal();
    node_.receive(frame);
}

void Script::inject_noise()
{
    Frame frame = Frame::between(kPeer, node_.number, input_.byte() & 1, {Data(16)});
    frame.bytes.resize(input_.byte());
    for (u8 &byte : frame.bytes)
        byte = input_.byte();
    frame.stride = input_.near({u32(frame.bytes.size()), 16U, 0U}) & 0xffff;
    frame.seal();
    const size_t at = input_.byte() % frame.envelope.size();
    frame.envelope[at] ^= input_.byte();
    if (input_.rarely())
        frame.envelope.resize(input_.byte());
    node_.receive(frame);
}

void Script::post_request()
{
    rc_.post({.opcode = input_.pick({RXE_WR_SEND, RXE_WR_RDMA_WRITE, RXE_WR_RDMA_READ,
                                     RXE_WR_ATOMIC_FETCH_AND_ADD, RXE_WR_FLUSH}),
              .sges = {victim_.open.sge(0, input_.pick({8, 256, 512, 700, 5000}))},
              .flags = input_.byte() & 3U});
}

void Script::run()
{
    while (!input_.empty()) {
        const u8 choice = input_.byte();
        Qp &qp = *input_.pick({&rc_, &rc_, &rc_, &rc_, &uc_, &ud_, &gsi_});
        error_of([&] {
            switch (choice % 16) {
            case 8:
                return inject_noise();
            case 9:
            case 10:
                return post_request();
            case 11:
                return qp.post_receive({victim_.range(input_)});
            case 12:
                return world_.run(input_.pick({1, 5, 80}) * kMillisecond);
            case 13:
                while (qp.cq.poll())
                    continue;
                return qp.state() == RXE_QPS_ERR ? revive(qp) : void();
            case 14:
                node_.nanoseconds_per_byte = input_.pick({0, 100});
                node_.queue_limit = input_.pick({~0U, 1000U});
                return;
            case 15:
                support::allocation_fails = [left = input_.byte()]() mutable {
                    return left-- == 0;
                };
                return;
            default:
                return inject(qp);
            }
        });
    }
    world_.run(2 * kMillisecond);
}

} // namespace
} // namespace fuzz

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    fuzz::play(data, size,
               [](fake::World &world, fuzz::Input &input) { fuzz::Script(world, input).run(); });
    return 0;
}
