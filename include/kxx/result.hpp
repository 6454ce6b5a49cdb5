// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <kxx/utility.hpp>

namespace kxx {

// Linux's numbers, so that C returns them as they are.
enum class Errno : int {
    None = 0,
    Permission = 1,
    NoEntry = 2,
    Interrupted = 4,
    Io = 5,
    Again = 11,
    NoMemory = 12,
    Fault = 14,
    Busy = 16,
    Invalid = 22,
    NoSpace = 28,
    NotSupported = 95,
};

// A value or an error, which the caller must look at. T has an empty default state.
template <typename T = void>
class [[nodiscard]] Result {
public:
    constexpr Result(T value) : value_(move(value)) {}
    constexpr Result(Errno error) : error_(error) {}

    constexpr explicit operator bool() const { return error_ == Errno::None; }
    constexpr Errno error() const { return error_; }
    constexpr T take() { return move(value_); }

private:
    T value_{};
    Errno error_ = Errno::None;
};

template <>
class [[nodiscard]] Result<void> {
public:
    constexpr Result() = default;
    constexpr Result(Errno error) : error_(error) {}

    constexpr explicit operator bool() const { return error_ == Errno::None; }
    constexpr Errno error() const { return error_; }
    constexpr void take() {}

private:
    Errno error_ = Errno::None;
};

// Zero or a negative errno.
template <typename T>
constexpr int to_errno(const Result<T> &result)
{
    return -static_cast<int>(result.error());
}

} // namespace kxx

// The value of a Result, or an early return of its error.
#define KXX_TRY(expression)                                                                        \
    ({                                                                                             \
        auto kxx_result = (expression);                                                            \
        if (!kxx_result)                                                                           \
            return kxx_result.error();                                                             \
        kxx_result.take();                                                                         \
    })
