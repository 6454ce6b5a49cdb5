// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "endpoint.hpp"

#include <support/kxx_host.hpp>

#include <cerrno>
#include <utility>

namespace sim {
namespace {

// For what an application would try again until it worked.
class WithMemory {
public:
    WithMemory() : saved_(std::exchange(support::allocation_fails, nullptr)) {}
    ~WithMemory() { support::allocation_fails = saved_; }

private:
    std::function<bool()> saved_;
};

Qp &make_qp(Node &node, QpOptions options, bool with_srq)
{
    if (with_srq)
        options.srq = &node.make<Srq>(*node.pd, options.depth);
    return node.qp(options);
}

} // namespace

void watch(Cq &cq, std::function<void()> action)
{
    cq.on_notify = [&cq, action = std::move(action)] {
        World &world = World::current();
        world.after(world.random.below(20 * kMicrosecond), [&cq, &action] {
            rxe_core_cq_arm(cq.core, false);
            action();
        });
    };
    rxe_core_cq_arm(cq.core, false);
}

CoreEndpoint::CoreEndpoint(Node &node, QpOptions options, bool with_srq)
    : depth_(options.depth), qp_(make_qp(node, options, with_srq)), bound_(node.mr(8)),
      window_(node.make<Mw>(*node.pd, 1))
{
    watch(qp_.cq, [this] { on_completion(); });
}

void CoreEndpoint::connect(const Endpoint &peer, const Terms &terms, u32 sq_psn, u32 rq_psn)
{
    const WithMemory with_memory;
    check(qp_.move_to(RXE_QPS_RESET));
    qp_.aim_at(peer.host(), peer.qpn(), terms.ipv6);
    qp_.attr.mtu = terms.mtu;
    qp_.attr.max_rd_atomic = qp_.attr.max_dest_rd_atomic = terms.rd_atomic;
    qp_.attr.timeout = terms.timeout;
    qp_.attr.min_rnr_timer = terms.rnr_timer;
    qp_.attr.sq_psn = sq_psn;
    qp_.attr.rq_psn = rq_psn;
    qp_.bring_up();
}

Memory &CoreEndpoint::memory(u32 bytes)
{
    const WithMemory with_memory;
    const u64 iova = world_.random.next() >> 4 << 3;
    const u32 access = world_.random.percent(percent_paged) ? kPaged : kAllRights;
    Mr &region = qp_.node.make<Mr>(*qp_.node.pd, bytes, access, iova);
    if (region.space)
        region.space->fault_time = world_.random.pick({1, 1, 100, 3000, 30'000}) * kMicrosecond;
    return *regions_.emplace_back(&region);
}

void CoreEndpoint::shuffle_pages()
{
    if (const Mr *region = regions_[world_.random.below(regions_.size())]; region->space)
        region->space->shuffle(world_.random);
}

void CoreEndpoint::ring()
{
    world_.interrupts_off = !qp_.user && world_.random.percent(20);
    const int result = rxe_core_qp_doorbell(qp_.core);
    world_.interrupts_off = false;
    check(result);
}

std::optional<Wr> CoreEndpoint::local_request()
{
    return Wr{.opcode = RXE_WR_BIND_MW,
              .remote = bound_.all(),
              .new_key = window_.key,
              .access = RXE_ACCESS_REMOTE_READ};
}

bool CoreEndpoint::flushes_receives() const
{
    return qp_.core && !qp_.srq && qp_.state() == RXE_QPS_ERR;
}

void CoreEndpoint::disturb()
{
    if (is_gone())
        return;
    Random &random = world_.random;
    rxe_qp_attr attr = qp_.attr;
    const int error = error_of([&] {
        switch (random.below(6)) {
        case 0:
            if (qp_.state() != RXE_QPS_RTS)
                break;
            check(qp_.move_to(RXE_QPS_SQD));
            world_.after(random.below(5 * kMillisecond), [this] {
                if (!is_gone() && qp_.state() == RXE_QPS_SQD)
                    check(qp_.move_to(RXE_QPS_RTS));
            });
            break;
        case 1:
            qp_.cq.resize(random.between(2, 8) * (depth_ + 1));
            break;
        case 2:
            if (qp_.srq)
                qp_.srq->resize(random.between(1, 4) * depth_);
            break;
        case 3:
            attr.max_dest_rd_atomic = random.between(attr.max_dest_rd_atomic, 40);
            check(qp_.modify(attr, RXE_QP_MAX_DEST_RD_ATOMIC | RXE_QP_MIN_RNR_TIMER));
            break;
        case 4:
            if (Mr *region = regions_[random.below(regions_.size())]; region->core)
                check(region->reregister(*qp_.node.pd, kAllRights));
            break;
        default:
            qp_.node.qp({.depth = 1}).destroy();
            rxe_core_qp_query(qp_.core, &attr);
        }
    });
    expect(error == 0 || error == ENOMEM, "a harmless change was refused");
}

void CoreEndpoint::sabotage()
{
    if (is_gone())
        return;
    switch (world_.random.below(3)) {
    case 0:
        check(qp_.move_to(RXE_QPS_ERR));
        break;
    case 1:
        qp_.destroy();
        break;
    default:
        check(regions_[world_.random.below(regions_.size())]->deregister());
    }
}

} // namespace sim
