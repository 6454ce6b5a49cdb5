// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <host.h>
#include <wire/numbers.hpp>

namespace rxe {

// About what a host adds to the bytes of a buffer that the core has asked for.
inline constexpr u32 kBufferOverhead = 1024;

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
        find_run();
        const Bytes run = run_.after(offset_ - run_offset_).first(most);
        offset_ += u32(run.size());
        return run;
    }

    static void wrote(Bytes) {}

    // Of the piece that was last used.
    u32 left_in_piece() const { return u32(run_.after(offset_ - run_offset_).size()); }

    // Passes the next `bytes` and returns them, if they lie in the piece that was last used.
    // Headers and ICRCs nearly always do, and then cost no call.
    u8 *take(u32 bytes)
    {
        const u64 within = offset_ - run_offset_;
        if (within + bytes > run_.size())
            return nullptr;
        offset_ += bytes;
        return &run_[within];
    }

    // The same, in whichever piece they lie.
    const u8 *view(u32 bytes)
    {
        find_run();
        return take(bytes);
    }

    // The next `bytes`: in place, or else in `spare`. Null if they cannot be read.
    const u8 *view(u32 bytes, u8 *spare)
    {
        if (const u8 *in_place = view(bytes))
            return in_place;
        return read_slowly({spare, bytes}) ? spare : nullptr;
    }

    // A copy, which nobody else can change.
    template <size_t N>
    bool read(u8 (&to)[N], u32 bytes = N)
    {
        if (run_.after(offset_ - run_offset_).size() < N)
            return read_slowly({to, bytes});
        __builtin_memcpy(to, &run_[offset_ - run_offset_], N);
        offset_ += bytes;
        return true;
    }

    void write(ConstBytes from);

    // The next `bytes` are what fill(at) writes, in place if it can.
    template <size_t Most, typename Fill>
    [[gnu::always_inline]] void write(u32 bytes, Fill fill)
    {
        if (u8 *in_place = take(bytes))
            return fill(in_place);
        u8 spare[Most];
        fill(spare);
        write({spare, bytes});
    }

private:
    void find_run()
    {
        if (offset_ - run_offset_ < run_.size())
            return;
        u32 bytes = 0;
        u8 *start = rxe_host_buffer_run(buffer_, &bookmark_, offset_, &bytes);
        run_ = {start, bytes};
        run_offset_ = offset_;
    }

    bool read_slowly(Bytes to);

    rxe_host_buffer *buffer_ = nullptr;
    rxe_bookmark bookmark_{};
    Bytes run_;
    u32 run_offset_ = 0;
    u32 offset_ = 0;
};

} // namespace rxe
