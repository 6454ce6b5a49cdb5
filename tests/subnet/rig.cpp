// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rig.hpp"

#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace rig {
namespace {

constexpr size_t kMadAt = 8 + 12 + 8, kMadBytes = 256, kDataAt = 64;
constexpr u32 kSlot = 40 + kMadBytes, kSlots = 8;

u16 destination_udp(const Frame &frame)
{
    return field(frame.envelope, 42, 2);
}

} // namespace

u64 field(View bytes, size_t at, size_t size)
{
    u64 value = 0;
    for (const u8 byte : bytes.subspan(at, size))
        value = value << 8 | byte;
    return value;
}

void set_field(Data &bytes, size_t at, size_t size, u64 value)
{
    for (; size-- > 0; value >>= 8)
        bytes.at(at + size) = u8(value);
}

Data with_lrh(u16 from, u16 to, bool management, Data packet)
{
    packet.insert(packet.begin(), {u8(management ? 0xf1 : 0x01), 2, 0, 0, 0, 0, 0, 0});
    set_field(packet, 2, 2, to);
    set_field(packet, 4, 2, packet.size() / 4);
    set_field(packet, 6, 2, from);
    Data covered(packet.begin(), packet.end() - 4);
    covered[8 + 4] = 0xff;
    set_field(packet, covered.size(), 4,
              __builtin_bswap32(crc32(0, covered.data(), covered.size())));
    return packet;
}

Data hello(u64 guid, u64 session, u8 type)
{
    Data message(64);
    message[0] = 1;
    message[2] = type;
    set_field(message, 8, 8, guid);
    set_field(message, 16, 8, session);
    set_field(message, 24, 2, 1500);
    return message;
}

Port::Port(Subnet &subnet, Node &owner, u64 its_guid)
    : world(subnet.world), node(owner), guid(its_guid), facts{.link = Node::kLink,
                                                              .address = {0xfe, 0x80},
                                                              .mtu = 1500,
                                                              .is_enabled = true,
                                                              .has_carrier = true}
{
    facts.address[15] = node.number;
    check(rxe_core_port_create(node.core, guid, &core));
    node.takes_batches = [this](const rxe_batch &batch) {
        if (rxe_core_port_receive(core, &batch, batch.bytes))
            kick();
    };
}

void Port::open_qp0()
{
    mads_ = &node.mr(kSlots * kSlot);
    qp0_ = &node.qp({.type = RXE_QPT_SMI, .user = false});
    qp0_->bring_up();
    for (u32 slot = 0; slot < kSlots; slot++)
        qp0_->post_receive({mads_->sge(slot * kSlot, kSlot)}, slot);
    qp0_->cq.on_notify = [this] { world.after(kMicrosecond, [this] { serve_qp0(); }); };
    rxe_core_cq_arm(qp0_->cq.core, false);
}

void Port::serve_qp0()
{
    rxe_core_cq_arm(qp0_->cq.core, false);
    while (const std::optional<Completion> done = qp0_->cq.poll()) {
        if (done->opcode != RXE_WC_RECV || done->status != RXE_WC_SUCCESS)
            continue;
        Data request = mads_->read(done->wr_id * kSlot + 40, kMadBytes);
        Data response(kMadBytes);
        qp0_->post_receive({mads_->sge(done->wr_id * kSlot, kSlot)}, done->wr_id);
        if (request[1] == 0x81)
            request[192 + request[6] % 64] = 1;

        const rxe_counts now = counts();
        if (!rxe_core_is_for_agent(core, request.data()))
            continue;
        if (rxe_core_answer_mad(core, request.data(), &now, response.data()) &&
            (done->slid < 0xc000 || done->slid == kPermissive)) {
            const Ah ah(*node.pd, {.dlid = done->slid});
            mads_->write(done->wr_id * kSlot + 40, response);
            qp0_->post(
                {.sges = {mads_->sge(done->wr_id * kSlot + 40, kMadBytes)}, .ah = ah.number});
        }
        kick();
    }
}

void Port::kick(u64 after)
{
    if (world.now + after >= tick_at_)
        return;
    world.after(after, [this, at = tick_at_ = world.now + after] {
        if (at != tick_at_)
            return;
        tick_at_ = ~0ULL;
        const rxe_counts now = counts();
        rxe_port_news news;
        rxe_core_port_tick(core, &facts, &now, &news);
        for (u32 event = 0; event < RXE_PORT_EVENTS; event++)
            if (news.events >> event & 1)
                events.push_back(rxe_port_event(event));
        if (news.trouble)
            troubles.push_back(news.trouble);
        kick(std::max(news.again_ms, 1U) * kMillisecond);
    });
}

