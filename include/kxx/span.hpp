// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <kxx/utility.hpp>

namespace kxx {

// A view of elements that lie side by side. Slicing never leaves the view.
template <typename T>
class Span {
public:
    constexpr Span() = default;
    constexpr Span(T *data, size_t size) : data_(data), size_(size) {}

    template <size_t N>
    constexpr Span(T (&array)[N]) : Span(array, N)
    {
    }

    constexpr operator Span<const T>() const { return {data_, size_}; }

    constexpr T *data() const { return data_; }
    constexpr size_t size() const { return size_; }
    constexpr bool empty() const { return size_ == 0; }
    constexpr T *begin() const { return data_; }
    constexpr T *end() const { return data_ + size_; }
    constexpr T &operator[](size_t index) const { return data_[index]; }

    // At most the first `count` elements.
    constexpr Span first(size_t count) const { return {data_, min(count, size_)}; }

    // What follows the first `count` elements.
    constexpr Span after(size_t count) const
    {
        count = min(count, size_);
        return {data_ + count, size_ - count};
    }

private:
    T *data_ = nullptr;
    size_t size_ = 0;
};

using Bytes = Span<u8>;
using ConstBytes = Span<const u8>;

} // namespace kxx
