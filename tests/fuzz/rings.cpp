// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A process that owns two connected QPs, and writes what it likes to their rings, their CQ's and
// their SRQ's, between any two steps of the core.
#include "victim.hpp"

#include <cstring>

namespace fuzz {
namespace {

constexpr u32 kDepth = 7;

class Script {
public:
    Script(World &world, Input &input);
    void run();

private:
    void revive();
    Sges draw_sges();
    Wr draw_request(const Qp &peer);
    void scribble(const Ring &ring);
    void act(u8 choice, Qp &qp, Qp &peer);

    World &world_;
    Input &input_;
    Victim victim_;
    Node &node_ = victim_.node;
    const u32 type_;
    const bool on_wire_;
    Cq &cq_;
    Srq &srq_;
    Qp &one_;
    Qp &other_;
    u32 ah_ = 0;
    u32 foreign_ah_ = 0;
};

Script::Script(World &world, Input &input)
    : world_(world), input_(input), victim_(world),
      type_(input.pick({RXE_QPT_RC, RXE_QPT_RC, RXE_QPT_UC, RXE_QPT_UD})),
      on_wire_(input.byte() & 1), cq_(node_.make<Cq>(node_, 31)),
      srq_(node_.make<Srq>(*node_.pd, kDepth)),
      one_(node_.qp({.type = type_, .depth = kDepth, .cq = &cq_})),
      other_(node_.qp({.type = type_, .depth = kDepth, .cq = &cq_, .srq = &srq_}))
{
    revive();
    ah_ = node_.make<Ah>(*node_.pd, one_.attr.address).number;
    foreign_ah_ = node_.make<Ah>(node_.make<Pd>(node_), one_.attr.address).number;
}

void Script::revive()
{
    for (Qp *qp : {&one_, &other_}) {
        check(qp->move_to(RXE_QPS_RESET));
        qp->aim_at(node_.number, qp == &one_ ? other_.qpn : one_.qpn);
        qp->attr.address.local_link = on_wire_ ? 0 : Node::kLink;
        qp->attr.mtu = 256;
        qp->attr.rnr_retry = 2;
        qp->bring_up();
    }
}

Sges Script::draw_sges()
{
    Sges sges(input_.pick({1U, 1U, 2U, 0U, Qp::kSges}));
    for (Sge &sge : sges)
        sge = victim_.range(input_);
    return sges;
}

Wr Script::draw_request(const Qp &peer)
{
    Wr wr{.opcode = input_.rarely() ? input_.byte() : input_.byte() % 16U};
    wr.flags = input_.byte() % 8;
    wr.remote = victim_.range(input_);
    wr.immediate = wr.remote.key;
    if (wr.opcode == RXE_WR_BIND_MW || wr.opcode == RXE_WR_REG_MR) {
        wr.new_key = input_.near({victim_.window1.key, victim_.window2.key, victim_.fast.key});
        wr.access = input_.near({kRemoteRights, kRemoteRights | RXE_ACCESS_ZERO_BASED, 4U});
    } else if (wr.opcode == RXE_WR_ATOMIC_WRITE || input_.rarely()) {
        wr.bytes = Data(input_.near({8U}) % 65);
    } else {
        wr.sges = draw_sges();
    }
    if (type_ == RXE_QPT_UD) {
        wr.ah = input_.near({ah_, ah_, ah_, foreign_ah_});
        wr.qpn = input_.near({peer.qpn});
    }
    return wr;
}

// On an index; on the fields at either end of a recent entry; or anywhere.
void Script::scribble(const Ring &ring)
{
    rxe_abi_ring &header = ring.header();
    u8 *base = reinterpret_cast<u8 *>(&header);
    const size_t recent = ring.slot(header.producer - 1 - input_.byte() % 2) - base;
    const size_t field = input_.byte() % 64;
    const size_t at =
        input_.near({offsetof(rxe_abi_ring, producer), offsetof(rxe_abi_ring, consumer),
                     recent + field, recent + offsetof(rxe_abi_send, list) + field});
    const u32 value = input_.near({0U, 1U, 5U, header.producer + 1, header.consumer - 1, ~0U});
    std::memcpy(base + at % (ring.shape.bytes - 3), &value, 4);
}

void Script::act(u8 choice, Qp &qp, Qp &peer)
{
    switch (choice % 16) {
    case 0:
    case 1:
    case 2:
        return qp.post(draw_request(peer));
    case 3:
        return qp.enqueue(draw_request(peer));
    case 4:
        return check(rxe_core_qp_doorbell(qp.core));
    case 5:
    case 6:
        return qp.post_receive(draw_sges());
    case 7:
    case 8:
        return scribble(qp.sends);
    case 9:
        return scribble(qp.srq ? srq_.ring : qp.receives);
    case 10:
        return scribble(cq_.ring);
    case 11:
        return world_.run(input_.pick({15, 1000, 80'000}) * kMicrosecond);
    case 12:
        for (u32 left = input_.byte() % 32; left > 0 && cq_.poll(); left--)
            rxe_core_cq_arm(cq_.core, left & 1);
        return;
    case 13:
        return qp.srq ? srq_.resize(input_.byte() % 32) : cq_.resize(input_.byte() % 64);
    case 14:
        // What ib_core lets through.
        if (qp.state() == RXE_QPS_RTS)
            return check(qp.move_to(input_.pick({RXE_QPS_SQD, RXE_QPS_ERR, RXE_QPS_RESET})));
        if (qp.state() == RXE_QPS_SQD || qp.state() == RXE_QPS_SQE)
            return check(qp.move_to(RXE_QPS_RTS));
        return;
    default:
        return revive();
    }
}

void Script::run()
{
    while (!input_.empty()) {
        const u8 choice = input_.byte();
        error_of([&] { choice & 16 ? act(choice, other_, one_) : act(choice, one_, other_); });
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
