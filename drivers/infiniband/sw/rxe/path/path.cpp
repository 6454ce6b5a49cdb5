// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/path.hpp>

namespace rxe {

Result<Route> Path::check(const rxe_address &address)
{
    const Route route = KXX_TRY(Route::to(address));
    if (route.is_multicast())
        return Errno::Invalid;
    return route;
}

void Path::admit_requests(Arrivals &arrivals, Arrivals &admitted) const
{
    while (Box<Arrival> arrival = arrivals.pop_front()) {
        if (admits(arrival->origin()))
            admitted.push_back(kxx::move(arrival));
        else
            qp_.adapter.count(RXE_DROP_BAD_ADDRESS, arrival->packets_left());
    }
}

// A local peer answers at once, so no packet is an answer of its.
void Path::admit_responses(Arrivals &arrivals, Arrivals &admitted) const
{
    if (route_.is_local())
        drop_all(arrivals, qp_.adapter, RXE_DROP_BAD_PSN);
    else
        admit_requests(arrivals, admitted);
}

} // namespace rxe
