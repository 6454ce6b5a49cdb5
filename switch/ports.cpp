// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "ports.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>

namespace rxe::sw {
namespace {

using hello::Reason;
using hello::Type;

template <typename T>
ConstBytes bytes_of(const T &value)
{
    return {reinterpret_cast<const u8 *>(&value), sizeof(value)};
}

std::string name_of(u64 guid)
{
    std::array<char, sizeof("0x0123456789abcdef")> text{};
    static_cast<void>(std::snprintf(text.data(), text.size(), "0x%016llx", guid));
    return text.data();
}

// A host may report anything, but no counter runs backward.
u64 growth(kxx::Be64 now, kxx::Be64 before, u64 unit = 1)
{
    return now.get() > before.get() ? now.get() / unit - before.get() / unit : 0;
}

} // namespace

Ports::Ports(const Config &config, const Output &output)
    : config_(config), output_(output), ports_(config.ports), attachments_(config.seed)
{
}

u8 Ports::number_of(HostId host) const
{
    const auto found = by_host_.find(host);
    return found != by_host_.end() ? found->second : 0;
}

bool Ports::has_host(u8 number) const
{
    const auto found = by_host_.find(ports_[number - 1].host);
    return found != by_host_.end() && found->second == number;
}

u8 Ports::number_with(u64 guid) const
{
    for (size_t index = 0; index < ports_.size(); index++)
        if (ports_[index].guid == guid)
            return u8(index + 1);
    return 0;
}

void Ports::hear(Sender from, ConstBytes message)
{
    hello::Hello hello{};
    std::memcpy(static_cast<void *>(&hello), message.data(),
                std::min(message.size(), sizeof(hello)));
    const bool is_from_driver = from.udp_port == kAdapterUdpPort;

    // Only to what is no shorter than the answer, and could not be another switch's answer.
    if (hello.preamble.version != kSubnetVersion) {
        hello.guid = u64(from.host);
        if (is_from_driver && message.size() >= sizeof(hello::Answer))
            refuse(from.host, hello, Reason::Version, "it speaks another version of the protocol");
        return;
    }
    if (message.size() != sizeof(hello))
        return;
    if (hello.preamble.type == Type::Probe)
        return refuse(from, hello.session.get(), Reason::Taken);
    if (!is_from_driver || hello.guid.get() == 0)
        return;

    if (hello.preamble.type == Type::Search) {
        const hello::Answer offer{.preamble = {.type = Type::Offer}, .session = hello.session};
        return output_.send(from, bytes_of(offer));
    }

    // A goodbye may come from the host's next address.
    const u8 number = number_with(hello.guid.get());
    if (hello.preamble.type == Type::Hello)
        on_hello(from.host, hello);
    else if (hello.preamble.type == Type::Goodbye && number &&
             find(number)->session == hello.session.get())
        detach(number, "the host has left");
}

void Ports::on_hello(HostId from, const hello::Hello &hello)
{
    const u64 guid = hello.guid.get();
    if (const u8 number = number_of(from)) {
        Port &port = *find(number);
        if (port.guid == guid && port.session == hello.session.get()) {
            follow(port, hello);
            return welcome(number, hello.directory.get() != edition_);
        }
        detach(number, "the host has begun afresh");
    }

    const u8 number = choose(hello);
    if (guid == config_.guid || (number && find(number)->link.is_up()))
        return refuse(from, hello, Reason::DuplicateGuid, "another host has that GUID");
    if (hello.mtu.get() < config_.mtu)
        return refuse(from, hello, Reason::SmallMtu, "its MTU is less than the switch's");
    if (!number)
        return refuse(from, hello, Reason::Full, "no port is free; --ports gives more");
    if (find(number)->link.is_disabled())
        return refuse(from, hello, Reason::Disabled, "its port is disabled");
    attach(number, from, hello);
}

u8 Ports::choose(const hello::Hello &hello)
{
    if (const u8 own = number_with(hello.guid.get()))
        return own;
    auto is_free = [](const Port *port) {
        return port && !port->link.is_up() && !port->link.is_disabled();
    };
    if (is_free(find(hello.port)) && find(hello.port)->guid == 0)
        return hello.port;

    auto idleness = [this](const Port &port) {
        return port.guid ? attachments_ - port.attachment : ~0U;
    };
    u8 best = 0;
    for (u8 number = 1; find(number); number++)
        if (is_free(find(number)) && (!best || idleness(*find(number)) > idleness(*find(best))))
            best = number;
    return best;
}

void Ports::attach(u8 number, HostId host, const hello::Hello &hello)
{
    Port &port = *find(number);
    port.guid = hello.guid.get();
    port.host = host;
    port.session = hello.session.get();
    port.attachment = ++attachments_;
    port.traffic = hello.traffic;
    port.link.come_up();
    by_host_[host] = number;
    refused_.erase(port.guid);
    has_link_changed_ = true;
    follow(port, hello);
    output_.log("port " + std::to_string(number) + " is up: " + name_of(port.guid));
    welcome(number, true);
}

void Ports::detach(u8 number, const char *why)
{
    Port &port = *find(number);
    if (!has_host(number))
        return;
    by_host_.erase(port.host);
    has_link_changed_ = true;
    port.link.go_down();
    port.tally.of[pma::Tally::kLinkDowned]++;
    doubt_directory();
    output_.log("port " + std::to_string(number) + " is down: " + why);
}

// Most traffic passes the switch by, so a port counts what its host says, from the other side.
void Ports::follow(Port &port, const hello::Hello &hello)
{
    using enum pma::Tally::Item;
    const hello::Traffic was = kxx::exchange(port.traffic, hello.traffic);
    const hello::Traffic &now = hello.traffic;
    port.tally.of[kReceiveWords] += growth(now.sent_bytes, was.sent_bytes, sizeof(u32));
    port.tally.of[kReceivePackets] += growth(now.sent_packets, was.sent_packets);
    port.tally.of[kTransmitWords] += growth(now.received_bytes, was.received_bytes, sizeof(u32));
    port.tally.of[kTransmitPackets] += growth(now.received_packets, was.received_packets);

    const LidRange lids{Lid(hello.lid.get()), hello.lmc};
    if (kxx::exchange(port.lids, lids) != lids)
        doubt_directory();
    port.missed = 0;
}

void Ports::welcome(u8 number, bool with_directory)
{
    const Port &port = *find(number);
    const size_t entries = with_directory ? directory_.size() : 0;
    const hello::Answer answer{
        .preamble = {.type = with_directory ? Type::Directory : Type::Welcome},
        .directory = edition_,
        .session = port.session,
        .attachment = port.attachment,
        .mtu = u16(config_.mtu),
        .port = number,
        .entries = u8(entries),
    };
    std::vector<u8> message(sizeof(answer) + entries * sizeof(hello::Entry));
    kxx::store(message.data(), answer);
    for (size_t index = 0; index < entries; index++)
        kxx::store(&message[sizeof(answer) + index * sizeof(hello::Entry)], directory_[index]);
    output_.send({port.host, kAdapterUdpPort}, {message.data(), message.size()});
}

void Ports::refuse(Sender to, u64 session, Reason reason)
{
    const hello::Answer answer{.preamble = {.type = Type::Refusal, .reason = reason},
                               .session = session};
    output_.send(to, bytes_of(answer));
}

void Ports::refuse(HostId to, const hello::Hello &hello, Reason reason, const char *why)
{
    constexpr size_t kMostRemembered = 4096;
    if (refused_.size() == kMostRemembered)
        refused_.clear();
    if (kxx::exchange(refused_[hello.guid.get()], reason) != reason)
        output_.log("no port for " + name_of(hello.guid.get()) + ": " + why);
    refuse({to, kAdapterUdpPort}, hello.session.get(), reason);
}

void Ports::mind_silence()
{
    for (u8 number = 1; Port *port = find(number); number++)
        if (port->link.is_up() && ++port->missed > hello::kMostMissed)
            detach(number, "the host is silent");
}

void Ports::hang_up_if_down()
{
    for (auto next = by_host_.begin(); next != by_host_.end();) {
        const auto [host, number] = *next++;
        if (const Port &port = *find(number); !port.link.is_up()) {
            refuse({host, kAdapterUdpPort}, port.session, Reason::LinkDown);
            detach(number, "it was taken down");
        }
    }
}

void Ports::hang_up_all()
{
    for (Port &port : ports_)
        port.link.go_down();
    hang_up_if_down();
}

void Ports::publish_directory(const Forwards &port_for)
{
    is_directory_doubtful_ = false;
    std::vector<hello::Entry> entries;
    for (u8 number = 1; const Port *port = find(number); number++) {
        bool is_listed = port->link.state() >= PortState::Armed && port->lids.is_valid();
        for (u16 bits = 0; is_listed && bits < port->lids.count(); bits++)
            is_listed = port_for(port->lids.with(bits)) == number;
        if (is_listed)
            entries.push_back({u64(port->host), port->lids.base.value(), port->lids.lmc, number});
    }
    auto are_alike = [](const hello::Entry &one, const hello::Entry &other) {
        return std::memcmp(&one, &other, sizeof(one)) == 0;
    };
    if (std::equal(entries.begin(), entries.end(), directory_.begin(), directory_.end(), are_alike))
        return;

    directory_ = std::move(entries);
    edition_ = std::max(edition_ + 1, 1U);
    for (const auto &[host, number] : by_host_)
        welcome(number, true);
}

} // namespace rxe::sw
