// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <subnet/link_state.hpp>

namespace rxe::sma {
namespace {

constexpr u8 kWidth4x = 2;
constexpr u8 kSpeedQdr = 4; // which a port shows while an extended speed is active
constexpr u8 kSpeedEdr = 2;
constexpr u8 kOneLane = 1;
constexpr u8 kResponseTime = 16; // 4.096 us, times two to this power

// Zero leaves a set as it is.
bool includes(u8 enabled, u8 ours)
{
    return enabled == 0 || (enabled & ours);
}

} // namespace

PhysicalState LinkState::physical_state() const
{
    if (is_up())
        return PhysicalState::LinkUp;
    return is_disabled_ ? PhysicalState::Disabled : PhysicalState::Polling;
}

void LinkState::describe(PortInfo &info) const
{
    info.widths_enabled = info.widths_supported = info.width = kWidth4x;
    info.speeds_supported_and_state = High::put(kSpeedQdr) | Low::put(u8(state_));
    info.physical_state_and_default =
        High::put(u8(physical_state())) | Low::put(u8(PhysicalState::Polling));
    info.speed_and_speeds_enabled = High::put(kSpeedQdr) | Low::put(kSpeedQdr);
    info.extended_speed_and_supported = High::put(kSpeedEdr) | Low::put(kSpeedEdr);
    info.extended_speeds_enabled = kSpeedEdr;
    info.neighbour_mtu_and_sm_level |= High::put(mtu_code_);
    info.init_reply_and_mtu_cap = Low::put(kMtu4096);
    info.lanes_and_init_type = info.operational_lanes_and_filters = High::put(kOneLane);
    info.high_limit = high_limit_;
    info.stall_count_and_lifetime = stall_count_and_lifetime_;
    info.error_thresholds = error_thresholds_;
    info.response_time = kResponseTime;
}

bool LinkState::allows(const PortInfo &wanted) const
{
    using enum PortState;
    const auto state = PortState(Low::get(wanted.speeds_supported_and_state));
    const auto physical = PhysicalState(High::get(wanted.physical_state_and_default));

    const bool is_step = (state == Armed && (state_ == Init || state_ == Armed)) ||
                         (state == Active && state_ >= Armed);
    const bool is_physical =
        physical == PhysicalState::Polling || physical == PhysicalState::Disabled;
    return (state <= Down || is_step) &&
           (physical == PhysicalState::NoChange || (is_physical && !is_step)) &&
           includes(wanted.widths_enabled, kWidth4x) &&
           includes(Low::get(wanted.speed_and_speeds_enabled), kSpeedQdr) &&
           includes(PortInfo::ExtendedSpeeds::get(wanted.extended_speeds_enabled), kSpeedEdr) &&
           High::get(wanted.neighbour_mtu_and_sm_level) <= kMtu4096 &&
           High::get(wanted.operational_lanes_and_filters) <= kOneLane;
}

void LinkState::apply(const PortInfo &wanted)
{
    const auto state = PortState(Low::get(wanted.speeds_supported_and_state));
    const auto physical = PhysicalState(High::get(wanted.physical_state_and_default));
    if (state != PortState::NoChange)
        state_ = state;
    if (physical != PhysicalState::NoChange) {
        is_disabled_ = physical == PhysicalState::Disabled;
        state_ = PortState::Down;
    }

    if (const u8 code = High::get(wanted.neighbour_mtu_and_sm_level))
        mtu_code_ = code;
    high_limit_ = wanted.high_limit;
    stall_count_and_lifetime_ = wanted.stall_count_and_lifetime;
    error_thresholds_ = wanted.error_thresholds;
}

} // namespace rxe::sma
