// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <transport/send_queue.hpp>

namespace rxe {
namespace {

// What a request's opcode stands for.
struct Verb {
    enum Reach : u8 { kNowhere, kRcOnly, kConnected, kAnywhere };

    Reach reach = kNowhere;
    Kind kind = Kind::None;
    u16 traits = 0;
    rxe_wc_opcode completion = RXE_WC_SEND;
};

constexpr Verb meaning_of(u32 opcode)
{
    switch (opcode) {
    case RXE_WR_SEND:
        return {Verb::kAnywhere, Kind::Send, 0, RXE_WC_SEND};
    case RXE_WR_SEND_WITH_IMM:
        return {Verb::kAnywhere, Kind::Send, kImmDt, RXE_WC_SEND};
    case RXE_WR_SEND_WITH_INV:
        return {Verb::kRcOnly, Kind::Send, kIeth, RXE_WC_SEND};
    case RXE_WR_RDMA_WRITE:
        return {Verb::kConnected, Kind::Write, 0, RXE_WC_RDMA_WRITE};
    case RXE_WR_RDMA_WRITE_WITH_IMM:
        return {Verb::kConnected, Kind::Write, kImmDt, RXE_WC_RDMA_WRITE};
    case RXE_WR_RDMA_READ:
    case RXE_WR_RDMA_READ_WITH_INV:
        return {Verb::kRcOnly, Kind::Read, 0, RXE_WC_RDMA_READ};
    case RXE_WR_ATOMIC_CMP_AND_SWP:
        return {Verb::kRcOnly, Kind::CompareSwap, 0, RXE_WC_COMP_SWAP};
    case RXE_WR_ATOMIC_FETCH_AND_ADD:
        return {Verb::kRcOnly, Kind::FetchAdd, 0, RXE_WC_FETCH_ADD};
    case RXE_WR_FLUSH:
        return {Verb::kRcOnly, Kind::Flush, 0, RXE_WC_FLUSH};
    case RXE_WR_ATOMIC_WRITE:
        return {Verb::kRcOnly, Kind::AtomicWrite, 0, RXE_WC_ATOMIC_WRITE};
    case RXE_WR_LOCAL_INV:
        return {Verb::kConnected, Kind::None, 0, RXE_WC_LOCAL_INV};
    case RXE_WR_BIND_MW:
        return {Verb::kConnected, Kind::None, 0, RXE_WC_BIND_MW};
    case RXE_WR_REG_MR:
        return {Verb::kConnected, Kind::None, 0, RXE_WC_REG_MR};
    default:
        return {};
    }
}

constexpr struct Verbs {
    Verb of[RXE_WR_REG_MR + 1];

    constexpr Verbs()
    {
        for (u32 opcode = 0; opcode <= RXE_WR_REG_MR; opcode++)
            of[opcode] = meaning_of(opcode);
    }
} kVerbs;

Verb verb_of(u32 opcode)
{
    return opcode <= RXE_WR_REG_MR ? kVerbs.of[opcode] : Verb();
}

bool can_run(const QpContext &qp, u32 opcode)
{
    const Verb::Reach needed = qp.service == Service::Rc   ? Verb::kRcOnly
                               : qp.service == Service::Uc ? Verb::kConnected
                                                           : Verb::kAnywhere;
    return verb_of(opcode).reach >= needed && !(qp.user && opcode == RXE_WR_REG_MR);
}

constexpr bool can_be_inline(Kind kind)
{
    return kind == Kind::Send || kind == Kind::Write || kind == Kind::AtomicWrite;
}

u32 copies_for(const rxe_qp_init &init)
{
    return init.user ? 1 : kxx::min<u32>(1U << init.sends.slots_log2, RXE_MAX_SENDS_UNDER_WAY);
}

} // namespace

// SGEs and inline bytes share a slot's tail, so asking for more of one gives more of both.
Result<> SendQueue::plan(rxe_qp_init &init)
{
    if (init.send_requests > RXE_MAX_WR || init.send_sges > RXE_MAX_SGE ||
        init.inline_bytes > RXE_MAX_INLINE)
        return Errno::Invalid;
    init.send_sges = kxx::max(kxx::max(init.send_sges, 1U),
                              kxx::div_round_up<u32>(init.inline_bytes, sizeof(Sge)));
    init.inline_bytes = init.send_sges * sizeof(Sge);
    init.sends =
        plan_ring(init.send_requests, sizeof(rxe_abi_send) + init.inline_bytes, RXE_MAX_WR);
    init.send_requests = init.sends.capacity;
    return {};
}

Result<SendQueue::Storage> SendQueue::make_storage(const rxe_qp_init &init)
{
    return Storage::make(copies_for(init) * (sizeof(Wqe) + init.inline_bytes), KXX_MAY_SLEEP);
}

SendQueue::SendQueue(QpContext &qp, const rxe_qp_init &init, Storage storage)
    : qp_(qp), ring_(init.sends), writer_("rxe send queue", RingWriter(init.sends)),
      storage_(kxx::move(storage)), max_sges_(init.send_sges), max_inline_(init.inline_bytes),
      stride_(sizeof(Wqe) + init.inline_bytes), copies_(copies_for(init)),
      signal_all_(init.signal_all)
{
}

u32 SendQueue::copies_wanted() const
{
    return kxx::min<u32>(ring_.seems_filled(), RXE_MAX_SENDS_UNDER_WAY);
}

Result<SendQueue::Storage> SendQueue::more_storage() const
{
    return Storage::make(size_t{stride_} << kxx::ceil_log2(copies_wanted()), KXX_MAY_SLEEP);
}

void SendQueue::adopt(Storage &storage)
{
    if (storage.size() <= storage_.size())
        return;
    for (u32 index = 0; index < fetched_; index++)
        __builtin_memcpy(&storage[size_t{index} * stride_], &at(index), stride_);
    head_ = 0;
    copies_.store(u32(storage.size() / stride_));
    // The caller frees the old one, outside the lock.
    storage = kxx::exchange(storage_, kxx::move(storage));
}

Result<> SendQueue::post(const rxe_abi_request &request, Span<const Sge> sges)
{
    const Kind kind = verb_of(request.opcode).kind;
    const bool is_inline = kind == Kind::AtomicWrite || (request.flags & RXE_SEND_INLINE);
    if (kind == Kind::None)
        sges = {};
    if (!can_run(qp_, request.opcode) || sges.size() > max_sges_)
        return Errno::Invalid;
    if (is_inline && (!can_be_inline(kind) || total_length(sges) > max_inline_))
        return Errno::Invalid;

    auto writer = writer_.lock();
    u8 *slot = writer->claim();
    if (!slot)
        return Errno::NoMemory;

    rxe_abi_list list{};
    u8 *data = slot + sizeof(rxe_abi_send);
    if (is_inline) {
        for (const Sge &sge : sges) {
            if (sge.length == 0)
                continue;
            __builtin_memcpy(data + list.inline_length, reinterpret_cast<const u8 *>(sge.address),
                             sge.length);
            list.inline_length += sge.length;
        }
    } else {
        list.sge_count = u32(sges.size());
        store_sges(data, sges);
    }
    kxx::store(slot, request);
    kxx::store(slot + __builtin_offsetof(rxe_abi_send, list), list);
    writer->publish();
    return {};
}

bool SendQueue::fetch_if_rung()
{
    if (!fetching_)
        return false;
    const bool fetched = fetch();
    fetching_ = ring_.filled() > fetched_;
    return fetched;
}

bool SendQueue::fetch()
{
    if (fetched_ == copies_.load() || ring_.filled() <= fetched_)
        return false;

    const u8 *slot = ring_.peek(fetched_);
    Wqe &wqe = at(fetched_++);
    rxe_abi_list list;
    wqe = {};
    copy_once(&wqe.request, slot, sizeof(wqe.request));
    copy_once(&list, slot + __builtin_offsetof(rxe_abi_send, list), sizeof(list));

    const Verb verb = verb_of(wqe.request.opcode);
    wqe.kind = verb.kind;
    wqe.traits = verb.traits;
    wqe.status = can_run(qp_, wqe.request.opcode)
                     ? read_list(wqe, list, slot + sizeof(rxe_abi_send))
                     : RXE_WC_LOC_QP_OP_ERR;
    return true;
}

// rdma-core's ibv_wr_*() calls miscount the length of SGEs, and do not flag inline bytes.
rxe_wc_status SendQueue::read_list(Wqe &wqe, const rxe_abi_list &list, const u8 *data) const
{
    if (wqe.kind == Kind::Flush)
        wqe.flushed = list.inline_length;
    if (wqe.kind == Kind::None || wqe.kind == Kind::Flush)
        return RXE_WC_SUCCESS;

    wqe.is_inline = (wqe.request.flags & RXE_SEND_INLINE) || wqe.kind == Kind::AtomicWrite ||
                    (list.sge_count == 0 && list.inline_length > 0);
    if (wqe.is_inline) {
        if (!can_be_inline(wqe.kind))
            return RXE_WC_LOC_QP_OP_ERR;
        if (list.inline_length > max_inline_ ||
            (wqe.kind == Kind::AtomicWrite && list.inline_length != kAtomicBytes))
            return RXE_WC_LOC_LEN_ERR;
        wqe.length = list.inline_length;
        copy_once(wqe.data(), data, wqe.length);
        return RXE_WC_SUCCESS;
    }

    if (list.sge_count > max_sges_)
        return RXE_WC_LOC_QP_OP_ERR;
    wqe.sge_count = u8(list.sge_count);
    copy_once(wqe.data(), data, wqe.sge_count * sizeof(Sge));

    const bool atomic = is_atomic(wqe.kind);
    const u64 length = total_length(wqe.sges());
    if (length > RXE_MAX_MESSAGE || (atomic && length < kAtomicBytes))
        return RXE_WC_LOC_LEN_ERR;
    wqe.length = atomic ? kAtomicBytes : u32(length);
    return RXE_WC_SUCCESS;
}

Wqe *SendQueue::next()
{
    return !halted_ && (fetched_ > begun_ || fetch_if_rung()) ? &at(begun_) : nullptr;
}

void SendQueue::begin(Sequence first, u32 packets)
{
    Wqe &wqe = at(begun_++);
    wqe.first = first;
    wqe.packets = packets;
    halted_ |= wqe.status != RXE_WC_SUCCESS;
}

void SendQueue::fail(Wqe &wqe, rxe_wc_status status)
{
    if (wqe.status == RXE_WC_SUCCESS)
        wqe.status = status;
    halted_ = true;
}

u32 SendQueue::waiting() const
{
    return kxx::max(ring_.filled(), begun_) - begun_;
}

u32 SendQueue::index_holding(Sequence packet) const
{
    u32 low = 0;
    u32 high = begun_ - 1;
    while (low < high && at(low).end() <= packet) {
        const u32 middle = (low + high + 1) / 2;
        if (at(middle).first <= packet)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

Sequence SendQueue::reach_of_ack(Sequence from, Sequence to) const
{
    for (u32 index = index_holding(from); index < begun_ && at(index).first < to; index++)
        if (has_own_response(at(index).kind))
            return kxx::max(from, at(index).first);
    return to;
}

Memory SendQueue::memory(Wqe &wqe, u32 offset) const
{
    if (wqe.is_inline)
        return Memory(Bytes(wqe.data(), wqe.length).after(offset));
    return {qp_.adapter.keys, qp_.claim(wqe.access()), wqe.sges(), offset};
}

void SendQueue::retire(Sequence acked)
{
    while (begun_ > 0 && qp_.can_send()) {
        Wqe &wqe = at(0);
        if (wqe.status == RXE_WC_SUCCESS && wqe.end() > acked)
            return;
        if (wqe.status == RXE_WC_SUCCESS && wqe.request.opcode == RXE_WR_RDMA_READ_WITH_INV &&
            (wqe.sges().empty() ||
             !qp_.adapter.keys.invalidate(qp_.pd, qp_.qpn, Key(wqe.sges()[0].key),
                                          Keys::Asker::Local)))
            wqe.status = RXE_WC_MW_BIND_ERR;
        if (wqe.mishap == Mishap::BadResponse && wqe.status == RXE_WC_SUCCESS)
            wqe.status = RXE_WC_BAD_RESP_ERR;
        if (wqe.mishap == Mishap::RemoteOperation && wqe.status == RXE_WC_REM_INV_REQ_ERR)
            wqe.status = RXE_WC_REM_OP_ERR;
        // The state changes first, so that whoever sees the completion finds it changed.
        if (wqe.status != RXE_WC_SUCCESS)
            qp_.fail_send_queue();
        complete(wqe.status);
    }
}

void SendQueue::doom_all()
{
    doomed_ = kxx::max(ring_.filled(), fetched_);
    begun_ = 0;
    halted_ = false;
}

bool SendQueue::flush(Budget &budget)
{
    for (; doomed_ > 0 && (fetched_ > 0 || fetch()); doomed_--) {
        if (!budget.take(0))
            return false;
        complete(RXE_WC_WR_FLUSH_ERR);
    }
    doomed_ = 0;
    return true;
}

void SendQueue::discard_all()
{
    ring_.consume(ring_.filled());
    doomed_ = begun_ = fetched_ = 0;
    halted_ = false;
}

// The slot is free before its completion shows, since a consumer may then post at once.
void SendQueue::complete(rxe_wc_status status)
{
    const Wqe &wqe = at(0);
    head_++;
    fetched_--;
    begun_ -= begun_ > 0;
    ring_.consume();

    if (status == RXE_WC_SUCCESS && wqe.kind == Kind::Send)
        qp_.adapter.count(RXE_RDMA_SENDS);
    if (status == RXE_WC_SUCCESS && !signal_all_ && !(wqe.request.flags & RXE_SEND_SIGNALED))
        return;
    rxe_completion completion{};
    completion.entry.wr_id = wqe.request.wr_id;
    completion.entry.status = status;
    completion.entry.opcode = verb_of(wqe.request.opcode).completion;
    completion.entry.length = wqe.length;
    qp_.complete(qp_.send_cq, completion, false);
}

} // namespace rxe
