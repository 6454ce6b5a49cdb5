// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// An error leaves the datagram QP in SQE or ERR, and a reset cures both. It comes after a pause, so
// that a QP which fails at once again cannot make the link spin, and is tried until it works.
#pragma once

#include "host.h"

#include <kxx/atomic.hpp>

namespace ipoib {

class Recovery {
public:
    static constexpr u32 kPauseMs = 10;
    static constexpr u32 kRetryMs = 1000;

    explicit Recovery(ipoib_priv *priv) : priv_(priv) {}

    // In atomic context.
    void report_failure()
    {
        if (!has_failed_.exchange(true))
            ipoib_host_wake(priv_);
    }

    void forget()
    {
        has_failed_.store(false);
        due_ = 0;
    }

    // Returns in how many milliseconds it has more to do, or 0.
    u32 service(u64 now)
    {
        if (!due_ && has_failed_.load())
            due_ = now + kPauseMs;
        if (due_ && now >= due_) {
            forget();
            due_ = ipoib_host_recover(priv_) ? 0 : now + kRetryMs;
        }
        return due_ ? u32(due_ - now) : 0;
    }

private:
    ipoib_priv *const priv_;
    kxx::Atomic<bool> has_failed_;
    u64 due_ = 0;
};

} // namespace ipoib
