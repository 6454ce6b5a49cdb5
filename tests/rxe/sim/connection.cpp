// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "connection.hpp"

#include <algorithm>

namespace sim {

Connection::Connection(std::unique_ptr<Endpoint> one, std::unique_ptr<Endpoint> other)
    : ends_{std::move(one), std::move(other)}
{
    Random &random = World::current().random;
    for (u32 &psn : psns_)
        psn = random.percent(30) ? kPsnMask - random.below(200) : random.below(kPsnMask);
    for (const auto &end : ends_)
        end->on_completion = [this] { poll(); };
}

void Connection::start(const Terms &terms, const Workload &forth, const Workload &back)
{
    // Packets of the last life may still be under way, and only their PSNs tell them apart.
    if (!streams_.empty()) {
        stop();
        for (u32 &psn : psns_)
            psn = (psn + (kPsnMask + 1) / 5) & kPsnMask;
    }
    ends_[0]->connect(*ends_[1], terms, psns_[0], psns_[1]);
    ends_[1]->connect(*ends_[0], terms, psns_[1], psns_[0]);
    doomed_ = false;
    streams_.emplace_back(*ends_[0], *ends_[1], forth, doomed_).start();
    streams_.emplace_back(*ends_[1], *ends_[0], back, doomed_).start();
}

// Receives come first: a message must have arrived by the time that its request succeeds.
void Connection::poll()
{
    auto from = [this](u32 end) -> Stream & { return streams_[streams_.size() - 2 + end]; };
    std::vector<Completion> sends[2];
    for (u32 end = 0; end < 2; end++) {
        while (const auto completion = ends_[end]->poll()) {
            if (completion->opcode & RXE_WC_RECV)
                from(1 - end).on_receive(*completion);
            else
                sends[end].push_back(*completion);
        }
    }
    for (u32 end = 0; end < 2; end++)
        for (const Completion &completion : sends[end])
            from(end).on_send(completion);
}

bool Connection::is_finished() const
{
    return std::ranges::all_of(streams_, &Stream::is_finished);
}

void Connection::stop()
{
    poll();
    for (Stream &stream : streams_)
        stream.stop();
}

void Connection::check_memory() const
{
    for (const Stream &stream : streams_)
        stream.check_memory();
}

u32 Connection::successes() const
{
    u32 total = 0;
    for (const Stream &stream : streams_)
        total += stream.successes();
    return total;
}

} // namespace sim