rxe_counts Port::counts() const
{
    rxe_counts counts;
    std::ranges::copy(node.counters, counts.of);
    return counts;
}

rxe_port_status Port::status() const
{
    const rxe_counts now = counts();
    rxe_port_status status;
    rxe_core_port_query(core, &now, &status);
    return status;
}

rxe_address Port::address_of(const Port &other) const
{
    rxe_address address{
        .source = {0xfe, 0x80}, .destination = {0xfe, 0x80}, .dlid = other.status().lid};
    kxx::store(&address.source[8], kxx::Be64(guid));
    kxx::store(&address.destination[8], kxx::Be64(other.guid));
    return address;
}

Subnet::Subnet(u32 ports_of_switch) : switch_ports_(ports_of_switch)
{
    world.wire = [this](Frame frame) {
        require(frame.has_checksum() && (frame.packets() == 1 || 48 + frame.stride <= 1500),
                "a batch is unfit for its link");
        if (!loses(frame))
            world.after(world.latency, [this, frame = std::move(frame)] { carry(frame); });
    };
    restart_switch();
    say_hello();
    world.run(kMillisecond);
}

void Subnet::carry(Frame frame)
{
    const auto is_port = [&frame](const Port *port) { return port->node.number == frame.to(); };
    if (destination_udp(frame) == kSwitchUdp) {
        for (u32 index = 0; switch_ && index < frame.packets(); index++) {
            const View bytes = frame.packet(index);
            relayed += bytes.size() > 1 && bytes[0] == 1 && bytes[1] != 0;
            switch_->receive({rxe::HostId(frame.from()), frame.source_port()},
                             {bytes.data(), bytes.size()}, world.now);
        }
        tick_switch();
    } else if (std::ranges::any_of(ports, is_port)) {
        world.deliver(frame);
    } else if (frame.to() != kSmHost) {
        to_strangers.push_back(frame.bytes);
    } else if (frame.bytes.size() == kMadAt + kMadBytes + 4) {
        const Data mad(frame.bytes.begin() + kMadAt, frame.bytes.end() - 4);
        require(with_lrh(field(frame.bytes, 6, 2), field(frame.bytes, 2, 2), frame.bytes[0] >> 4,
                         {frame.bytes.begin() + 8, frame.bytes.end()}) == frame.bytes ||
                    frame.bytes[1] != 2,
                "a MAD has a wrong header or ICRC");
        if (mad[3] == 5 || mad[3] == 0x81)
            (mad[3] == 5 ? traps : responses_).push_back(mad);
    }
}

void Subnet::tick_switch()
{
    if (!switch_)
        return;
    const u64 due = switch_->tick(world.now);
    if (std::exchange(switch_due_, due) != due)
        world.after(due - world.now, [this] { tick_switch(); });
}

void Subnet::say_hello()
{
    send(kSmHost, kPortUdp, kSwitchHost, kSwitchUdp, hello(kSmHost, kSmSession));
    world.after(kSecond / 2, [this] { say_hello(); });
}

void Subnet::restart_switch()
{
    switch_ = std::make_unique<rxe::sw::Switch>(
        rxe::sw::Config{kSwitchHost, switch_ports_, 1500, u32(world.random.next()), "switch"},
        rxe::sw::Output{[this](rxe::sw::Sender to, rxe::ConstBytes bytes) {
                            send(kSwitchHost, kSwitchUdp, u8(to.host), to.udp_port,
                                 {bytes.begin(), bytes.end()});
                        },
                        [this](const std::string &line) { log.push_back(line); }});
    tick_switch();
}

void Subnet::stop_switch()
{
    switch_.reset();
}

Port &Subnet::add_port(u64 guid)
{
    Node &node = world.add_node();
    Port &port = node.make<Port>(*this, node, guid ? guid : 0x1000 + node.number);
    ports.push_back(&port);
    port.open_qp0();
    port.kick();
    world.run(kMillisecond);
    return port;
}

void Subnet::send(u8 from, u16 from_udp, u8 to, u16 to_udp, Data datagram)
{
    Frame frame{Data(48), std::move(datagram)};
    frame.stride = frame.bytes.size();
    frame.envelope[0] = 0x60;
    frame.envelope[8] = frame.envelope[24] = 0xfe;
    frame.envelope[9] = frame.envelope[25] = 0x80;
    frame.envelope[23] = from;
    frame.envelope[39] = to;
    set_field(frame.envelope, 40, 2, from_udp);
    set_field(frame.envelope, 42, 2, to_udp);
    frame.envelope.back() = 1;
    world.wire(std::move(frame));
}

