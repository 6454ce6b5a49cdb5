// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "agent.hpp"

#include <cstring>

namespace rxe::sw {
namespace {

using namespace sma;

struct SwitchInfo {
    using Lifetime = Field<3, 5>;
    using LinkChange = Field<2, 1>; // a Set of 1 clears it

    Be16 linear_capacity, random_capacity, multicast_capacity, linear_top;
    u8 default_ports[3];
    u8 lifetime_and_change;
    Be16 lids_per_port, enforced_partitions;
    u8 flags, reserved;
    Be16 multicast_top;
};

// Of each group, a bit for each of 16 ports.
struct MulticastBlock {
    static constexpr u32 kGroups = 32;
    static constexpr u32 kPorts = 16;

    Be16 masks[kGroups];
};

static_assert(sizeof(SwitchInfo) == 20);

} // namespace

Agent::Agent(const Config &config, Ports &ports)
    : config_(config), ports_(ports),
      own_(NodeType::Switch, kHasTraps | kHasSystemGuid | kHasExtendedSpeeds),
      linear_(Lid::kFirstMulticast, kNoPort), multicast_(kGroups)
{
}

u8 Agent::port_for(Lid lid) const
{
    return lid.is_unicast() && lid.value() <= linear_top_ ? linear_[lid.value()] : kNoPort;
}

Agent::PortSet Agent::ports_for(Lid group) const
{
    const u32 index = group.value() - Lid::kFirstMulticast;
    return index < kGroups ? multicast_[index] : PortSet();
}

Pkey Agent::key_for(Pkey theirs) const
{
    for (const Be16 &key : pkeys_.keys)
        if (Pkey(key.get()).admits(theirs))
            return Pkey(key.get());
    return {};
}

void Agent::on_link_change()
{
    if (!kxx::exchange(has_link_changed_, true))
        own_.report_link_change();
}

bool Agent::answer(Smp &smp, u8 arrival, u64 now)
{
    const bool is_repress = smp.header.method == mad::kRepress;
    if (!(smp.header.is_get_or_set() || is_repress) || !own_.admits(smp, now))
        return false;
    if (is_repress) {
        own_.on_repress(smp);
        return false;
    }
    if (smp.is_set())
        ports_.doubt_directory();
    smp.become_response(smp.header.has_our_version() ? dispatch(smp, arrival) : mad::kBadVersion);
    return true;
}

bool Agent::answer(Mad &mad)
{
    const Mad request = mad;
    auto header = kxx::load<mad::Header>(mad.data());
    if (!header.is_get_or_set() || header.is_smp())
        return false;
    if (header.management_class != mad::kPerformance) {
        header.method = mad::kGetResponse;
        header.status = mad::kUnsupported;
        kxx::store(mad.data(), header);
        return true;
    }

    const ConstBytes asked{request.data(), request.size()};
    const u8 number = pma::port_asked_for(asked);
    Port *port = ports_.find(number);
    const pma::Tally *own = number == 0 ? &tally_ : nullptr;
    mad = {};
    pma::answer(asked, port ? &port->tally : own, port ? &port->baselines : &baselines_,
                {mad.data(), mad.size()});
    return true;
}

Status Agent::dispatch(Smp &smp, u8 arrival)
{
    switch (smp.attribute()) {
    case kSwitchInfo:
        return switch_info(smp);
    case kPortInfo:
        return port_info(smp, arrival);
    case kPkeyTable:
        return pkey_table(smp);
    case kLinearForwardingTable:
        return linear_table(smp);
    case kMulticastForwardingTable:
        return multicast_table(smp);
    case kGuidInfo:
        smp.write(GuidBlock{{config_.guid}});
        return smp.modifier() == 0 ? mad::kDone : mad::kBadField;
    case kNodeInfo:
        smp.write(NodeInfo{.type = NodeType::Switch,
                           .ports = u8(config_.ports),
                           .system_guid = config_.guid,
                           .node_guid = config_.guid,
                           .port_guid = config_.guid,
                           .pkeys = PkeyBlock::kKeys,
                           .local_port = arrival});
        break;
    case kNodeDescription:
        smp.write(NodeDescription{});
        std::memcpy(smp.data, config_.description.data(),
                    std::min<size_t>(config_.description.size(), kDataBytes - 1));
        break;
    default:
        return mad::kUnsupported;
    }
    return smp.is_set() ? mad::kUnsupported : mad::kDone;
}

Status Agent::switch_info(Smp &smp)
{
    const auto wanted = smp.read<SwitchInfo>();
    const bool is_refused = smp.is_set() && wanted.linear_top.get() >= linear_.size();
    if (smp.is_set() && !is_refused) {
        linear_top_ = wanted.linear_top.get();
        lifetime_ = SwitchInfo::Lifetime::get(wanted.lifetime_and_change);
        if (SwitchInfo::LinkChange::get(wanted.lifetime_and_change))
            has_link_changed_ = false;
    }
    smp.write(SwitchInfo{
        .linear_capacity = u16(linear_.size()),
        .multicast_capacity = kGroups,
        .linear_top = linear_top_,
        .lifetime_and_change = u8(SwitchInfo::Lifetime::put(lifetime_) |
                                  SwitchInfo::LinkChange::put(has_link_changed_)),
    });
    return is_refused ? mad::kBadField : mad::kDone;
}

// Port 0 has the addresses and no link. The others have only a link.
Status Agent::port_info(Smp &smp, u8 arrival)
{
    const u32 number = port_asked_for(smp);
    Port *port = ports_.find(number);
    if (number != 0 && !port)
        return mad::kBadField;

    const auto wanted = smp.read<PortInfo>();
    const bool is_allowed = port ? port->link.allows(wanted) : EndPort::allows(wanted);
    PortInfo info{.local_port = arrival};
    if (port) {
        if (smp.is_set() && is_allowed)
            port->link.apply(wanted);
        port->link.describe(info);
    } else {
        const Lid former_sm = own_.settings().sm_lid;
        if (smp.is_set() && is_allowed)
            own_.apply(wanted);
        // A change may have come while there was nobody to tell.
        if (has_link_changed_ && own_.settings().sm_lid != former_sm)
            own_.report_link_change();
        own_.describe(smp, info);
        LinkState(PortState::Active).describe(info);
        info.guids = 1;
    }
    smp.write(info);
    return smp.is_set() && !is_allowed ? mad::kBadField : mad::kDone;
}

Status Agent::pkey_table(Smp &smp)
{
    if (smp.modifier() != 0)
        return mad::kBadField;
    if (smp.is_set())
        pkeys_ = smp.read<PkeyBlock>();
    smp.write(pkeys_);
    return mad::kDone;
}

Status Agent::linear_table(Smp &smp)
{
    if (smp.modifier() >= linear_.size() / kDataBytes)
        return mad::kBadField;
    u8 *block = &linear_[size_t{smp.modifier()} * kDataBytes];
    if (smp.is_set())
        std::memcpy(block, smp.data, kDataBytes);
    std::memcpy(smp.data, block, kDataBytes);
    return mad::kDone;
}

// The modifier has the position of the ports in its top four bits, and the block in its last nine.
Status Agent::multicast_table(Smp &smp)
{
    const u32 first_port = (smp.modifier() >> 28) * MulticastBlock::kPorts;
    const u32 first_group = (smp.modifier() & 0x1ff) * MulticastBlock::kGroups;
    if (first_port > config_.ports || first_group >= kGroups)
        return mad::kBadField;

    auto block = smp.read<MulticastBlock>();
    for (u32 group = 0; group < MulticastBlock::kGroups; group++) {
        PortSet &members = multicast_[first_group + group];
        u16 mask = 0;
        for (u32 bit = 0; bit < MulticastBlock::kPorts && first_port + bit <= config_.ports;
             bit++) {
            if (smp.is_set())
                members[first_port + bit] = block.masks[group].get() >> bit & 1;
            mask |= u16(members[first_port + bit] << bit);
        }
        block.masks[group] = mask;
    }
    smp.write(block);
    return mad::kDone;
}

} // namespace rxe::sw
