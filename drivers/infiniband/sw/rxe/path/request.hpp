// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What a path hands to a QP, and what it gets back.
#pragma once

#include <path/payload.hpp>
#include <path/route.hpp>

namespace rxe {

class Arrival;
class QpContext;

// One packet, or a slice of a message that stands for several.
struct Request {
    const Header &header;
    const Origin &origin;
    Payload payload;
    u32 packets = 1;
    // It is in the QP's own queue: it can wait there for a page, and on UC for what it overtook.
    bool can_wait = false;
    bool must_queue = false;     // a local datagram that has met an absent page
    QpContext *sender = nullptr; // of a slice, which does its waiting
    Arrival *arrival = nullptr;  // that it is the front of; it may then come to stand for a row
    Memory *sink = nullptr;      // of a local READ, which has no response but the copy to here
};

struct Verdict {
    enum Outcome : u8 {
        kExecuted,
        kRefused, // with `nak`
        kDuplicate,
        kEarly,
        kDropped,
        kUnreadable, // the requester's own memory failed
        kAbsent,     // a page of the responder's is, so it must come again
    };

    Outcome outcome;
    Syndrome nak{};
    u64 original = 0; // what an atomic found
};

} // namespace rxe
