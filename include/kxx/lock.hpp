// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Spinlocks that own their data, and RCU by scope. Each guarded type is its own lockdep class.
#pragma once

#include <kxx/host.h>
#include <kxx/utility.hpp>

namespace kxx {

// A lock for code that runs with bottom halves off. `Owner` names its lockdep class.
template <typename Owner>
class SpinLock : Pinned {
public:
    explicit SpinLock(const char *name) { kxx_lock_init(&lock_, &class_, name); }

    void lock() { kxx_lock_plain(&lock_); }
    bool try_lock() { return kxx_trylock_plain(&lock_); }
    void unlock() { kxx_unlock_plain(&lock_); }

private:
    template <typename>
    friend class Guarded;

    static constinit inline kxx_lock_class class_{};
    kxx_lock lock_{};
};

template <typename Lock>
class Locked : Pinned {
public:
    explicit Locked(Lock &lock) : lock_(lock) { lock_.lock(); }
    ~Locked() { lock_.unlock(); }

private:
    Lock &lock_;
};

// A T that can only be reached with its lock held, from any context.
template <typename T>
class Guarded {
public:
    class Access : Pinned {
    public:
        explicit Access(Guarded &guarded)
            : guarded_(guarded), flags_(kxx_lock_irqsave(&guarded.lock_.lock_))
        {
        }
        ~Access() { kxx_unlock_irqrestore(&guarded_.lock_.lock_, flags_); }

        T *operator->() const { return &guarded_.value_; }
        T &operator*() const { return guarded_.value_; }

    private:
        Guarded &guarded_;
        unsigned long flags_;
    };

    template <typename... Args>
    explicit Guarded(const char *name, Args &&...args)
        : lock_(name), value_{static_cast<Args &&>(args)...}
    {
    }

    [[nodiscard]] Access lock() { return Access(*this); }

private:
    SpinLock<T> lock_;
    T value_;
};

} // namespace kxx
