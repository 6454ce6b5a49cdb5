// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <host.h>
#include <wire/numbers.hpp>

namespace rxe {

// A cursor over a host's buffer, which may lie in many pieces.
class BufferCursor {
public:
    BufferCursor() = default;
    explicit BufferCursor(rxe_host_buffer *buffer) : buffer_(buffer) {}

    rxe_host_buffer *buffer() const { return buffer_; }
    u32 offset() const { return offset_; }
    void seek(u32 offset) { offset_ = offset; }

    // As Memory::next().
    Bytes next(u32 most)
    {
        if (offset_ - run_offset_ >= run_.size()) {
            u32 bytes = 0;
            u8 *start = rxe_host_buffer_run(buffer_, offset_, &bytes);
            run_ = {start, bytes};
            run_offset_ = offset_;
        }
        const Bytes run = run_.after(offset_ - run_offset_).first(most);
        offset_ += u32(run.size());
        return run;
    }

    static void wrote(Bytes) {}

    // Headers and ICRCs are short and nearly always in one piece, which then costs no call.
    template <size_t N>
    bool read(u8 (&to)[N], u32 bytes = N)
    {
        if (run_.after(offset_ - run_offset_).size() < N)
            return move_slowly({to, bytes}, Direction::Out);
        __builtin_memcpy(to, &run_[offset_ - run_offset_], N);
        offset_ += bytes;
        return true;
    }

    // May leave the rest of `from` in the bytes that follow.
    template <size_t N>
    void write(u8 (&from)[N], u32 bytes = N)
    {
        if (run_.after(offset_ - run_offset_).size() < N) {
            move_slowly({from, bytes}, Direction::In);
            return;
        }
        __builtin_memcpy(&run_[offset_ - run_offset_], from, N);
        offset_ += bytes;
    }

private:
    enum class Direction : bool { In, Out };

    bool move_slowly(Bytes outside, Direction direction);

    rxe_host_buffer *buffer_ = nullptr;
    Bytes run_;
    u32 run_offset_ = 0;
    u32 offset_ = 0;
};

} // namespace rxe
