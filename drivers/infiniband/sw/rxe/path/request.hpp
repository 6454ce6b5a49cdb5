// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What a path hands to a QP, and what it gets back.
#pragma once

#include <path/payload.hpp>
#include <path/route.hpp>

namespace rxe {

// One packet, or a slice of a message that stands for several.
struct Request {
    const Header &header;
    const Origin &origin;
    Payload payload;
    u32 packets = 1;
    bool can_wait = false;  // on UC, for packets that it has overtaken
    Memory *sink = nullptr; // of a local READ, which has no response but the copy to here
};

struct Verdict {
    enum Outcome : u8 {
        kExecuted,
        kRefused, // with `nak`
        kDuplicate,
        kEarly,
        kDropped,
        kUnreadable, // the requester's own memory failed
    };

    Outcome outcome;
    Syndrome nak{};
    u64 original = 0; // what an atomic found
};

} // namespace rxe
