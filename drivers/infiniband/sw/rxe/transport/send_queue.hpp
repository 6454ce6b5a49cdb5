// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/budget.hpp>
#include <objects/memory.hpp>
#include <objects/qp_context.hpp>
#include <wire/header.hpp>

namespace rxe {

// A packet's place in all that a QP has sent. Unlike its PSN, it does not wrap.
using Sequence = u64;

// What an injected fault still has in store for a request that has begun.
enum class Mishap : u8 {
    None,
    // These decide its status in the end.
    BadResponse,
    RemoteOperation,
    // These keep its packets from the peer.
    Lost,
    NotReady, // once
    NeverReady,
};

// A work queue element: a checked, private copy of a send request. Its SGEs or inline bytes follow
// it.
struct Wqe {
    rxe_abi_request request;
    Sequence first;
    u32 packets; // none, for one that stays on this side
    u32 length;
    rxe_wc_status status;
    Kind kind; // None, for one that stays on this side
    u8 sge_count;
    u16 traits; // kImmDt or kIeth, if its last packet has one
    bool is_inline;
    Mishap mishap;
    u8 hidden; // kFirst, if an injected fault has it go out as an invalid request
    // An atomic that cannot be executed again. What it found is in place of its `swap`.
    bool is_executed;
    u32 flushed; // the length of a FLUSH, which moves no bytes

    Sequence end() const { return first + packets; }
    bool is_withheld() const { return mishap >= Mishap::Lost; }
    bool carries_payload() const { return kind == Kind::Send || kind == Kind::Write; }
    // Once it has begun: one packet, with nothing amiss, that an ACK completes.
    bool is_short() const
    {
        return packets == 1 && carries_payload() && !status && !hidden && !is_withheld();
    }
    u8 *data() { return reinterpret_cast<u8 *>(this + 1); }
    Span<const Sge> sges() const { return {reinterpret_cast<const Sge *>(this + 1), sge_count}; }
    // The right that it needs to its own memory.
    u32 access() const { return has_own_response(kind) ? RXE_ACCESS_LOCAL_WRITE : 0; }
};

// The send ring, and copies of the requests at its front. A request keeps its slot until it
// completes, but the slot is read only once.
class SendQueue {
public:
    using Storage = kxx::Array<u8>;

    static Result<> plan(rxe_qp_init &init);
    static Result<Storage> make_storage(const rxe_qp_init &init);

    SendQueue(QpContext &qp, const rxe_qp_init &init, Storage storage);

    // A process's queue has room for only as many copies as it has needed, so an idle QP is small.
    // The first two need not hold the runner's lock.
    bool is_cramped() const { return copies_wanted() > copies_.load(); }
    Result<Storage> more_storage() const;
    // Takes the storage if it is larger.
    void adopt(Storage &storage);

    // For a kernel consumer, from any context.
    Result<> post(const rxe_abi_request &request, Span<const Sge> sges);

    // Requests in the ring are not looked at until this, and then until the ring has no more.
    void on_doorbell() { fetching_ = true; }

    // The request to begin next, or null; none begins after one has failed.
    Wqe *next();
    bool may_have_next() const { return fetching_ || fetched_ > begun_; }
    // Gives next() its packets.
    void begin(Sequence first, u32 packets);
    void fail(Wqe &wqe, rxe_wc_status status);
    // Requests in the ring that have not begun.
    u32 waiting() const;

    // Of those that have begun:
    bool empty() const { return begun_ == 0; }
    u32 begun() const { return begun_; }
    // From the oldest.
    Wqe &at(u32 index) const
    {
        return *reinterpret_cast<Wqe *>(
            &storage_[size_t{(head_ + index) & (copies_.load() - 1)} * stride_]);
    }
    u32 index_holding(Sequence packet) const;
    Wqe &newest() const { return at(begun_ - 1); }
    Wqe &holding(Sequence packet) const
    {
        return packet >= newest().first ? newest() : at(index_holding(packet));
    }
    // How far from `from` towards `to` an ACK counts: not into what needs a response of its own.
    Sequence reach_of_ack(Sequence from, Sequence to) const;

    Memory memory(Wqe &wqe, u32 offset) const;

    // Completes requests in order, as far as they are acknowledged or have failed.
    void retire(Sequence acked);
    // Marks all that has been posted as to be flushed.
    void doom_all();
    // False while any is left.
    bool flush(Budget &budget);
    void discard_all();

private:
    u32 copies_wanted() const;
    bool fetch_if_rung();
    bool fetch();
    rxe_wc_status read_list(Wqe &wqe, const rxe_abi_list &list, const u8 *data) const;
    void complete(rxe_wc_status status);

    QpContext &qp_;
    RingReader ring_;
    kxx::Guarded<RingWriter> writer_;
    Storage storage_;
    const u32 max_sges_;
    const u32 max_inline_;
    const u32 stride_;
    kxx::Atomic<u32> copies_;
    const bool signal_all_;

    bool fetching_ = false;
    bool halted_ = false;
    u32 doomed_ = 0;
    u32 head_ = 0;
    u32 begun_ = 0;   // from the head
    u32 fetched_ = 0; // from the head; those begun are among them
};

} // namespace rxe
