// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/object_faults.hpp>

namespace rxe {
namespace {

constexpr u64 kLongestSilence = 8 * kMillisecond;
constexpr u64 kShortOfMemory = 10 * kMillisecond;

} // namespace

bool PageWaits::must_wait(const QpContext &self, Role role, u32 number, Miss miss,
                          const QpContext &owner)
{
    if (!waits_)
        waits_ = kxx::make<Waits>(KXX_ATOMIC, self.host).take();
    if (!waits_) {
        rxe_host_qp_schedule(self.host);
        return true;
    }

    Step &step = waits_->steps[role];
    const u64 now = rxe_host_now();
    const u64 page = miss.at >> miss.map->shift;
    const bool is_same_page = step.map == miss.map && step.page == page;
    if (kxx::exchange(step.number, number) != number || !step.since) {
        step.since = step.silent_since = now;
        step.fetches = 0;
        if (!is_same_page || !step.wait.is_pending())
            step.wait.abandon();
    }
    if (step.wait.is_pending())
        return true;

    // A page that came during the peer's pause may have gone again, and be quick to have now.
    if (kxx::exchange(step.has_drawn_nak, false))
        step.silent_since = now;
    const Errno last = is_same_page ? step.wait.result() : Errno::None;
    step.map = miss.map;
    step.page = page;
    const faults::Effect effect = last == Errno::Fault ? faults::Effect() : meet_page_faults(owner);
    if (last == Errno::Fault || effect.action == faults::kFail) {
        step.since = 0;
        return false;
    }

    if (step.fetches == 0)
        step.reach = kxx::min(2 * step.reach, kFaultBytes);
    else if (step.fetches >= kFetchesForAll)
        step.reach = kSliceBytes;
    miss.needed = kxx::min(miss.needed, step.reach);
    miss.likely = kxx::min(miss.likely, step.reach - miss.needed);
    fetch(step, miss, last == Errno::NoMemory ? kShortOfMemory : effect.duration);
    return true;
}

// If the region has gone meanwhile, the next try finds that out.
void PageWaits::fetch(Step &step, const Miss &miss, u64 delay)
{
    step.wait.abandon();
    step.fetches++;
    step.fetch_began = rxe_host_now();
    Box<Fetch> fetch = kxx::make<Fetch>(KXX_ATOMIC).take();
    if (fetch)
        fetch->aim(miss, Fetch::Purpose::Fault, delay);
    if (!fetch || !miss.map->start(kxx::move(fetch), &step.wait))
        look_again_in(kShortOfMemory);
}

bool PageWaits::has_waited(Role role, u64 nanoseconds)
{
    return waits_ && has_passed(waits_->steps[role].since, nanoseconds);
}

bool PageWaits::has_passed(u64 since, u64 nanoseconds)
{
    const u64 so_far = rxe_host_now() - since;
    if (so_far < nanoseconds)
        look_again_in(nanoseconds - so_far);
    return so_far >= nanoseconds;
}

// The peer's ACK timeout is taken to be like this QP's. Each NAK asks for about as long as the
// fetch has lasted, so that a peer with only six RNR retries outlasts half a second.
bool PageWaits::is_overdue(const QpContext &self, Role role, Syndrome &nak)
{
    constexpr u64 kQuarterOfATimeoutUnit = 1024; // nanoseconds
    constexpr u8 kLongestRnrTimer = 31;

    const u8 timeout = self.attr.timeout;
    const u64 silence =
        timeout ? kxx::min(kQuarterOfATimeoutUnit << timeout, kLongestSilence) : kLongestSilence;
    if (!waits_ || !has_passed(waits_->steps[role].silent_since, silence))
        return false;

    Step &step = waits_->steps[role];
    step.has_drawn_nak = true;
    const u64 wanted = kxx::max(rxe_host_now() - step.fetch_began, kLongestSilence);
    u8 timer = 1;
    while (timer < kLongestRnrTimer && Syndrome::not_ready(timer).rnr_nanoseconds() < wanted)
        timer++;
    nak = Syndrome::not_ready(timer);
    return true;
}

void PageWaits::look_again_in(u64 nanoseconds)
{
    Clock clock;
    if (waits_)
        waits_->deadline = kxx::min(waits_->deadline, Deadline(clock, nanoseconds));
}

void PageWaits::give_up(Role role)
{
    if (!waits_)
        return;
    waits_->steps[role].wait.abandon();
    waits_->steps[role].since = 0;
}

void PageWaits::clear()
{
    for (u8 role = 0; role < kRoles; role++)
        give_up(Role(role));
    waits_ = {};
}

} // namespace rxe
