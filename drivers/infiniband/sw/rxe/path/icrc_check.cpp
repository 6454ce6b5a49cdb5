// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/icrc_check.hpp>
#include <path/payload.hpp>

namespace rxe {
namespace {

// Copies `bytes`, and carries `crc` over as many of `data`. False if the memory has failed.
[[gnu::always_inline]] inline bool place_and_sum(Memory &to, const u8 *from, u32 bytes,
                                                 const u8 *data, u32 &crc, CrcEngine engine)
{
    for (u32 done = 0; done < bytes;) {
        const Bytes room = to.next(bytes - done);
        if (room.empty())
            return false;
        if (is_whole_words(room)) {
            crc = crc32_while_copying(engine, crc, data + done, room.size(), room.data(),
                                      from + done);
        } else {
            copy_fields(room.data(), from + done, room.size(), room.data());
            crc = crc32(engine, crc, data + done, room.size());
        }
        to.wrote(room);
        done += u32(room.size());
    }
    return true;
}

} // namespace

[[gnu::always_inline]] inline bool IcrcCheck::matches(u32 packet, Bth &bth)
{
    const u32 bytes = run_.bytes_of(packet);
    u8 spare[kBthBytes];
    cursor_.seek(run_.start_of(packet));
    const u8 *start = cursor_.view(kBthBytes, spare);
    if (!start)
        return false;
    bth = Bth(start);

    u32 crc = icrc_.begin(bytes, id_of(packet), bth, section_.engine());
    for (u32 left = bytes - kBthBytes - kIcrcBytes; left > 0;) {
        const Bytes run = cursor_.next(left);
        if (run.empty())
            return false;
        crc = crc32(section_.engine(), crc, run.data(), run.size());
        left -= u32(run.size());
    }
    const u8 *stored = cursor_.view(kIcrcBytes, spare);
    return stored && kxx::load<u32>(stored) == Icrc::finish(crc);
}

bool IcrcCheck::is_intact(u32 packet, Bth &bth)
{
    const bool may_differ = has_ids_ && run_.index + packet > 0;
    for (u32 tries = 0; tries <= may_differ; tries++) {
        if (matches(packet, bth))
            return true;
        ids_.count_up ^= may_differ;
    }
    return false;
}

// From its BTH on; or null.
[[gnu::always_inline]] inline const u8 *IcrcCheck::in_one_piece(u32 packet)
{
    cursor_.seek(run_.start_of(packet));
    return cursor_.view(run_.stride - run_.lead);
}

bool IcrcCheck::place_alone(u32 packet, Memory &to)
{
    cursor_.seek(run_.start_of(packet) + kBthBytes);
    Payload payload(cursor_);
    return copy(to, payload, run_.bytes_of(packet) - kBthBytes - kIcrcBytes, section_) ==
           Fault::None;
}

// Goes on with a row for as long as its packets lie in one piece, and each payload goes into one
// page. `intact` is the one that was last checked, and `packet` its number. It leaves both at the
// first that it has not copied, and returns false if the row ends before that one.
[[gnu::always_inline]] inline bool IcrcCheck::extend_row(const u8 *&intact, u32 &packet, u32 end,
                                                         Memory &to)
{
    const u32 stride = run_.stride;
    const u32 each = stride - run_.lead - kBthBytes - kIcrcBytes;
    const CrcEngine engine = section_.engine();
    cursor_.seek(run_.start_of(packet) + stride - run_.lead);
    const u32 last = kxx::min(end - 1, packet + cursor_.left_in_piece() / stride);
    for (Bytes run; packet < last && !(run = to.next_words(each, last - packet)).empty();) {
        for (u8 *room = run.begin(); room < run.end(); room += each) {
            const u8 *from = intact + kBthBytes;
            const u32 crc =
                crc32_while_copying(engine, icrc_.begin_next(), from + stride, each, room, from);
            to.wrote({room, each});
            intact += stride;
            packet++;
            if (Bth(intact) != icrc_.bth() ||
                kxx::load<u32>(intact + kBthBytes + each) != Icrc::finish(crc))
                return false;
        }
    }
    return true;
}

u32 IcrcCheck::place_row(u32 first, Bth bth, u32 most, Memory &to)
{
    const u32 bytes = run_.bytes_of(first);
    const u32 payload = bytes - kBthBytes - kIcrcBytes;
    const u32 end = kxx::min(first + most, run_.bytes / run_.stride);
    Bth expected = bth;
    const u8 *intact = in_one_piece(first);
    for (u32 packet = first + 1;; packet++) {
        expected = expected.next();
        const u8 *follower = packet < end ? in_one_piece(packet) : nullptr;
        bool goes_on = false;
        if (intact && follower && Bth(follower) == expected) {
            u32 crc = icrc_.begin(bytes, id_of(packet), expected, section_.engine());
            if (!place_and_sum(to, intact + kBthBytes, payload, follower + kBthBytes, crc,
                               section_.engine()))
                return packet - 1 - first;
            goes_on = kxx::load<u32>(follower + kBthBytes + payload) == Icrc::finish(crc);
        } else {
            if (!place_alone(packet - 1, to))
                return packet - 1 - first;
            Bth found;
            goes_on = packet < end && (!follower || Bth(follower) == expected) &&
                      is_intact(packet, found) && found == expected;
        }
        intact = follower;
        if (!goes_on || (intact && ids_.count_up && !extend_row(intact, packet, end, to)))
            return packet - first;
        expected = icrc_.bth();
    }
}

} // namespace rxe