Data Subnet::smp(u8 method, u16 attribute, u32 modifier, const Data &data) const
{
    Data mad(kMadBytes);
    mad[0] = mad[1] = mad[2] = 1;
    mad[3] = method;
    set_field(mad, 16, 2, attribute);
    set_field(mad, 20, 4, modifier);
    set_field(mad, 24, 8, key);
    std::ranges::copy(data, &mad[kDataAt]);
    return mad;
}

std::optional<Data> Subnet::exchange(u16 lid, const Data &mad)
{
    const bool is_smp = (mad[1] & 0x7f) == 1;
    const Packet packet{.opcode = kUd + kSendOnly,
                        .qkey = is_smp ? kSmSession : 0x80010000,
                        .source = !is_smp,
                        .qpn = !is_smp,
                        .payload = mad};
    responses_.clear();
    send(kSmHost, kPortUdp, kSwitchHost, kSwitchUdp,
         with_lrh(lid == kPermissive ? lid : kSmLid, lid, is_smp, encode(packet)));
    world.run(kMillisecond);
    return responses_.empty() ? std::nullopt : std::optional(responses_[0]);
}

std::optional<Response> Subnet::direct(const Route &route, u8 method, u16 attribute, u32 modifier,
                                       const Data &data)
{
    Data mad = smp(method, attribute, modifier, data);
    mad[1] = 0x81;
    mad[6] = 1;
    mad[7] = 1 + route.size();
    set_field(mad, 32, 4, 0xffffffff);
    mad[128 + 1] = 1;
    std::ranges::copy(route, &mad[128 + 2]);

    const std::optional<Data> response = exchange(kPermissive, mad);
    if (!response)
        return {};
    require((*response)[3] == 0x81 && (*response)[4] & 0x80 && (*response)[6] == 1,
            "a directed response is not on its last hop home");
    return Response{u16(field(*response, 4, 2) & 0x7fff),
                    Data(&(*response)[kDataAt], &(*response)[2 * kDataAt])};
}

u16 Subnet::change_port(const Route &route, u8 port, const std::function<void(Data &)> &change)
{
    Data info = direct(route, kGet, kPortInfo, port).value().data;
    info[32] &= 0xf0;
    info[33] &= 0x0f;
    change(info);
    const std::optional<Response> response = direct(route, kSet, kPortInfo, port, info);
    return response ? response->status : 0xffff;
}

u8 Subnet::cable_of(const Port &port)
{
    for (u8 cable = 1; cable <= switch_ports_; cable++)
        if (const auto info = direct({cable}, kGet, kNodeInfo);
            info && field(info->data, 12, 8) == port.guid)
            return cable;
    return 0;
}

void Subnet::sweep()
{
    auto address = [](u16 lid, u8 mask_bits) {
        return [=](Data &info) {
            set_field(info, 16, 2, lid);
            set_field(info, 18, 2, kSmLid);
            info[34] = (info[34] & 0xc0) | mask_bits;
        };
    };
    auto activate = [this](const Route &route, u8 port) {
        for (const u8 state : {kArmed, kActive})
            change_port(route, port, [state](Data &info) { info[32] |= state; });
    };

    direct({}, kSet, kSwitchInfo, 0, {0, 0, 0, 0, 0, 0, 0, 255, 0, 0, 0, 4});
    Data table(256, 0xff);
    table[kSwitchLid] = 0;
    table[kSmLid] = direct({}, kGet, kNodeInfo).value().data[36];
    change_port({}, 0, address(kSwitchLid, 0));
    activate({}, table[kSmLid]);
    for (const Port *port : ports) {
        if (const u8 cable = cable_of(*port)) {
            const u16 lid = lids.try_emplace(port, port->node.number << lmc).first->second;
            std::fill_n(&table[lid], 1 << lmc, cable);
            change_port({cable}, 1, address(lid, lmc));
            activate({}, cable);
            activate({cable}, 1);
        }
    }
    for (u32 block = 0; block < 4; block++)
        direct({}, kSet, kLinear, block, Data(&table[64 * block], &table[64 * block] + 64));
    world.run(50 * kMillisecond);
}

void connect(Qp &one, const Port &its_port, Qp &other, const Port &other_port)
{
    for (Qp *qp : {&one, &other}) {
        const bool is_global = qp->attr.address.global;
        qp->attr.address =
            qp == &one ? its_port.address_of(other_port) : other_port.address_of(its_port);
        qp->attr.address.global = is_global;
        qp->attr.dest_qpn = qp == &one ? other.qpn : one.qpn;
        qp->bring_up();
    }
}

} // namespace rig
