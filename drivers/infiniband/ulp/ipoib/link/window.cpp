// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// core.h's flow control. A QP's sender is stopped when its window is full, and woken when that is
// half empty, so that the two do not take turns at every packet.
#include "core.h"

#include <kxx/atomic.hpp>

namespace {

// A connection's status is read without the lock.
ipoib_flow set_full(ipoib_window &window, bool full)
{
    if (window.full == full)
        return IPOIB_FLOW_AS_BEFORE;
    kxx::store_release(window.full, full);
    return full ? IPOIB_FLOW_STOP : IPOIB_FLOW_GO;
}

} // namespace

// All transmit queues share a connection, so it keeps room for the calls that have begun on others.
void ipoib_window_init(ipoib_window *window, u32 depth, bool of_connection)
{
    *window = {.depth = depth, .limit = of_connection ? depth - depth / 4 : depth};
}

bool ipoib_window_has_room(const ipoib_window *window)
{
    return window->head - window->tail < window->depth;
}

ipoib_flow ipoib_window_posted(ipoib_window *window)
{
    kxx::store_release(window->head, window->head + 1);
    return set_full(*window, window->full || window->head - window->tail >= window->limit);
}

ipoib_flow ipoib_window_ended(ipoib_window *window)
{
    kxx::store_release(window->tail, window->tail + 1);
    return set_full(*window, window->full && window->head - window->tail > window->depth / 2);
}

ipoib_flow ipoib_window_release(ipoib_window *window)
{
    return set_full(*window, false);
}
