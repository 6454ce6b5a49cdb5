// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <transport/responder.hpp>
#include <transport/transmitter.hpp>

namespace rxe {

// All that an RC responder sends, in the order of the PSNs that it answers. The order matters: an
// ACK that lands inside a READ response makes Linux's rxe complete the READ with half its data.
//
// The latest READs and atomics are remembered, to be answered again if they come again.
class Replies : kxx::Pinned {
public:
    struct Reply {
        Kind kind;
        bool fresh; // not yet sent to its end
        Psn psn;
        u32 packets;
        u32 msn;
        // What is being sent, as packets from `psn`: all of it, or what a duplicate asked for.
        u32 start;
        u32 next;
        u32 end;
        BackPressure::Position sent_until;
        // Of a READ, from `start`. An atomic's is empty, with what it found for an address.
        Sge source;
    };

    using Storage = kxx::Array<Reply>;

    // Room for a QP's max_dest_rd_atomic. May sleep.
    static Result<Storage> make_storage(u32 requests);

    Replies(QpContext &qp, Responder &responder, Congestion &congestion)
        : qp_(qp), responder_(responder), congestion_(congestion)
    {
    }

    // Takes the storage if it is larger, and leaves the old one in its place.
    void adopt(Storage &storage);
    void clear();

    // A request that could change what a READ has yet to send waits for it.
    bool must_wait(Kind kind) const;

    // Whether that READ lacks a page, and the requester has been told to come again.
    bool has_put_off() const { return state_.has_put_off; }

    void answer(const Header &request, u32 msn, u64 original);
    // False if the duplicate matches nothing that is remembered.
    bool answer_again(const Header &request);
    // One ACK stands for those before it.
    void acknowledge(Psn psn, u32 msn) { state_.ack = {true, Syndrome(), psn, msn}; }
    void refuse(Syndrome nak, Psn psn, u32 msn) { state_.nak = {true, nak, psn, msn}; }
    // The request that a NAK was to name has come.
    void withdraw_refusal() { state_.nak.due = false; }

    // Returns whether all has been sent.
    bool send(Transmitter &out, Budget &budget);

private:
    static constexpr u32 kFew = 8; // as many as fit in what the QP's allocation has to spare

    struct Acknowledgement {
        bool due = false;
        Syndrome syndrome;
        Psn psn;
        u32 msn = 0;
    };

    struct State {
        u64 count = 0;     // of all replies so far
        u64 first_due = 0; // none before this has anything to send
        u16 fresh_reads = 0;
        bool has_put_off = false;
        Acknowledgement ack;
        Acknowledgement nak;
    };

    Reply &at(u64 number) const { return ring_[number & (ring_.size() - 1)]; }
    u64 oldest() const { return state_.count - kxx::min<u64>(state_.count, ring_.size()); }
    static PageWaits::Role role_of(const Reply &reply)
    {
        return reply.fresh ? PageWaits::kReplying : PageWaits::kReplyingAgain;
    }
    bool any_under_way() const;
    Header header_for(u32 msn) const;
    bool send(Reply &reply, Transmitter &out, Budget &budget);
    void send(Acknowledgement &acknowledgement, Transmitter &out);
    bool put_off(Reply &reply, Transmitter &out);
    void abandon(Reply &reply);

    QpContext &qp_;
    Responder &responder_;
    Congestion &congestion_;
    Reply few_[kFew]{};
    Storage storage_;
    Span<Reply> ring_{few_, kFew}; // one of those two
    State state_;
};

} // namespace rxe
