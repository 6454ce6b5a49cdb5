// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include "input.hpp"

#include <rxe/fake/world.hpp>

namespace fuzz {

using namespace fake;

// A host with memory of every kind, some of which no input may change and some of which none may
// read. Its destructor checks that, and inspect() checks each frame that is sent.
struct Victim {
    static constexpr u32 kBytes = 6000;

    explicit Victim(World &world);
    ~Victim();

    void inspect(const Frame &frame) const;
    // A range, with a key that may or may not allow it.
    Sge range(Input &input) const;

    Node &node;
    Mr &open;
    Mr &read_only;
    Mr &paged; // whose first page is read-only
    Mr &fast;
    Mr &foreign; // of another PD
    Mw &window1;
    Mw &window2;
};

// Runs `script` in a new world, and checks that nothing leaks.
void play(const u8 *data, size_t size, void (*script)(World &, Input &));

} // namespace fuzz
