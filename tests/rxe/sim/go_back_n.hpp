// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// An RC peer that shares nothing with the core. It keeps no packet after a gap, resends everything
// from the first that is unacknowledged, and takes the liberties that Linux's rxe takes:
//
// As a responder it sends one NAK for a gap, and one behind an RNR NAK too; acknowledges only when
// asked; answers a duplicate with an ACK that leaves out READs; resumes a READ without a FIRST; and
// ignores a READ that goes back before where it last resumed.
//
// As a requester it heeds no second NAK until it has had an ACK.
#pragma once

#include "endpoint.hpp"

#include <deque>

namespace sim {

class GoBackN : public Endpoint {
public:
    explicit GoBackN(u8 host);

    u8 host() const override { return host_; }
    u32 qpn() const override { return 0x77; }
    u32 depth() const override { return 63; }

    void connect(const Endpoint &peer, const Terms &terms, u32 sq_psn, u32 rq_psn) override;
    Memory &memory(u32 bytes) override;

    void enqueue(const Wr &wr) override;
    void ring() override;
    void post_receive(const Sges &sges, u64 id) override;
    std::optional<Completion> poll() override;

private:
    struct Work {
        Wr wr;
        u32 first; // packets are counted from the connection's first
        u32 packets;
        u32 length;
    };

    struct Requester {
        std::deque<Work> queue;
        u32 first_psn = 0;
        u32 acked = 0;
        u32 next = 0;
        u32 sent = 0;
        u32 posted = 0;
        u32 timeouts = 0;
        bool going_back = false;
        bool waiting = false; // after an RNR NAK
    };

    struct Answer {
        Packet request;
        u32 packets;
        u32 resumed; // where it was last asked for from
        u64 original;
    };

    struct Responder {
        std::deque<std::pair<Sges, u64>> receives;
        std::deque<Answer> answers;
        u32 expected = 0;
        u32 acked = 0;
        u32 placed = 0;
        Packet write; // the first packet of the one under way
        bool nak_sent = false;
    };

    void receive(const Frame &frame);
    void transmit(Packet packet);
    void complete(const Completion &completion);
    void fail(rxe_wc_status status);
    u32 packets_for(u32 bytes) const { return bytes ? (bytes - 1) / terms_.mtu + 1 : 1; }
    Memory &region(const Sges &sges) { return *regions_[sges.empty() ? 0 : sges[0].key - 1]; }

    Packet request_packet(const Work &work, u32 index);
    void on_response(const Packet &packet);
    bool advance(u32 end, bool answered);
    void go_back();
    void start_timer(u64 nanoseconds);

    void on_request(const Packet &packet);
    void on_duplicate(const Packet &packet);
    u8 execute(const Packet &packet);
    u8 place(const Packet &packet);
    void answer(const Answer &answer, u32 from, u32 bytes);

    World &world_ = World::current();
    const u8 host_;
    u8 peer_host_ = 0;
    u32 peer_qpn_ = 0;
    Terms terms_;
    std::vector<std::unique_ptr<Memory>> regions_; // by key, from 1
    std::deque<Completion> completions_;
    Requester requester_;
    Responder responder_;
    bool failed_ = false;
    u32 timer_ = 0; // names the one that counts
    u16 next_id_ = 0;
};

} // namespace sim
