// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "flow.hpp"

namespace sim {

Flow::Flow(Node &from, Node &to, u32 type, const Terms &terms, u32 access)
    : longest_(type == RXE_QPT_UD ? 1024 : 4 * terms.mtu), salt_(world_.random.next()),
      sender_(from.qp({.type = type})), receiver_(to.qp({.type = type, .depth = kReceives})),
      source_(from.mr(kMessages * slot_bytes(), access)),
      target_(to.mr(kMessages * slot_bytes(), access)),
      inbox_(to.mr(kReceives * slot_bytes(), access))
{
    source_.write(0, world_.random.data(source_.size));
    sender_.attr.mtu = receiver_.attr.mtu = terms.mtu;
    connect(sender_, receiver_, terms.ipv6);
    if (type == RXE_QPT_UD)
        ah_ = from.make<Ah>(*from.pd, sender_.attr.address).number;

    watch(sender_.cq, [this] {
        while (const auto completion = sender_.cq.poll())
            expect(completion->status == RXE_WC_SUCCESS && completion->wr_id == completed_++,
                   "an unreliable send failed, or completed out of order");
    });
    watch(receiver_.cq, [this] {
        while (const auto completion = receiver_.cq.poll())
            on_receive(*completion);
    });
    for (u32 slot = 0; slot < kReceives; slot++)
        post_receive(slot);
    send();
}

void Flow::send()
{
    if (last_arrived_)
        return;
    if (source_.space && world_.random.percent(30))
        world_.random.pick({&source_, &target_, &inbox_})->space->shuffle(world_.random);
    const u32 message = std::min(posted_, kMessages - 1);
    const bool write = !ah_ && message % 3 == 0;
    sender_.post({.opcode = write ? RXE_WR_RDMA_WRITE_WITH_IMM : RXE_WR_SEND_WITH_IMM,
                  .sges = {source_.sge(message * slot_bytes(), length(message))},
                  .remote = target_.sge(message * slot_bytes(), 0),
                  .id = posted_++,
                  .immediate = message,
                  .ah = ah_,
                  .qpn = receiver_.qpn});
    world_.after(posted_ < kMessages ? world_.random.below(50 * kMicrosecond) : 50 * kMillisecond,
                 [this] { send(); });
}

void Flow::post_receive(u32 slot)
{
    receiver_.post_receive({inbox_.sge(slot * slot_bytes(), slot_bytes())}, slot);
}

void Flow::on_receive(const Completion &completion)
{
    const u32 message = completion.immediate;
    const u32 slot = received_++ % kReceives;
    const u32 grh = ah_ ? 40 : 0;
    expect(completion.status == RXE_WC_SUCCESS && completion.wr_id == slot && message < posted_ &&
               completion.length == grh + length(message),
           "an unreliable receive does not describe any message");

    const Data found = completion.opcode == RXE_WC_RECV
                           ? inbox_.read(slot * slot_bytes() + grh, length(message))
                           : target_.read(message * slot_bytes(), length(message));
    expect(found == source_.read(message * slot_bytes(), length(message)),
           "an unreliable message has the wrong bytes");
    last_arrived_ |= message == kMessages - 1;
    post_receive(slot);
}

void Flow::check_memory() const
{
    expect(target_.is_blank_around() && inbox_.is_blank_around(),
           "an unreliable message was written outside its buffer");
}

} // namespace sim
