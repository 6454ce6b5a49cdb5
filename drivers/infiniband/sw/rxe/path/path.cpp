// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/path.hpp>

namespace rxe {

Result<Route> Path::check(rxe_address address) const
{
    if (!qp_.adapter.fabric)
        address.traffic_class = (address.traffic_class & ~kEcnBits) | kEcnCapable;
    Route route = KXX_TRY(Route::to(qp_.adapter, address));
    if (route.is_multicast())
        return Errno::Invalid;
    route.settle();
    return route;
}

// UC never learns that its last packets have arrived, and a slice might overtake them.
bool Path::takes_slices(bool idle)
{
    if (!route_.is_local())
        return false;
    if (idle)
        loops_ = qp_.adapter.faults.watches_packets() || (loops_ && qp_.service == Service::Uc);
    return !loops_;
}

u32 Path::admit_requests(Arrivals &arrivals, Arrivals &admitted) const
{
    u32 marked = 0;
    while (Box<Arrival> arrival = arrivals.pop_front()) {
        if (admits(arrival->origin())) {
            marked += arrival->is_marked() ? arrival->packets_left() : 0;
            admitted.push_back(kxx::move(arrival));
        } else {
            qp_.adapter.count(RXE_DROP_BAD_ADDRESS, arrival->packets_left());
        }
    }
    return marked;
}

// A slice is answered at once, so no packet is an answer to one.
u32 Path::admit_responses(Arrivals &arrivals, Arrivals &admitted) const
{
    if (route_.is_local() && !loops_)
        drop_all(arrivals, qp_.adapter, RXE_DROP_BAD_PSN);
    return admit_requests(arrivals, admitted);
}

} // namespace rxe
