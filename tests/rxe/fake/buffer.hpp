// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// host.h's buffers, but for their allocation.
#pragma once

#include "basics.hpp"

#include <atomic>

// Each piece is an allocation of its own, so that ASan sees an overrun of any.
struct rxe_host_buffer {
    explicit rxe_host_buffer(u32 size);
    explicit rxe_host_buffer(fake::View data);
    ~rxe_host_buffer();

    const u32 bytes;
    const u32 piece_bytes;
    std::vector<fake::Data> pieces;
    std::atomic<u32> holds = 1;
};

namespace fake {

// Each host defines this.
u32 buffer_piece_bytes();

// What a batch puts on the wire. Consumes its buffer.
Frame frame_from(const rxe_batch &batch);

// Buffers that the core has been given and has not put.
size_t live_buffers();

} // namespace fake
