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
    table_.sweep([&](Call &call) {
        const State &state = call.state;
        if (state.phase == Phase::Open)
            return watch(call, now);
        if (state.phase != Phase::Calling)
            return now < state.due;

        // What waits here must not outlast its path, or later packets would wait there before it.
        ipoib_ah *ah = paths.find(call.key.gid);
        if (!ah)
            fail(call, Phase::Unreachable, now + kUnreachableMs);
        else if (state.connection)
            await_reply(call, now);
        else
            dial(call, ah, path_mtu, now);
        return true;
    });
}

void Outbound::finish()
{
    u32 wait_ms = kFlushMs;
    table_.sweep([&](Call &call) {
        if (call.state.phase == Phase::Open)
            wait_ms = ipoib_host_flush(call.state.connection.get(), wait_ms);
        fail(call, Phase::Refused, 0);
        return false;
    });
}

void Outbound::dial(Call &call, ipoib_ah *ah, u32 path_mtu, u64 now)
{
    const ipoib_hello hello = self_.serialize();
    call.state.connection.reset(
        ipoib_host_connect(priv_, ah, linux_service(call.key.qpn), path_mtu, &hello));
    if (!call.state.connection)
        fail(call, Phase::Unreachable, now + kUnreachableMs);
}

void Outbound::await_reply(Call &call, u64 now)
{
    State &state = call.state;
    const ipoib_conn_status status = status_of(state.connection);
    const Hello peer = Hello::parse(status.hello);

    if (status.refused || (status.replied && !peer.valid()))
        return fail(call, Phase::Refused, now + kRefusedMs);
    if (!status.broken && !status.replied)
        return;
    if (status.broken || !ipoib_host_confirm(state.connection.get()))
        return fail(call, Phase::Unreachable, now + kUnreachableMs);

    state.phase = Phase::Open;
    state.opened = now;
    state.due = now + kIdleMs;
    const u32 mtu = kxx::min(peer.receive_size, self_.receive_size) - kHeaderSize;
    table_.publish(call, {Phase::Open, mtu, state.connection.get()});
}

bool Outbound::stalled(State &state, const ipoib_conn_status &status, u64 now)
{
    if (!state.congested || !status.congested || state.acknowledged != status.acknowledged)
        state.stuck_since = now;
    state.congested = status.congested;
    state.acknowledged = status.acknowledged;
    return now - state.stuck_since >= kStallMs;
}

bool Outbound::watch(Call &call, u64 now)
{
    State &state = call.state;
    const ipoib_conn_status status = status_of(state.connection);

    if (status.broken || status.refused || stalled(state, status, now)) {
        // Call again with the next packet, but no peer can make us spin.
        fail(call, Phase::Unreachable, state.opened + kUnreachableMs);
    } else if (table_.take_used(call)) {
        state.due = now + kIdleMs;
    }
    return now < state.due;
}

void Outbound::fail(Call &call, Phase phase, u64 until)
{
    call.state.phase = phase;
    call.state.due = until;
    table_.publish(call, {phase, 0, nullptr});
    call.state.connection.reset();
}

} // namespace ipoib
