// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <subnet/end_port.hpp>

namespace rxe::sma {
namespace {

constexpr u16 kLinkChangeTrap = 128;
constexpr u16 kLocalChangeTrap = 144;

LidRange lids_in(const PortInfo &info)
{
    return {Lid(info.lid.get()), PortInfo::Lmc::get(info.protection_and_lmc)};
}

} // namespace

bool EndPort::admits(const Smp &request, u64 now)
{
    if (lease_ends_ && now >= lease_ends_) {
        lease_ends_ = 0;
        protection_ = 0;
    }
    if (key_ == 0 || request.key.get() == key_) {
        lease_ends_ = 0;
        return true;
    }
    if (request.header.method == mad::kGet && protection_ < 2)
        return true;

    violations_ += violations_ < 0xffff;
    if (!lease_ends_ && lease_seconds_)
        lease_ends_ = now + lease_seconds_ * kSecond;
    return false;
}

void EndPort::describe(const Smp &request, PortInfo &info) const
{
    info.key = protection_ == 0 || request.is_set() || request.key.get() == key_ ? key_ : 0;
    info.prefix = settings_.prefix;
    info.lid = settings_.lids.base.value();
    info.sm_lid = settings_.sm_lid.value();
    info.capabilities = capabilities;
    info.lease_seconds = lease_seconds_;
    info.protection_and_lmc =
        PortInfo::KeyProtection::put(protection_) | PortInfo::Lmc::put(settings_.lids.lmc);
    info.neighbour_mtu_and_sm_level |= Low::put(settings_.sm_level);
    info.key_violations = violations_;
    info.reregister_and_timeout |= PortInfo::Timeout::put(settings_.subnet_timeout);
}

// A tool that changes one field writes the others back as it read them, LIDs of zero included.
bool EndPort::allows(const PortInfo &wanted)
{
    return (wanted.lid.get() == 0 || lids_in(wanted).is_valid()) &&
           wanted.sm_lid.get() < Lid::kFirstMulticast;
}

void EndPort::apply(const PortInfo &wanted)
{
    settings_ = {
        .prefix = wanted.prefix.get(),
        .lids = lids_in(wanted),
        .sm_lid = Lid(wanted.sm_lid.get()),
        .sm_level = Low::get(wanted.neighbour_mtu_and_sm_level),
        .subnet_timeout = PortInfo::Timeout::get(wanted.reregister_and_timeout),
    };
    key_ = wanted.key.get();
    lease_seconds_ = wanted.lease_seconds.get();
    protection_ = PortInfo::KeyProtection::get(wanted.protection_and_lmc);
    if (wanted.key_violations.get() == 0)
        violations_ = 0;
}

void EndPort::report_link_change()
{
    raise(kLinkChangeTrap);
}

void EndPort::report_local_change(bool of_description)
{
    description_changed_ = of_description || (trap_ && description_changed_);
    raise(kLocalChangeTrap);
}

void EndPort::raise(u16 number)
{
    if (!settings_.sm_lid.is_unicast() || !settings_.lids.is_valid())
        return;
    trap_ = number;
    trap_due_ = 0;
    transaction_++;
}

void EndPort::on_repress(const Smp &smp)
{
    if (smp.header.transaction.get() == transaction_)
        trap_ = 0;
}

Notice EndPort::notice() const
{
    const u16 lid = settings_.lids.base.value();
    Notice notice{.producer = u32(type_), .number = trap_, .issuer = lid};
    if (trap_ == kLinkChangeTrap) {
        notice.type = Notice::kUrgent;
        kxx::store(notice.details, Notice::LinkChange{lid});
    } else {
        const u16 other = description_changed_;
        notice.type = Notice::kInformational;
        kxx::store(notice.details, Notice::LocalChange{0, lid, other, capabilities, other});
    }
    return notice;
}

bool EndPort::take_trap(u64 now, Smp &smp)
{
    if (!trap_ || now < trap_due_)
        return false;
    trap_due_ = now + kTrapInterval;
    smp = {.header = {.base_version = mad::kVersion,
                      .management_class = mad::kLidRouted,
                      .class_version = mad::kVersion,
                      .method = mad::kTrap,
                      .transaction = transaction_,
                      .attribute = kNotice},
           .key = key_};
    smp.write(notice());
    return true;
}

} // namespace rxe::sma
