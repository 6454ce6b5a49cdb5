// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "buffer.hpp"

#include <cstring>

using namespace fake;

namespace {

// Relaxed, or ThreadSanitizer would take each change for a meeting of two threads.
std::atomic<size_t> buffers;

} // namespace

rxe_host_buffer::rxe_host_buffer(u32 size) : bytes(size), piece_bytes(buffer_piece_bytes())
{
    constexpr u8 kOldMemory = 0xdd;
    for (u32 at = 0; at < bytes; at += piece_bytes)
        pieces.emplace_back(std::min(piece_bytes, bytes - at), kOldMemory);
    buffers.fetch_add(1, std::memory_order_relaxed);
}

rxe_host_buffer::rxe_host_buffer(View data) : rxe_host_buffer(data.size())
{
    for (Data &piece : pieces) {
        std::memcpy(piece.data(), data.data(), piece.size());
        data = data.subspan(piece.size());
    }
}

rxe_host_buffer::~rxe_host_buffer()
{
    buffers.fetch_sub(1, std::memory_order_relaxed);
}

size_t fake::live_buffers()
{
    return buffers;
}

Frame fake::frame_from(const rxe_batch &batch)
{
    require(batch.bytes > 0 && batch.bytes <= batch.buffer->bytes, "a batch outgrew its buffer");
    Frame frame{Data(batch.envelope, batch.envelope + batch.envelope_bytes), {}, batch.stride};
    frame.bytes.reserve(batch.buffer->bytes);
    for (const Data &piece : batch.buffer->pieces)
        frame.bytes.insert(frame.bytes.end(), piece.begin(), piece.end());
    frame.bytes.resize(batch.bytes);
    rxe_host_buffer_put(batch.buffer);
    // Nobody here checks its value.
    frame.envelope.back() = batch.checksummed;
    require(batch.checksummed || frame.packets() == 1, "a batch has no UDP checksum");
    return frame;
}

void rxe_host_buffer_hold(rxe_host_buffer *buffer)
{
    buffer->holds.fetch_add(1, std::memory_order_relaxed);
}

void rxe_host_buffer_put(rxe_host_buffer *buffer)
{
    if (--buffer->holds == 0)
        delete buffer;
}

u8 *rxe_host_buffer_run(rxe_host_buffer *buffer, rxe_bookmark *, u32 offset, u32 *bytes)
{
    require(offset < buffer->bytes, "a cursor has left its buffer");
    Data &piece = buffer->pieces[offset / buffer->piece_bytes];
    offset %= buffer->piece_bytes;
    *bytes = piece.size() - offset;
    return &piece[offset];
}
