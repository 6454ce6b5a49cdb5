// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Ownership of the host's objects.
#pragma once

#include "host.h"

#include <kxx/utility.hpp>

namespace ipoib {

template <typename T, void (*Free)(T *)>
class Handle {
public:
    Handle() = default;
    explicit Handle(T *object) : object_(object) {}
    Handle(Handle &&other) noexcept : object_(other.release()) {}
    ~Handle() { reset(); }

    Handle &operator=(Handle &&other) noexcept
    {
        reset(other.release());
        return *this;
    }

    explicit operator bool() const { return object_; }
    T *get() const { return object_; }
    T *release() { return kxx::exchange(object_, nullptr); }

    void reset(T *object = nullptr)
    {
        if (T *old = kxx::exchange(object_, object))
            Free(old);
    }

private:
    T *object_ = nullptr;
};

using Ah = Handle<ipoib_ah, ipoib_host_free_ah>;
using Query = Handle<ipoib_query, ipoib_host_free_query>;
using Connection = Handle<ipoib_conn, ipoib_host_close>;

inline ipoib_conn_status status_of(const Connection &connection)
{
    ipoib_conn_status status{};
    ipoib_host_conn_status(connection.get(), &status);
    return status;
}

} // namespace ipoib
