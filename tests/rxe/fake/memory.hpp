// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include "basics.hpp"

#include <core.h>

#include <map>
#include <memory>
#include <mutex>

namespace fake {

using Sge = rxe_abi_sge;
using Sges = std::vector<Sge>;
using Durable = std::map<const u8 *, u8>; // what a loss of power would leave

// A process's buffer. Its pages lie in reverse order, so that whoever runs off the end of one
// lands in the wrong place; and it begins and ends in the middle of a page.
class Memory {
public:
    static constexpr u8 kBlank = 0xa5;
    static constexpr u64 kDefaultIova = 0x7f00'0000'0f08;

    explicit Memory(u32 bytes, u64 start = kDefaultIova);
    Memory(const Memory &) = delete;

    Sge sge(u32 offset, u32 bytes) const { return {iova + offset, bytes, key}; }
    Sge all() const { return sge(0, size); }

    Data read(u32 offset, u32 bytes) const;
    Data read(const Sges &sges) const;
    void write(u32 offset, View data);
    void write(const Sges &sges, View data, u32 skip = 0);
    void blank(const Sges &sges);
    u64 word(u32 offset) const;

    // Whether nothing has been written: anywhere; or in the pages, but outside the buffer.
    bool is_blank() const;
    bool is_blank_around() const;

    // What would be left of those bytes after a loss of power.
    Data read_durable(const Durable &durable, u32 offset, u32 bytes) const;

    rxe_pages pages() const
    {
        return {pages_.data(), nullptr,    pages_.size(), iova % kPage,
                kShift,        persistent, persistent};
    }

    // Gives the page another frame, and wipes the old one.
    void move_page(size_t page);

    const u64 iova;
    const u32 size;
    u32 key = 0;
    bool persistent = false; // from the next registration on
    // Set if its pages can move, and held while one does.
    std::shared_ptr<std::recursive_mutex> lock;

private:
    static constexpr u32 kShift = 12;
    static constexpr u32 kPage = 1 << kShift;

    template <typename Visit>
    void each_run(u32 offset, u32 bytes, Visit visit) const;

    Data block_;
    std::vector<u8 *> pages_;
    std::map<size_t, Data> moved_;
};

u32 length_of(const Sges &sges);

} // namespace fake
