// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A step that cannot finish now, because a page is absent.
//
// Such a step has changed nothing that its next try will not change in the same way. It asks here
// whether to wait. If so, a fetch is under way, and the QP has a turn when that ends. If the page
// cannot be had, the same step is told so, and fails as it would for a bad key. These parts of a
// QP can each be at such a step:
//
//   Sending     The requester stops, and its timers with it if the peer lacks only what it cannot
//               send. It asks for a READ or an atomic only once there is room for the answer. If
//               that room goes again, the answer counts as lost. A request to a QP of the same
//               device waits here for that QP's pages too.
//   Receiving   The packet stays at the head of the queue. On RC it does so for a fraction of the
//               ACK timeout, and then draws an RNR NAK, which costs the peer no transport retry.
//               On UC and UD it stays, and what gathers behind it has a limit.
//   Replying    A READ is executed only once the start of its memory is present. A response that
//               then has to stop draws an RNR NAK in the same way. One to a duplicate waits apart.
//
// Under pressure, a long range may never be present all at once. So a row of packets goes as far as
// it can. A step that keeps missing fetches little, and if it is a READ, begins once its first
// packet can. Later steps work their way back up.
#pragma once

#include <objects/budget.hpp>
#include <objects/clock.hpp>
#include <paging/fetch.hpp>
#include <wire/header.hpp>

namespace rxe {

class QpContext;

// The runner's own. A QP that has never missed a page has only the pointer.
class PageWaits {
public:
    enum Role : u8 { kSending, kReceiving, kReplying, kReplyingAgain, kRoles };

    // False if the page cannot be had. `step` is a number that is the same for each try, and
    // `owner` the QP that wants to reach the memory. The caller holds no lease.
    bool must_wait(const QpContext &self, Role role, u32 step, Miss miss, const QpContext &owner);
    bool must_wait(const QpContext &self, Role role, u32 step, const Miss &miss)
    {
        return must_wait(self, role, step, miss, self);
    }

    // How much of a READ's memory must be present for that step to begin.
    u32 bytes_to_begin(Role role, u32 step, u32 mtu) const
    {
        const Step *last = waits_ ? &waits_->steps[role] : nullptr;
        if (!last)
            return kFaultBytes;
        return last->number == step && last->fetches >= kFetchesForAll ? mtu : last->reach;
    }

    // These two follow must_wait(). If the step has not yet waited so long, it gets a turn then.
    bool has_waited(Role role, u64 nanoseconds);
    // Whether an RC peer must now be told to wait, and with which NAK.
    bool is_overdue(const QpContext &self, Role role, Syndrome &nak);

    void look_again_in(u64 nanoseconds);
    // Each step that still waits sets the deadline again.
    void begin_turn()
    {
        if (waits_)
            waits_->deadline = {};
    }
    Deadline deadline() const { return waits_ ? waits_->deadline : Deadline(); }

    // These two are for an RCU reader. The second must precede the end of the QP.
    void give_up(Role role);
    void clear();

private:
    static constexpr u32 kFaultBytes = 1 << 20; // the most that one brings in
    static constexpr u32 kFetchesForAll = 2;

    struct Step {
        PageWait wait;
        u32 number = 0;
        u32 fetches = 0;
        u32 reach = kFaultBytes; // of its next fetch
        u64 since = 0;
        u64 fetch_began = 0;
        u64 silent_since = 0; // `since`, or when a fetch began after the last NAK
        bool has_drawn_nak = false;
        const PageMap *map = nullptr; // with `page`, what it missed last; only to be compared
        u64 page = 0;
    };

    struct Waits {
        explicit Waits(rxe_host_qp *qp)
            : steps{{PageWait(qp)}, {PageWait(qp)}, {PageWait(qp)}, {PageWait(qp)}}
        {
        }

        Step steps[kRoles];
        Deadline deadline;
    };

    void fetch(Step &step, const Miss &miss, u64 delay);
    bool has_passed(u64 since, u64 nanoseconds);

    kxx::Box<Waits> waits_;
};

} // namespace rxe
