// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include "stream.hpp"

#include <deque>

namespace sim {

// Two ends, and a stream each way.
class Connection {
public:
    Connection(std::unique_ptr<Endpoint> one, std::unique_ptr<Endpoint> other);

    // Resets both ends, whatever they are doing, and begins new streams.
    void start(const Terms &terms, const Workload &forth, const Workload &back);
    void poll();
    // From now on a request may fail.
    void doom() { doomed_ = true; }

    bool is_finished() const;
    void stop();
    void check_memory() const;

    u32 successes() const;

private:
    const std::unique_ptr<Endpoint> ends_[2];
    std::deque<Stream> streams_; // the last two are current
    u32 psns_[2];
    bool doomed_ = false;
};

} // namespace sim
