// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A rule is one line: its subject, and then these in any order, each at most once.
//
//   matches     in, out, peer=, qp=, opcode=, process=, pid=, wr_id=, name=
//   an action   exactly one, such as drop or status=
//   when        nth=, times=, chance=, seed=, after=, for=
//
// The tables in grammar.cpp say which words suit which subject.
#pragma once

#include <faults/rule.hpp>
#include <faults/text.hpp>

namespace rxe::faults {

struct Refusal {
    Text word{};                  // within the line
    const char *reason = nullptr; // what follows the word in a message

    explicit operator bool() const { return reason; }
};

// Fills in a new rule from a line that is trimmed and not empty.
Refusal parse(Text line, Rule &rule);

} // namespace rxe::faults
