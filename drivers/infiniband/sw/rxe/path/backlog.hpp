// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <kxx/atomic.hpp>
#include <objects/limits.h>

namespace rxe {

// The memory that received packets hold while they wait. A QP may always have a little. Beyond
// that it has a limit of its own and draws on one that the device shares.
class Backlog {
public:
    explicit Backlog(kxx::Atomic<u32> &shared) : shared_(shared) {}

    class Charge {
    public:
        Charge() = default;
        Charge(Charge &&other) noexcept;
        ~Charge();

        explicit operator bool() const { return backlog_; }
        // For what may wait without end: all of it counts against the device.
        void share();

    private:
        friend class Backlog;

        Backlog *backlog_ = nullptr;
        u32 own_ = 0;
        u32 shared_ = 0;
    };

    // Empty past a limit.
    Charge charge(u32 bytes);

    bool is_empty() const { return own_.load() == 0; }

    // Packets that wait for a page may do so for ever, and must leave room for those below.
    bool can_wait_for_pages() const
    {
        return own_.load() <= RXE_MAX_QP_BACKLOG / 2 &&
               shared_.load() <= RXE_MAX_DEVICE_BACKLOG / 4;
    }

    // Packets that wait for a lost one must leave room for it.
    bool is_light() const
    {
        return own_.load() <= RXE_MAX_QP_BACKLOG / 2 &&
               shared_.load() <= RXE_MAX_DEVICE_BACKLOG / 2;
    }

private:
    kxx::Atomic<u32> own_;
    kxx::Atomic<u32> &shared_;
};

} // namespace rxe
