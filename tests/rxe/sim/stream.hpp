// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The model of one direction of an RC connection. It knows verbs, and nothing of packets.
//
// It plans its requests first, and works out what each must find by doing them one after another
// on a copy of the responder's memory. They overlap there on purpose, so a request that runs twice,
// late or out of order shows. A buffer is wiped as soon as its completion has been checked, so a
// byte that is written beside it, or afterwards, shows too.
#pragma once

#include "endpoint.hpp"

namespace sim {

struct Workload {
    std::vector<u32> opcodes;
    u32 requests = 0;
    u32 shortest = 0; // bytes
    u32 longest = 0;
    u64 pause = 0;         // the longest between bursts of requests
    u64 receive_delay = 0; // and before receives are posted
    bool one_bad_key = false;
};

class Stream {
public:
    // A request may fail only once `doomed` is true.
    Stream(Endpoint &requester, Endpoint &responder, const Workload &workload, bool &doomed);

    void start();
    void on_receive(const Completion &completion);
    void on_send(const Completion &completion);

    bool is_finished() const;
    // Nothing more will complete, and no memory may change from now on.
    void stop();
    void check_memory() const;

    u32 successes() const { return successes_; }

private:
    struct Request {
        Wr wr;
        u32 length = 0;
        u32 offset = 0; // in the target
        Data data;      // what it carries, or must bring back
        Data written;   // what it leaves in the target
        Sges receive;
        bool bad_key = false;
    };

    void plan(Request &request, Data &target);
    void lay_out();
    void post_sends();
    void post_receives();
    void on_success(const Request &request);
    void check_written(const Request &request) const;
    bool is_some_prefix(const Data &found) const;

    World &world_ = World::current();
    Endpoint &requester_;
    Endpoint &responder_;
    const Workload workload_;
    bool &doomed_;

    Memory &source_;
    Memory &target_;
    Memory *results_ = nullptr; // of READs and atomics
    Memory *inbox_ = nullptr;
    Data source_bytes_;
    Data settled_; // the target, after the requests that have succeeded

    std::vector<Request> requests_;
    std::vector<u32> consumers_; // the requests that take a receive
    u32 posted_ = 0;
    u32 completed_ = 0;
    u32 successes_ = 0;
    u32 receives_posted_ = 0;
    u32 receives_completed_ = 0;
    u32 received_ = 0;
    bool sends_due_ = false;
    bool receives_due_ = false;
    bool stopped_ = false;
};

} // namespace sim
