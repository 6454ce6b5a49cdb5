// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "outbound.hpp"

namespace ipoib {

bool Outbound::transmit(const Peer &peer, sk_buff *packet, u32 length, bool fits_datagram)
{
    const auto [exists, kept, view] = table_.use(peer, packet);
    if (!exists || view.phase == Phase::Refused ||
        (view.phase == Phase::Unreachable && fits_datagram))
        return false;

    if (view.phase == Phase::Open && length <= view.mtu)
        ipoib_host_send_connected(view.connection, packet);
    else if (view.phase == Phase::Open)
        ipoib_host_too_big(priv_, packet, view.mtu);
    else if (!kept)
        ipoib_host_drop(priv_, packet,
                        view.pending() ? IPOIB_DROP_NO_ROOM : IPOIB_DROP_UNREACHABLE);
    return true;
}

void Outbound::service(Paths &paths, u32 path_mtu, u64 now)
{
    table_.sweep([&](Outgoing &outgoing) {
        const State &state = outgoing.state;
        if (state.phase == Phase::Open)
            return watch(outgoing, now);
        if (state.phase != Phase::Connecting)
            return now < state.due;

        // Give up once the path is gone. Later packets would wait for a new path, and could
        // overtake those that wait for this connection.
        ipoib_ah *ah = paths.find(outgoing.key.gid);
        if (!ah)
            fail(outgoing, Phase::Unreachable, now + kUnreachableMs);
        else if (state.connection)
            await_reply(outgoing, now);
        else
            connect(outgoing, ah, path_mtu, now);
        return true;
    });
}

void Outbound::finish()
{
    u32 wait_ms = kFlushMs;
    table_.sweep([&](Outgoing &outgoing) {
        if (outgoing.state.phase == Phase::Open)
            wait_ms = ipoib_host_flush(outgoing.state.connection.get(), wait_ms);
        fail(outgoing, Phase::Refused, 0);
        return false;
    });
}

void Outbound::connect(Outgoing &outgoing, ipoib_ah *ah, u32 path_mtu, u64 now)
{
    const ipoib_private_data data = self_.serialize();
    outgoing.state.connection.reset(
        ipoib_host_connect(priv_, ah, linux_service(outgoing.key.qpn), path_mtu, &data));
    if (!outgoing.state.connection)
        fail(outgoing, Phase::Unreachable, now + kUnreachableMs);
}

void Outbound::await_reply(Outgoing &outgoing, u64 now)
{
    State &state = outgoing.state;
    const ipoib_conn_status status = status_of(state.connection);
    const PrivateData peer = PrivateData::parse(status.private_data);

    if (status.refused || (status.replied && !peer.valid()))
        return fail(outgoing, Phase::Refused, now + kRefusedMs);
    if (!status.broken && !status.replied)
        return;
    if (status.broken || !ipoib_host_confirm(state.connection.get()))
        return fail(outgoing, Phase::Unreachable, now + kUnreachableMs);

    state.phase = Phase::Open;
    state.opened = now;
    state.due = now + kIdleMs;
    const u32 mtu = kxx::min(peer.receive_size, self_.receive_size) - kHeaderSize;
    table_.publish(outgoing, {Phase::Open, mtu, state.connection.get()});
}

bool Outbound::stalled(State &state, const ipoib_conn_status &status, u64 now)
{
    if (!state.congested || !status.congested || state.acknowledged != status.acknowledged)
        state.stuck_since = now;
    state.congested = status.congested;
    state.acknowledged = status.acknowledged;
    return now - state.stuck_since >= kStallMs;
}

bool Outbound::watch(Outgoing &outgoing, u64 now)
{
    State &state = outgoing.state;
    const ipoib_conn_status status = status_of(state.connection);

    if (status.broken || status.refused || stalled(state, status, now)) {
        // The next packet may connect again, but no sooner than a second after this connection
        // opened, so that a peer which breaks each one cannot make us spin.
        fail(outgoing, Phase::Unreachable, state.opened + kUnreachableMs);
    } else if (table_.take_used(outgoing)) {
        state.due = now + kIdleMs;
    }
    return now < state.due;
}

void Outbound::fail(Outgoing &outgoing, Phase phase, u64 until)
{
    outgoing.state.phase = phase;
    outgoing.state.due = until;
    table_.publish(outgoing, {phase, 0, nullptr});
    outgoing.state.connection.reset();
}

} // namespace ipoib

// Linux's driver retries nothing, but Ethernet loses packets, beneath InfiniBand too.
const ipoib_cm_terms *ipoib_get_cm_terms()
{
    constexpr u8 kForEver = 7;
    static constexpr ipoib_cm_terms kTerms = {
        .response_time = 17,
        .message_retries = 7,
        .life_time = 15, // which makes the ACK timeout 0.27 s
        .retries = 7,
        .rnr_retries = kForEver,
        .rnr_timer = 7, // 0.12 ms, where ib_cm would choose 655
        .shallow_receives = 32,
    };
    return &kTerms;
}

// The peer's IPoIB has said no. Any other reason is its CM's, as when the interface is restarting.
bool ipoib_is_refusal(u16 reason)
{
    constexpr u16 kConsumerDefined = 28;
    return reason == kConsumerDefined;
}
