// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/budget.hpp>
#include <objects/qp_context.hpp>
#include <objects/receive_queue.hpp>
#include <path/request.hpp>

namespace rxe {

// Executes requests by the specification's steps: order, permission, placement, completion. What
// goes back to the requester is its caller's business.
//
// Its callers are the QP's own runner and the runners of QPs on the same device, so it has a lock
// of its own, which all its methods need. Nobody takes another QP's lock under it.
class Responder : public kxx::SpinLock<Responder> {
public:
    Responder(QpContext &qp, ReceiveQueue &receives, bool shared)
        : SpinLock("rxe responder"), qp_(qp), receives_(receives), shared_(shared)
    {
    }

    Verdict receive(Request &request);
    // Executes the WRITEs of one packet that follow such a one, and returns how many.
    u32 receive_train(const Header &executed, Arrival &arrival);
    // A READ that was accepted has lost its memory since.
    Syndrome abort_read();

    // This alone needs no lock.
    ReceiveQueue *srq() const { return shared_ ? &receives_ : nullptr; }
    Psn expected() const { return expected_; }
    u32 msn() const { return msn_; }
    u32 receives() const { return receives_.posted() + has_receive_; }

    void expect(Psn psn) { expected_ = psn; }
    // On UC: the packets before this one are lost.
    void skip_to(Psn psn);
    void reset();
    // In the error state.
    void flush(Budget &budget);

    // Set when one stops at a page. Whoever then finds the QP's queue empty clears it.
    bool datagrams_wait = false;

private:
    struct Failure;
    using Taken = ReceiveQueue::Taken;

    // The SEND or WRITE that has begun and not ended.
    struct Message {
        Kind kind = Kind::None;
        u32 received = 0; // bytes
        Sge target{};     // of a WRITE
    };

    Verdict receive_reliably(Request &request);
    Verdict receive_unreliably(Request &request);
    Verdict receive_datagram(Request &request);

    Verdict execute(Request &request);
    // The same for each try of the request that is due.
    u32 step() const { return expected_.value() + msn_; }
    bool is_first_try() { return !kxx::exchange(is_retried_, false); }
    bool meets_fault(const Header &header, Verdict &verdict);
    const Failure *check_form(const Request &request) const;
    const Failure *check_permission(const Header &header) const;
    Verdict perform(Request &request);
    u32 place_row(const Request &request);
    Verdict send(Request &request);
    Verdict write(Request &request);
    Verdict atomic(Request &request);
    Verdict read(Request &request);

    Taken take_receive(u32 least = 0);
    Verdict not_ready();
    Verdict unreadable(const Miss &miss);
    Verdict unreachable(const Request &request, const Miss &miss, const Failure &failure);
    Verdict refuse(const Failure &failure);
    Verdict refuse_access(const Header &header);
    Memory receive_memory(u32 offset) const;
    Memory target_memory() const;
    void complete(const Header &header, rxe_completion &completion);
    void complete_in_error(rxe_wc_status status);

    QpContext &qp_;
    ReceiveQueue &receives_;
    const bool shared_;

    bool established_ = false;
    bool detached_ = false; // from the SRQ, after an error
    bool has_receive_ = false;
    Psn expected_;
    u32 msn_ = 0;
    bool is_retried_ = false; // the request due has stopped at a page, so it has met the rules
    Message message_;
    Receive receive_{};
};

} // namespace rxe
