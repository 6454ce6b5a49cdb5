// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/receive_queue.hpp>

namespace rxe {

Result<rxe_ring> ReceiveQueue::plan(u32 requests, u32 sges)
{
    if (requests > RXE_MAX_WR || sges > RXE_MAX_SGE)
        return Errno::Invalid;
    return plan_ring(requests, sizeof(rxe_abi_receive) + sges * sizeof(Sge), RXE_MAX_WR);
}

Result<rxe_ring> ReceiveQueue::plan_shared(u32 requests, u32 &sges)
{
    if (requests == 0)
        return Errno::Invalid;
    sges = kxx::max(sges, 1U);
    return plan(requests, sges);
}

ReceiveQueue::ReceiveQueue(const ProtectionDomain &pd, rxe_host_srq *host, u32 max_sges,
                           const rxe_ring &ring)
    : pd_(pd), host_(host), max_sges_(max_sges),
      state_("rxe receive queue", RingReader(ring), RingWriter(ring), ring.capacity)
{
}

Result<> ReceiveQueue::post(u64 wr_id, Span<const Sge> sges)
{
    if (sges.size() > max_sges_)
        return Errno::Invalid;

    auto state = state_.lock();
    u8 *slot = state->writer.claim();
    if (!slot)
        return Errno::NoMemory;
    rxe_abi_receive entry{};
    entry.wr_id = wr_id;
    entry.list.sge_count = u32(sges.size());
    kxx::store(slot, entry);
    store_sges(slot + sizeof(entry), sges);
    state->writer.publish();
    return {};
}

ReceiveQueue::Taken ReceiveQueue::take(Receive &receive, u32 least)
{
    auto state = state_.lock();
    const u32 posted = state->reader.filled();
    if (posted == 0 || state->failed)
        return Taken::Empty;

    rxe_abi_receive entry;
    copy_once(&entry, state->reader.peek(), sizeof(entry));
    receive.wr_id = entry.wr_id;
    receive.malformed = entry.list.sge_count > max_sges_;
    receive.sge_count = receive.malformed ? 0 : entry.list.sge_count;
    copy_once(receive.sges, state->reader.peek() + sizeof(entry), receive.sge_count * sizeof(Sge));
    receive.capacity = total_length({receive.sges, receive.sge_count});
    if (receive.capacity < least && !receive.malformed)
        return Taken::TooShort;
    state->reader.consume();

    if (posted - 1 < state->limit) {
        state->limit = 0;
        rxe_host_srq_event(host_, RXE_EVENT_SRQ_LIMIT_REACHED);
    }
    return Taken::Yes;
}

void ReceiveQueue::reach_limit()
{
    auto state = state_.lock();
    if (kxx::exchange(state->limit, 0U))
        rxe_host_srq_event(host_, RXE_EVENT_SRQ_LIMIT_REACHED);
}

void ReceiveQueue::fail()
{
    auto state = state_.lock();
    if (!kxx::exchange(state->failed, true))
        rxe_host_srq_event(host_, RXE_EVENT_SRQ_ERR);
}

void ReceiveQueue::discard_all()
{
    auto state = state_.lock();
    state->reader.consume(state->reader.filled());
}

Result<> ReceiveQueue::modify(const rxe_ring *ring, const u32 *limit)
{
    auto state = state_.lock();
    const u32 capacity = ring ? ring->capacity : state->capacity;
    const u32 new_limit = limit ? *limit : state->limit;
    const u32 posted = state->reader.filled();
    if (new_limit > capacity || (ring && posted > capacity))
        return Errno::Invalid;

    if (ring) {
        if (!can_move(posted, *ring))
            return Errno::Busy;
        RingWriter writer(*ring);
        for (u32 i = 0; i < posted; i++)
            writer.take_over(state->reader.peek(i));
        state->writer = writer;
        state->reader = RingReader(*ring);
    }
    state->capacity = capacity;
    state->limit = new_limit;
    return {};
}

} // namespace rxe
