// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <subnet/adapter_agent.hpp>

namespace rxe::sma {
namespace {

constexpr u8 kOnlyPort = 1;
constexpr u32 kOwnCapabilities = kHasTraps | kHasSystemGuid | kHasExtendedSpeeds |
                                 kNoticesCapabilities | kHasClientReregister | kNoticesOtherChanges;

static_assert(GuidBlock::kGuids == RXE_MAX_GUIDS && RXE_MAX_PKEYS % PkeyBlock::kKeys == 0);
static_assert(sizeof(NodeDescription) == RXE_DESCRIPTION_BYTES);

u16 violations(u64 drops, u64 baseline)
{
    return u16(kxx::min<u64>(drops - kxx::min(drops, baseline), 0xffff));
}

} // namespace

AdapterAgent::AdapterAgent(Adapter &adapter, Fabric &fabric, u64 guid)
    : adapter_(adapter), fabric_(fabric), port_(NodeType::Adapter, kOwnCapabilities)
{
    fabric.guids[0].store(guid);
}

bool AdapterAgent::takes(const mad::Header &header)
{
    return header.is_smp() && (header.method == mad::kRepress ||
                               (header.is_get_or_set() && header.attribute.get() != kSmInfo));
}

bool AdapterAgent::answer(Smp &smp, const rxe_counts &counts, u64 now)
{
    if (!port_.admits(smp, now))
        return false;
    if (smp.header.method == mad::kRepress) {
        port_.on_repress(smp);
        return false;
    }
    smp.become_response(smp.header.has_our_version() ? dispatch(smp, counts) : mad::kBadVersion);
    return true;
}

Status AdapterAgent::dispatch(Smp &smp, const rxe_counts &counts)
{
    switch (smp.attribute()) {
    case kPortInfo:
        return port_info(smp, counts);
    case kGuidInfo:
        return guid_info(smp);
    case kPkeyTable:
        return pkey_table(smp);
    case kNodeInfo:
        smp.write(NodeInfo{.type = NodeType::Adapter,
                           .ports = 1,
                           .system_guid = guid(),
                           .node_guid = guid(),
                           .port_guid = guid(),
                           .pkeys = RXE_MAX_PKEYS,
                           .local_port = kOnlyPort});
        break;
    case kNodeDescription:
        smp.write(description_);
        break;
    default:
        return mad::kUnsupported;
    }
    return smp.is_set() ? mad::kUnsupported : mad::kDone;
}

Status AdapterAgent::port_info(Smp &smp, const rxe_counts &counts)
{
    if (port_asked_for(smp) > kOnlyPort)
        return mad::kBadField;

    const auto wanted = smp.read<PortInfo>();
    const bool is_refused = smp.is_set() && !(EndPort::allows(wanted) && link_.allows(wanted));
    PortInfo info{};
    if (smp.is_set() && !is_refused) {
        apply(wanted, counts);
        info.reregister_and_timeout = wanted.reregister_and_timeout & PortInfo::Reregister::put(1);
    }

    const rxe_port_status now = status(counts);
    port_.describe(smp, info);
    link_.describe(info);
    info.local_port = kOnlyPort;
    info.guids = RXE_MAX_GUIDS;
    info.pkey_violations = now.pkey_violations;
    info.qkey_violations = now.qkey_violations;
    smp.write(info);
    return is_refused ? mad::kBadField : mad::kDone;
}

void AdapterAgent::apply(const PortInfo &wanted, const rxe_counts &counts)
{
    const EndPort::Settings was = port_.settings();
    const EndPort::Settings &now = port_.settings();
    port_.apply(wanted);
    fabric_.set_lids(now.lids);
    fabric_.prefix.store(now.prefix);
    note(RXE_PORT_LID_CHANGE, now.lids != was.lids);
    note(RXE_PORT_SM_CHANGE, now.sm_lid != was.sm_lid || now.sm_level != was.sm_level);
    note(RXE_PORT_GID_CHANGE, now.prefix != was.prefix);
    note(RXE_PORT_REREGISTER, PortInfo::Reregister::get(wanted.reregister_and_timeout));

    if (wanted.pkey_violations.get() == 0)
        pkey_drops_ = counts.of[RXE_DROP_BAD_PKEY];
    if (wanted.qkey_violations.get() == 0)
        qkey_drops_ = counts.of[RXE_DROP_BAD_QKEY];

    const PortState state = link_.state();
    link_.apply(wanted);
    adapter_.mtu.store(RXE_MAX_MTU >> (LinkState::kMtu4096 - link_.mtu_code()));
    follow_link(state);
}

// The first GUID is the port's own, and cannot be set.
Status AdapterAgent::guid_info(Smp &smp)
{
    if (smp.modifier() != 0)
        return mad::kBadField;
    auto block = smp.read<GuidBlock>();
    for (u32 index = 0; index < GuidBlock::kGuids; index++) {
        const u64 wanted = block.guids[index].get();
        if (smp.is_set() && index > 0)
            note(RXE_PORT_GID_CHANGE, fabric_.guids[index].exchange(wanted) != wanted);
        block.guids[index] = fabric_.guids[index].load();
    }
    smp.write(block);
    return mad::kDone;
}

// The modifier's upper half names a port, on a switch.
Status AdapterAgent::pkey_table(Smp &smp)
{
    const u32 first = (smp.modifier() & 0xffff) * PkeyBlock::kKeys;
    if (first >= RXE_MAX_PKEYS)
        return mad::kBadField;
    auto block = smp.read<PkeyBlock>();
    for (u32 index = 0; index < PkeyBlock::kKeys; index++) {
        if (smp.is_set())
            note(RXE_PORT_PKEY_CHANGE,
                 adapter_.partitions.set(first + index, Pkey(block.keys[index].get())));
        block.keys[index] = adapter_.partitions.at(first + index).value();
    }
    smp.write(block);
    return mad::kDone;
}

void AdapterAgent::on_link_up()
{
    link_.come_up();
    follow_link(PortState::Down);
}

void AdapterAgent::on_link_down()
{
    const PortState was = link_.state();
    link_.go_down();
    follow_link(was);
}

void AdapterAgent::follow_link(PortState was)
{
    const PortState now = link_.state();
    if (now == was)
        return;
    fabric_.state.store(now);
    note(RXE_PORT_ACTIVE, now == PortState::Active);
    note(RXE_PORT_ERR, was == PortState::Active);
    if (now == PortState::Down)
        adapter_.count(RXE_LINK_DOWNED);
}

bool AdapterAgent::set_description(const NodeDescription &description)
{
    if (__builtin_memcmp(&description, &description_, sizeof(description)) == 0)
        return false;
    description_ = description;
    port_.report_local_change(true);
    return true;
}

bool AdapterAgent::change_capabilities(u32 set, u32 clear)
{
    const u32 now = ((port_.capabilities | set) & ~clear) | kOwnCapabilities;
    if (kxx::exchange(port_.capabilities, now) == now)
        return false;
    port_.report_local_change(false);
    return true;
}

rxe_port_status AdapterAgent::status(const rxe_counts &counts) const
{
    const EndPort::Settings &settings = port_.settings();
    rxe_port_status status{
        .prefix = settings.prefix,
        .capabilities = port_.capabilities,
        .lid = settings.lids.base.value(),
        .sm_lid = settings.sm_lid.value(),
        .pkey_violations = violations(counts.of[RXE_DROP_BAD_PKEY], pkey_drops_),
        .qkey_violations = violations(counts.of[RXE_DROP_BAD_QKEY], qkey_drops_),
        .state = u8(link_.state()),
        .physical_state = u8(link_.physical_state()),
        .mtu = link_.mtu_code(),
        .lmc = settings.lids.lmc,
        .sm_sl = settings.sm_level,
        .subnet_timeout = settings.subnet_timeout,
    };
    for (u32 index = 0; index < RXE_MAX_GUIDS; index++)
        status.guids[index] = fabric_.guids[index].load();
    return status;
}

// PORT_ACTIVE is told last, so it must still be true.
u32 AdapterAgent::take_events()
{
    const u32 stale = link_.state() == PortState::Active ? 0 : 1U << RXE_PORT_ACTIVE;
    return kxx::exchange(events_, 0U) & ~stale;
}

} // namespace rxe::sma
