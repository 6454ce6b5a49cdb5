// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "memory.hpp"

#include <algorithm>
#include <cstring>

namespace fake {
namespace {

bool blank_run(const u8 *at, size_t bytes)
{
    return bytes == 0 || (*at == Memory::kBlank && std::memcmp(at, at + 1, bytes - 1) == 0);
}

} // namespace

u32 length_of(const Sges &sges)
{
    u32 length = 0;
    for (const Sge &sge : sges)
        length += sge.length;
    return length;
}

Memory::Memory(u32 bytes, u64 start)
    : iova(start), size(bytes), block_(((start % kPage + bytes) / kPage + 1) * kPage, kBlank)
{
    for (size_t end = block_.size(); end > 0; end -= kPage)
        pages_.push_back(&block_[end - kPage]);
}

template <typename Visit>
void Memory::each_run(u32 offset, u32 bytes, Visit visit) const
{
    require(u64{offset} + bytes <= size, "a test has left its own buffer");
    const auto still = lock ? std::unique_lock(*lock) : std::unique_lock<std::recursive_mutex>();
    for (u32 done = 0; done < bytes;) {
        const u32 at = iova % kPage + offset + done;
        const u32 run = std::min(bytes - done, kPage - at % kPage);
        visit(pages_[at / kPage] + at % kPage, done, run);
        done += run;
    }
}

Data Memory::read(u32 offset, u32 bytes) const
{
    Data data;
    data.reserve(bytes);
    each_run(offset, bytes, [&](u8 *at, u32, u32 run) { data.insert(data.end(), at, at + run); });
    return data;
}

Data Memory::read_durable(const Durable &durable, u32 offset, u32 bytes) const
{
    Data data;
    each_run(offset, bytes, [&](u8 *at, u32, u32 run) {
        for (u32 i = 0; i < run; i++)
            data.push_back(durable.contains(at + i) ? durable.at(at + i) : kBlank);
    });
    return data;
}

Data Memory::read(const Sges &sges) const
{
    Data data;
    for (const Sge &sge : sges) {
        const Data part = read(sge.address - iova, sge.length);
        data.insert(data.end(), part.begin(), part.end());
    }
    return data;
}

void Memory::write(u32 offset, View data)
{
    each_run(offset, data.size(),
             [&](u8 *at, u32 done, u32 run) { std::memcpy(at, &data[done], run); });
}

void Memory::write(const Sges &sges, View data, u32 skip)
{
    for (const Sge &sge : sges) {
        const u32 skipped = std::min(skip, sge.length);
        const size_t bytes = std::min<size_t>(sge.length - skipped, data.size());
        write(sge.address - iova + skipped, data.first(bytes));
        data = data.subspan(bytes);
        skip -= skipped;
    }
}

void Memory::blank(const Sges &sges)
{
    for (const Sge &sge : sges)
        each_run(sge.address - iova, sge.length,
                 [](u8 *at, u32, u32 run) { std::memset(at, kBlank, run); });
}

u64 Memory::word(u32 offset) const
{
    u64 word = 0;
    std::memcpy(&word, read(offset, 8).data(), 8);
    return word;
}

bool Memory::is_blank() const
{
    return std::ranges::all_of(pages_, [](const u8 *page) { return blank_run(page, kPage); });
}

void Memory::move_page(size_t page)
{
    constexpr u8 kWiped = 0xdd;

    Data frame(pages_[page], pages_[page] + kPage);
    std::memset(pages_[page], kWiped, kPage);
    pages_[page] = frame.data();
    moved_[page] = std::move(frame);
}

bool Memory::is_blank_around() const
{
    const u32 end = (iova + size) % kPage;
    return blank_run(pages_.front(), iova % kPage) && blank_run(pages_.back() + end, kPage - end);
}

} // namespace fake
