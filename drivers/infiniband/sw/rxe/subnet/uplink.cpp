// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <subnet/uplink.hpp>
#include <wire/header.hpp>

namespace rxe {
namespace {

// The greatest InfiniBand MTU whose packets fit, with the longest headers that go with a payload.
u32 packet_limit_within(u32 mtu)
{
    constexpr u32 kOverhead = kTunnelBytes + Envelope::kMostBytes + kMaxHeaderBytes + kIcrcBytes;
    u32 limit = RXE_MAX_MTU;
    while (kOverhead + limit > mtu)
        limit /= 2;
    return limit;
}

rxe_port_trouble trouble_of(hello::Reason reason)
{
    switch (reason) {
    case hello::Reason::Disabled:
        return RXE_TROUBLE_DISABLED;
    case hello::Reason::Full:
        return RXE_TROUBLE_FULL;
    case hello::Reason::DuplicateGuid:
        return RXE_TROUBLE_DUPLICATE_GUID;
    case hello::Reason::SmallMtu:
        return RXE_TROUBLE_SMALL_MTU;
    default:
        return RXE_NO_TROUBLE;
    }
}

} // namespace

bool Uplink::hear(const Envelope &outer, BufferCursor message, u32 bytes)
{
    auto drop = [this](rxe_counter reason) {
        adapter_.count(reason);
        return false;
    };

    u8 raw[sizeof(hello::Answer)] = {};
    const HostId from = host_at(outer.source());
    const bool is_searching = chosen_ == HostId::None;
    if (outer.source_port() != kSwitchUdpPort || (!is_searching && from != chosen_))
        return drop(RXE_DROP_BAD_ADDRESS);
    if (!message.read(raw, kxx::min<u32>(bytes, sizeof(raw))))
        return drop(RXE_DROP_BAD_LENGTH);

    const auto answer = kxx::load<hello::Answer>(raw);
    if (answer.preamble.version != kSubnetVersion) {
        trouble_ = RXE_TROUBLE_VERSION;
        return drop(RXE_DROP_BAD_HEADER);
    }
    if (bytes < sizeof(answer))
        return drop(RXE_DROP_BAD_LENGTH);
    if (answer.session.get() != session_ || !is_willing_ || agent_.link().is_disabled())
        return drop(RXE_DROP_BAD_STATE);

    const hello::Type type = answer.preamble.type;
    if (is_searching != (type == hello::Type::Offer))
        return drop(RXE_DROP_BAD_STATE);
    if (is_searching) {
        // The whole segment has seen the session of the search.
        chosen_ = from;
        begin_session();
        hello_due_ = 0;
        return true;
    }
    if (type == hello::Type::Welcome || type == hello::Type::Directory)
        return on_welcome(answer, message, bytes - sizeof(answer));
    if (type != hello::Type::Refusal)
        return drop(RXE_DROP_BAD_HEADER);

    const bool was_attached = is_attached();
    if (was_attached)
        detach();
    trouble_ = trouble_of(answer.preamble.reason);
    missed_ = 0;
    return was_attached;
}

bool Uplink::on_welcome(const hello::Answer &answer, BufferCursor entries, u32 bytes)
{
    const u32 mtu = answer.mtu.get();
    const bool has_directory = answer.preamble.type == hello::Type::Directory;
    if (mtu < hello::kLeastMtu || mtu > own_mtu_ ||
        bytes != answer.entries * sizeof(hello::Entry) ||
        (has_directory && !read_directory(entries, answer.entries))) {
        adapter_.count(RXE_DROP_BAD_HEADER);
        return false;
    }

    // A switch that has restarted, or has given the port up, begins another attachment.
    const bool is_new = !is_attached() || answer.attachment.get() != attachment_;
    if (is_new) {
        agent_.on_link_down();
        fabric_.learn({});
        directory_ = 0;
        attachment_ = answer.attachment.get();
        switch_port_ = answer.port;
        hang_up_at_ = 0;
        troubles_told_ = 0;
        fabric_.mtu.store(mtu);
        adapter_.packet_limit.store(packet_limit_within(mtu));
        fabric_.switch_host.store(chosen_);
        agent_.on_link_up();
    }
    if (has_directory) {
        fabric_.learn(places_);
        directory_ = answer.directory.get();
    }
    trouble_ = RXE_NO_TROUBLE;
    missed_ = 0;
    return is_new;
}

bool Uplink::read_directory(BufferCursor entries, u32 count)
{
    for (Fabric::Place &place : places_)
        place = {};
    while (count-- > 0) {
        u8 raw[sizeof(hello::Entry)];
        if (!entries.read(raw))
            return false;
        const auto entry = kxx::load<hello::Entry>(raw);
        const LidRange lids{Lid(entry.lid.get()), entry.lmc};
        if (entry.port == 0 || entry.port > kMostSwitchPorts || !lids.is_valid())
            return false;
        places_[entry.port] = {lids, HostId(entry.host.get())};
    }
    return true;
}

bool Uplink::must_hang_up(const rxe_port_facts &facts, u64 now)
{
    if (!agent_.link().is_up() && !hang_up_at_)
        hang_up_at_ = now + kLastWords;
    return (hang_up_at_ && now >= hang_up_at_) || !facts.is_enabled || !facts.has_carrier ||
           host_at(Gid::from_bytes(facts.address)) != fabric_.own_host.load() ||
           facts.mtu < fabric_.mtu.load() || (missed_ >= hello::kMostMissed && now >= hello_due_);
}

Uplink::Message Uplink::tick(const rxe_port_facts &facts, const rxe_counts &counts, u64 now)
{
    const HostId own = host_at(Gid::from_bytes(facts.address));
    const bool hangs_up = is_attached() && must_hang_up(facts, now);
    is_enabled_ = facts.is_enabled;
    own_mtu_ = kxx::min(facts.mtu, 0xffffU);
    fabric_.link.store(facts.link);
    fabric_.own_host.store(own);

    if (hangs_up) {
        Message goodbye = say(hello::Type::Goodbye, counts);
        goodbye.is_due = own != HostId::None;
        if (missed_ >= hello::kMostMissed)
            chosen_ = HostId::None;
        detach();
        hello_due_ = now + hello::kInterval;
        return goodbye;
    }
    if (hang_up_at_)
        return {};

    const bool could_link = facts.is_enabled && facts.has_carrier && !agent_.link().is_disabled();
    const bool was_willing = kxx::exchange(is_willing_, could_link && own != HostId::None);
    // The switch lists the port in its directory once it knows the LIDs.
    const bool has_news =
        is_willing_ != was_willing || kxx::exchange(lids_told_, fabric_.lids()) != fabric_.lids();
    if (now < hello_due_ && !has_news)
        return {};

    if (!could_link || is_willing_ != was_willing)
        missed_ = 0;
    else if (now >= hello_due_)
        missed_ = kxx::min(missed_ + 1, hello::kMostMissed);
    if (missed_ == hello::kMostMissed && !is_attached()) {
        if (is_willing_ && kxx::exchange(chosen_, HostId::None) != HostId::None)
            begin_session();
        else if (!trouble_)
            trouble_ = is_willing_ ? RXE_TROUBLE_NO_SWITCH : RXE_TROUBLE_NO_ADDRESS;
    }
    hello_due_ = now + hello::kInterval;
    if (!is_willing_)
        return {};
    return say(chosen_ == HostId::None ? hello::Type::Search : hello::Type::Hello, counts);
}

Uplink::Message Uplink::say(hello::Type type, const rxe_counts &counts) const
{
    auto bytes = [&counts](rxe_counter with_tunnel, rxe_counter packets) {
        return counts.of[with_tunnel] -
               kxx::min(counts.of[with_tunnel], counts.of[packets] * kTunnelBytes);
    };

    const LidRange lids = fabric_.lids();
    return {
        true,
        fabric_.management_tunnel(type == hello::Type::Search ? kAllNodes : address_of(chosen_)),
        {
            .preamble = {.type = type},
            .directory = directory_,
            .guid = agent_.guid(),
            .session = session_,
            .mtu = u16(own_mtu_),
            .lid = lids.base.value(),
            .lmc = lids.lmc,
            .port = switch_port_,
            .reserved = 0,
            .traffic = {bytes(RXE_SENT_BYTES, RXE_SENT_PKTS), counts.of[RXE_SENT_PKTS],
                        bytes(RXE_RCVD_BYTES, RXE_RCVD_PKTS), counts.of[RXE_RCVD_PKTS]},
        },
    };
}

void Uplink::detach()
{
    agent_.on_link_down();
    fabric_.switch_host.store(HostId::None);
    fabric_.learn({});
    begin_session();
    directory_ = 0;
    hang_up_at_ = 0;
    is_willing_ = false;
}

void Uplink::begin_session()
{
    session_ = u64{rxe_host_random()} << 32 | rxe_host_random();
    adapter_.smp_qkey.store(hello::password_of(session_));
    missed_ = 0;
}

rxe_port_trouble Uplink::take_trouble()
{
    const rxe_port_trouble trouble = kxx::exchange(trouble_, RXE_NO_TROUBLE);
    const u32 told = kxx::exchange(troubles_told_, troubles_told_ | 1U << trouble);
    return told & 1U << trouble ? RXE_NO_TROUBLE : trouble;
}

} // namespace rxe
