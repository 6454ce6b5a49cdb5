// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "inbound.hpp"

namespace ipoib {

void Inbound::open(const Terms &terms)
{
    auto door = door_.lock();
    door->open = true;
    door->terms = terms;
}

void Inbound::close()
{
    door_.lock()->open = false;
    take_unanswered(accepted_);
    accepted_.clear();
    count_ = 0;
}

bool Inbound::request(ipoib_conn *connection, const ipoib_request &request)
{
    const Hello hello = Hello::parse(request.hello);
    if (!request.reliable || !hello.valid() || !is_link_local(request.remote))
        return false;

    {
        auto door = door_.lock();
        const Terms &terms = door->terms;
        if (!door->open || door->count == kMaxUnanswered || request.local != terms.source ||
            ipoib_full_pkey(request.pkey) != terms.pkey || request.path_mtu == 0 ||
            request.path_mtu > terms.path_mtu)
            return false;

        auto made = kxx::make<Caller>(KXX_ATOMIC, Peer{request.remote, hello.qpn});
        if (!made)
            return false;
        door->unanswered.push_back(made.take());
        door->unanswered.back()->connection = Connection(connection);
        door->count++;
    }
    ipoib_host_wake(priv_);
    return true;
}

void Inbound::service(u64 now)
{
    hang_up_if([&](Caller &caller) { return !alive(caller, now); });
    share_receives(now);

    kxx::List<Caller> callers;
    take_unanswered(callers);
    while (!callers.empty())
        answer(callers.pop_front(), now);
}

bool Inbound::alive(Caller &caller, u64 now)
{
    const ipoib_conn_status status = status_of(caller.connection);
    if (kxx::exchange(caller.received, status.received) != status.received)
        caller.due = now + kSilenceMs;
    return !status.broken && !status.refused && now < caller.due;
}

bool Inbound::busy(Caller &caller, u64 now)
{
    const bool many = caller.received - caller.counted_from >= IPOIB_BUSY_PACKETS;
    if (many)
        caller.busy_until = now + kCalmMs;
    if (many || now >= caller.count_ends) {
        caller.counted_from = caller.received;
        caller.count_ends = now + kCountMs;
    }
    return now < caller.busy_until;
}

void Inbound::share_receives(u64 now)
{
    using Callers = kxx::List<Caller>;

    u32 deep = 0;
    for (Caller *caller = accepted_.front(); caller; caller = Callers::next(*caller))
        deep += status_of(caller->connection).deep;

    for (Caller *caller = accepted_.front(); caller; caller = Callers::next(*caller)) {
        const bool wanted = busy(*caller, now);
        if (status_of(caller->connection).deep) {
            ipoib_host_set_deep(caller->connection.get(), wanted);
        } else if (wanted && deep < kMaxDeep) {
            ipoib_host_set_deep(caller->connection.get(), true);
            deep++;
        }
    }
}

void Inbound::take_unanswered(kxx::List<Caller> &callers)
{
    auto door = door_.lock();
    callers.splice(door->unanswered);
    door->count = 0;
}

void Inbound::answer(kxx::Box<Caller> caller, u64 now)
{
    hang_up_if([&](Caller &earlier) { return earlier.peer == caller->peer; });

    const ipoib_hello hello = self_.serialize();
    if (count_ == capacity_ || !ipoib_host_accept(caller->connection.get(), &hello))
        return;
    caller->due = now + kSilenceMs;
    accepted_.push_back(kxx::move(caller));
    count_++;
}

template <typename Predicate>
void Inbound::hang_up_if(Predicate predicate)
{
    for (Caller *caller = accepted_.front(), *next = nullptr; caller; caller = next) {
        next = kxx::List<Caller>::next(*caller);
        if (predicate(*caller)) {
            accepted_.remove(*caller);
            count_--;
        }
    }
}

} // namespace ipoib
