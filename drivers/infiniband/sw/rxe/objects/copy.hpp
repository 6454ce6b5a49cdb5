// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Copies that a program may watch.
//
// Programs poll words that a peer WRITEs, and change words that a peer READs. So an aligned field
// of 2, 4 or 8 bytes in their memory is read with one load and written with one store, which
// memcpy() does not promise. They also poll the end of a message to learn that all of it is there,
// so a copy's last store is the last to become visible.
//
// Where source and destination are aligned alike, or the source is a packet that nobody changes,
// bytes go straight across. Otherwise, and for a word that a packet's pieces cut in two, they go by
// way of a small stage.
#pragma once

#include <objects/vector_section.hpp>
#include <wire/numbers.hpp>

namespace rxe {

inline constexpr size_t kWordBytes = 8;

inline size_t offset_in_word(const u8 *byte)
{
    return reinterpret_cast<u64>(byte) % kWordBytes;
}

inline bool is_whole_words(ConstBytes run)
{
    return !offset_in_word(run.data()) && run.size() % kWordBytes == 0;
}

// The longest start of `run`, within `most` bytes, that does not end inside one of its words.
inline size_t whole_words(ConstBytes run, size_t most)
{
    if (most >= run.size())
        return run.size();
    return most - kxx::min(most, offset_in_word(run.data() + most));
}

// The shortest such start that has `least` bytes, if the run has as many.
inline size_t words_covering(ConstBytes run, size_t least)
{
    const size_t over = (offset_in_word(run.data()) + least) % kWordBytes;
    return kxx::min(run.size(), least + (over ? kWordBytes - over : 0));
}

// Copies front to back, and keeps whole the fields of `watched`, which is `to` or `from`.
void copy_fields(u8 *to, const u8 *from, size_t bytes, const u8 *watched);

// With AVX2, a multiple of kVectorStep. Keeps whole the words of a side that is aligned.
inline constexpr size_t kVectorStep = 128;
void copy_vectors(u8 *to, const u8 *from, size_t bytes);

enum class Fault : u8 { None, Source, Destination };

// One copy between two cursors. Only the end of a page or an SGE ends a run of a program's memory.
template <typename From>
class Copier {
public:
    Copier(From &from, u32 bytes, const VectorSection &section)
        : from_(from), unread_(bytes), section_(section)
    {
    }

    // False if the source has failed.
    bool fill(Bytes room)
    {
        while (!room.empty()) {
            if (staged_ == 0 && !has_run())
                return false;
            size_t bytes = staged_ == 0 ? copy_by_vectors(room) : 0;
            if (bytes == 0 && staged_ == 0)
                bytes = copy_across(room);
            if (bytes == 0)
                bytes = copy_by_stage(room);
            if (bytes == 0)
                return false;
            room = room.after(bytes);
        }
        return true;
    }

private:
    static constexpr size_t kStageBytes = 256;

    bool has_run()
    {
        if (run_.empty()) {
            run_ = from_.next(unread_);
            unread_ -= u32(run_.size());
        }
        return !run_.empty();
    }

    bool is_skewed(Bytes room) const
    {
        return from_.may_change() && offset_in_word(room.data()) != offset_in_word(run_.data());
    }

    // Leaves the copy's last byte to a store of its own.
    size_t copy_by_vectors([[maybe_unused]] Bytes room)
    {
#ifdef __x86_64__
        if (!section_.has_avx2() || offset_in_word(room.data()) || is_skewed(room))
            return 0;
        const size_t most = kxx::min(room.size(), run_.size() - (unread_ == 0));
        const size_t bytes = most - most % kVectorStep;
        copy_vectors(room.data(), run_.data(), bytes);
        run_ = run_.after(bytes);
        return bytes;
#else
        return 0;
#endif
    }

    size_t copy_across(Bytes room)
    {
        if (is_skewed(room))
            return 0;
        const size_t bytes = from_.may_change() && room.size() < run_.size()
                                 ? whole_words(run_, room.size())
                                 : whole_words(room, run_.size());
        copy_fields(room.data(), run_.data(), bytes, room.data());
        run_ = run_.after(bytes);
        return bytes;
    }

    size_t copy_by_stage(Bytes room)
    {
        const bool at_length = staged_ > 0 || is_skewed(room);
        const size_t bytes = words_covering(room, at_length ? kStageBytes : 1);
        while (staged_ < bytes) {
            if (!has_run())
                return 0;
            const size_t lacking = kxx::min(bytes - staged_, run_.size());
            const size_t taken = from_.may_change() ? words_covering(run_, lacking) : lacking;
            copy_fields(stage_ + staged_, run_.data(), taken, run_.data());
            run_ = run_.after(taken);
            staged_ += taken;
        }
        copy_fields(room.data(), stage_, bytes, room.data());
        staged_ -= bytes;
        __builtin_memmove(stage_, stage_ + bytes, kWordBytes);
        return bytes;
    }

    From &from_;
    u32 unread_;
    const VectorSection &section_;
    ConstBytes run_;
    size_t staged_ = 0;
    u8 stage_[kStageBytes + 2 * kWordBytes]; // each side may round up to the end of a word
};

template <typename To, typename From>
Fault copy(To &to, From &from, u32 bytes, const VectorSection &section)
{
    // Its stage is rarely used.
    __attribute__((uninitialized)) Copier<From> copier(from, bytes, section);
    while (bytes) {
        const Bytes room = to.next(bytes);
        if (room.empty())
            return Fault::Destination;
        if (!copier.fill(room))
            return Fault::Source;
        to.wrote(room);
        bytes -= u32(room.size());
    }
    return Fault::None;
}

template <typename To, typename From>
Fault copy(To &to, From &from, u32 bytes)
{
    // A copy gains less from vectors than a CRC does. But a packet's CRC has saved the registers.
    const u32 worth_vectors = from.may_change() ? 4096 : 1024;
    return copy(to, from, bytes, VectorSection(bytes >= worth_vectors ? bytes : 0));
}

} // namespace rxe
