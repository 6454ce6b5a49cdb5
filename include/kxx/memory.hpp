// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Ownership of heap memory. Allocation can fail; constructors cannot.
#pragma once

#include <kxx/host.h>
#include <kxx/result.hpp>
#include <kxx/span.hpp>

namespace kxx {
struct At {
    void *address;
};
} // namespace kxx

// Placement new, under a signature that does not collide with <new> in host tests.
inline void *operator new(size_t, kxx::At place)
{
    return place.address;
}

namespace kxx {

// A base for objects that readers find under RCU: their memory outlives their destructor by a
// grace period. The base must lie within the object's first 4 KiB.
struct RcuFreed {
    kxx_rcu rcu{};
};

template <typename T>
void destroy(T *object)
{
    if constexpr (__is_base_of(RcuFreed, T)) {
        kxx_rcu *rcu = &object->rcu;
        object->~T();
        kxx_free_rcu(object, rcu);
    } else {
        object->~T();
        kxx_free(object);
    }
}

// The sole owner of one object.
template <typename T>
class Box {
public:
    Box() = default;
    explicit Box(T *object) : object_(object) {}
    Box(Box &&other) noexcept : object_(other.release()) {}
    ~Box() { reset(nullptr); }

    Box &operator=(Box &&other) noexcept
    {
        reset(other.release());
        return *this;
    }

    explicit operator bool() const { return object_; }
    T *get() const { return object_; }
    T *operator->() const { return object_; }
    T &operator*() const { return *object_; }
    T *release() { return exchange(object_, nullptr); }

private:
    void reset(T *object)
    {
        if (T *old = exchange(object_, object))
            destroy(old);
    }

    T *object_ = nullptr;
};

template <typename T, typename... Args>
Result<Box<T>> make(kxx_context context, Args &&...args)
{
    void *memory = kxx_alloc(sizeof(T), context);
    if (!memory)
        return Errno::NoMemory;
    return Box<T>(new (At{memory}) T(static_cast<Args &&>(args)...));
}

// The sole owner of a number of plain elements, all zero at first.
template <typename T>
class Array : public Span<T> {
    static_assert(__is_trivially_copyable(T));

public:
    Array() = default;
    Array(Array &&other) noexcept : Span<T>(other.release()) {}
    ~Array() { kxx_free(this->data()); }

    // Swaps, so that the caller decides where the old elements are freed.
    Array &operator=(Array &&other) noexcept
    {
        other.view() = exchange(view(), other.view());
        return *this;
    }

    static Result<Array> make(size_t count, kxx_context context)
    {
        Array array;
        size_t bytes = 0;
        if (count == 0)
            return array;
        if (__builtin_mul_overflow(count, sizeof(T[1]), &bytes) || bytes > __INT_MAX__)
            return Errno::NoMemory;
        auto *elements = static_cast<T *>(kxx_alloc(bytes, context));
        if (!elements)
            return Errno::NoMemory;
        array.view() = {elements, count};
        return array;
    }

private:
    Span<T> &view() { return *this; }
    Span<T> release() { return exchange(view(), Span<T>()); }
};

} // namespace kxx
