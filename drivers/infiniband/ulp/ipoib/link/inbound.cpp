// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "inbound.hpp"

namespace ipoib {

void Inbound::open(const Terms &terms)
{
    auto listener = listener_.lock();
    listener->open = true;
    listener->terms = terms;
}

void Inbound::close()
{
    listener_.lock()->open = false;
    take_pending(accepted_);
    accepted_.clear();
    count_ = 0;
}

bool Inbound::request(ipoib_conn *connection, const ipoib_request &request)
{
    const PrivateData data = PrivateData::parse(request.private_data);
    if (!request.reliable || !data.valid() || !subnet_.is_on_link(request.remote))
        return false;

    {
        auto listener = listener_.lock();
        const Terms &terms = listener->terms;
        if (!listener->open || listener->count == kMaxPending ||
            (terms.source && request.local != terms.source) ||
            ipoib_full_pkey(request.pkey) != terms.pkey || request.path_mtu == 0 ||
            request.path_mtu > terms.path_mtu)
            return false;

        auto made = kxx::make<Incoming>(KXX_ATOMIC, Peer{request.remote, data.qpn});
        if (!made)
            return false;
        listener->pending.push_back(made.take());
        listener->pending.back()->connection = Connection(connection);
        listener->count++;
    }
    ipoib_host_wake(priv_);
    return true;
}

void Inbound::service(u64 now)
{
    disconnect_if([&](Incoming &incoming) { return !alive(incoming, now); });
    share_receives(now);

    kxx::List<Incoming> pending;
    take_pending(pending);
    while (!pending.empty())
        accept(pending.pop_front(), now);
}

bool Inbound::alive(Incoming &incoming, u64 now)
{
    const ipoib_conn_status status = status_of(incoming.connection);
    if (kxx::exchange(incoming.received, status.received) != status.received)
        incoming.due = now + kSilenceMs;
    return !status.broken && !status.refused && now < incoming.due;
}

bool Inbound::busy(Incoming &incoming, u64 now)
{
    const bool many = incoming.received - incoming.counted_from >= IPOIB_BUSY_PACKETS;
    if (many)
        incoming.busy_until = now + kCalmMs;
    if (many || now >= incoming.count_ends) {
        incoming.counted_from = incoming.received;
        incoming.count_ends = now + kCountMs;
    }
    return now < incoming.busy_until;
}

void Inbound::share_receives(u64 now)
{
    using List = kxx::List<Incoming>;

    u32 deep = 0;
    for (Incoming *incoming = accepted_.front(); incoming; incoming = List::next(*incoming))
        deep += status_of(incoming->connection).deep;

    for (Incoming *incoming = accepted_.front(); incoming; incoming = List::next(*incoming)) {
        const bool wanted = busy(*incoming, now);
        if (status_of(incoming->connection).deep) {
            ipoib_host_set_deep(incoming->connection.get(), wanted);
        } else if (wanted && deep < kMaxDeep) {
            ipoib_host_set_deep(incoming->connection.get(), true);
            deep++;
        }
    }
}

void Inbound::take_pending(kxx::List<Incoming> &pending)
{
    auto listener = listener_.lock();
    pending.splice(listener->pending);
    listener->count = 0;
}

void Inbound::accept(kxx::Box<Incoming> incoming, u64 now)
{
    disconnect_if([&](Incoming &earlier) { return earlier.peer == incoming->peer; });

    const ipoib_private_data data = self_.serialize();
    if (count_ == capacity_ || !ipoib_host_accept(incoming->connection.get(), &data))
        return;
    incoming->due = now + kSilenceMs;
    accepted_.push_back(kxx::move(incoming));
    count_++;
}

template <typename Predicate>
void Inbound::disconnect_if(Predicate predicate)
{
    for (Incoming *incoming = accepted_.front(), *next = nullptr; incoming; incoming = next) {
        next = kxx::List<Incoming>::next(*incoming);
        if (predicate(*incoming)) {
            accepted_.remove(*incoming);
            count_--;
        }
    }
}

} // namespace ipoib
