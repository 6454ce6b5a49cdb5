// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// subnet/core.h: an InfiniBand port, which is its Fabric, and under one lock its agents and Uplink.
#include <runner/device.hpp>
#include <subnet/mad_packet.hpp>
#include <subnet/performance.hpp>
#include <subnet/uplink.hpp>

static_assert(RXE_MAD_BYTES == rxe::mad::kBytes && RXE_SUBNET_UDP_PORT == rxe::kAdapterUdpPort);

namespace rxe {

class SubnetPort : kxx::Pinned {
public:
    struct Management {
        Management(Adapter &adapter, Fabric &fabric, u64 guid)
            : agent(adapter, fabric, guid), uplink(adapter, fabric, agent)
        {
        }

        sma::AdapterAgent agent;
        Uplink uplink;
        pma::Baselines baselines;
    };

    SubnetPort(Device &device, u64 guid)
        : device_(device), management_("rxe subnet port", device, fabric_, guid)
    {
        fabric_.mtu.store(hello::kLeastMtu);
        device.fabric = &fabric_;
    }

    auto lock() { return management_.lock(); }

    bool receive(const rxe_batch &whole, u32 footprint)
    {
        Listener listener{{hear}, *this};
        TunnelBatch batch(device_, whole, footprint, listener);
        device_.receive(batch);
        return listener.wants_tick;
    }

    rxe_port_news tick(const rxe_port_facts &facts, const rxe_counts &counts)
    {
        const u64 now = rxe_host_now();
        rxe_port_news news{};
        Uplink::Message message;
        sma::Smp trap;
        bool has_trap = false;
        Lrh to_sm{};
        {
            auto management = lock();
            message = management->uplink.tick(facts, counts, now);
            news.events = management->agent.take_events();
            news.trouble = management->uplink.take_trouble();
            const u64 wait = kxx::max(management->uplink.next_tick(), now) - now;
            news.again_ms = u32(kxx::div_round_up(wait, kMillisecond));

            sma::EndPort &port = management->agent.port();
            const sma::EndPort::Settings &settings = port.settings();
            has_trap = management->agent.link().is_up() && port.take_trap(now, trap);
            to_sm = Lrh::make(settings.lids.base, settings.sm_lid, 0, NextHeader::Transport);
        }

        const RunSection section;
        if (section && message.is_due)
            send(message.tunnel, {reinterpret_cast<u8 *>(&message.hello), sizeof(message.hello)});
        if (Envelope tunnel; section && has_trap) {
            to_sm.use_management_lane();
            if (fabric_.tunnel(to_sm, 0, false, tunnel))
                send(tunnel, MadPacket(to_sm, device_.smp_qkey.load(), &trap).bytes());
        }
        return news;
    }

private:
    struct Listener : TunnelBatch::Listener {
        SubnetPort &port;
        bool wants_tick = false;
    };

    static void hear(TunnelBatch::Listener &listener, const Envelope &outer, BufferCursor message,
                     u32 bytes)
    {
        auto &self = static_cast<Listener &>(listener);
        self.wants_tick |= self.port.lock()->uplink.hear(outer, message, bytes);
    }

    // Both hellos and traps are sent again, so a loss needs no more than that.
    void send(Envelope tunnel, ConstBytes datagram)
    {
        const auto bytes = u32(datagram.size());
        rxe_host_buffer *buffer = rxe_host_buffer_alloc(1, bytes);
        if (!buffer)
            return;
        BufferCursor(buffer).write(datagram);
        tunnel.stamp(bytes, 0);
        const rxe_batch batch{
            .buffer = buffer,
            .envelope = tunnel.bytes().data(),
            .envelope_bytes = kTunnelBytes,
            .bytes = bytes,
            .stride = bytes,
            .link = fabric_.link.load(),
            .lane = &lane_,
            .routing = RXE_ROUTE_ONCE,
            .checksummed = true,
        };
        rxe_host_transmit_unowned(device_.host, &batch);
    }

    Device &device_;
    Fabric fabric_;
    kxx::Guarded<Management> management_;
    rxe_lane lane_{}; // the tick's own
};

} // namespace rxe

struct rxe_core_port : rxe::SubnetPort {
    using SubnetPort::SubnetPort;
};

int rxe_core_port_create(rxe_core_device *device, u64 guid, rxe_core_port **port)
{
    auto made =
        kxx::make<rxe_core_port>(KXX_MAY_SLEEP, *reinterpret_cast<rxe::Device *>(device), guid);
    *port = made.take().release();
    return kxx::to_errno(made);
}

void rxe_core_port_destroy(rxe_core_port *port)
{
    kxx::destroy(port);
}

bool rxe_core_port_receive(rxe_core_port *port, const rxe_batch *batch, u32 footprint)
{
    return port->receive(*batch, footprint);
}

bool rxe_core_port_set_description(rxe_core_port *port, const char text[RXE_DESCRIPTION_BYTES])
{
    return port->lock()->agent.set_description(kxx::load<rxe::sma::NodeDescription>(text));
}

bool rxe_core_port_change_capabilities(rxe_core_port *port, u32 set, u32 clear)
{
    return port->lock()->agent.change_capabilities(set, clear);
}

void rxe_core_port_tick(rxe_core_port *port, const rxe_port_facts *facts, const rxe_counts *counts,
                        rxe_port_news *news)
{
    *news = port->tick(*facts, *counts);
}

void rxe_core_port_query(rxe_core_port *port, const rxe_counts *counts, rxe_port_status *status)
{
    auto management = port->lock();
    *status = management->agent.status(*counts);
    if (!management->uplink.is_enabled())
        status->physical_state = u8(rxe::sma::PhysicalState::Disabled);
}

bool rxe_core_is_for_agent(const rxe_core_port *port, const u8 mad[RXE_MAD_BYTES])
{
    using namespace rxe;
    return pma::is_request({mad, RXE_MAD_BYTES}) ||
           (port && sma::AdapterAgent::takes(kxx::load<mad::Header>(mad)));
}

// On RoCE a Set is refused: it would let any host that can reach the port zero its counters.
bool rxe_core_answer_mad(rxe_core_port *port, const u8 request[RXE_MAD_BYTES],
                         const rxe_counts *counts, u8 response[RXE_MAD_BYTES])
{
    using namespace rxe;
    const ConstBytes asked{request, RXE_MAD_BYTES};
    if (!pma::is_request(asked)) {
        auto smp = kxx::load<sma::Smp>(request);
        const bool is_answered = port->lock()->agent.answer(smp, *counts, rxe_host_now());
        kxx::store(response, smp);
        return is_answered;
    }

    const Bytes answer{response, RXE_MAD_BYTES};
    const pma::Tally tally = pma::Tally::of_adapter(*counts, port ? kTunnelBytes : 0);
    // An adapter has no port 0, which is what `perfquery LID` asks for.
    const pma::Tally *selected = pma::port_asked_for(asked) <= 1 ? &tally : nullptr;
    __builtin_memset(response, 0, RXE_MAD_BYTES);
    if (port)
        pma::answer(asked, selected, &port->lock()->baselines, answer);
    else
        pma::answer(asked, selected, nullptr, answer);
    return true;
}
