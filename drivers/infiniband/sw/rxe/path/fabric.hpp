// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What the traffic of an InfiniBand port needs to know of its subnet: the port's own addresses and
// state, and which host has each LID. subnet/ keeps it current, one writer at a time. Anyone reads
// it, without a lock, and so each batch goes to where its LID is now.
//
// A packet goes straight to its host if the directory has its LID. All else goes to the switch:
// SMPs, multicast, and the LIDs that the directory lacks.
#pragma once

#include <kxx/atomic.hpp>
#include <types.h>
#include <wire/envelope.hpp>

namespace rxe {

class Fabric : kxx::Pinned {
public:
    // A port of the switch, in the directory.
    struct Place {
        LidRange lids;
        HostId host = HostId::None;

        bool operator==(const Place &) const = default;
    };

    // The Ethernet beneath.
    kxx::Atomic<u64> link;
    kxx::Atomic<HostId> own_host;
    kxx::Atomic<HostId> switch_host; // none while the link is down
    kxx::Atomic<u32> mtu;            // of IP, throughout the subnet

    kxx::Atomic<PortState> state{PortState::Down};
    kxx::Atomic<u64> prefix{kLinkLocalPrefix};
    kxx::Atomic<u64> guids[RXE_MAX_GUIDS];

    LidRange lids() const
    {
        const u32 both = lids_.load();
        return {Lid(u16(both)), u8(both >> 16)};
    }
    void set_lids(LidRange lids) { lids_.store(lids.lmc << 16 | lids.base.value()); }

    // `places` is the whole directory, by port. The LIDs of each are valid or have no host.
    void learn(Span<const Place> places);
    // The switch, if the directory does not say.
    HostId host_of(Lid lid) const;

    // What an IP packet has room for, from the BTH to the ICRC.
    u32 room_after(const Envelope &envelope) const
    {
        return mtu.load() - kTunnelBytes - envelope.lead();
    }

    // The IP and UDP headers for these packets. False if the port's state forbids them.
    bool tunnel(const Lrh &lrh, u32 flow, bool ecn_capable, Envelope &outer) const;
    // For what only the driver may send: no process on this host can have its source port.
    Envelope management_tunnel(const Gid &destination) const;

    // The reason to drop packets that have come through `outer`, or RXE_RCVD_PKTS.
    rxe_counter judge(const Envelope &outer, const Envelope &envelope) const;
    bool is_from_switch(const Envelope &outer) const;

private:
    bool has_gid(const Gid &gid) const;

    kxx::Atomic<u32> lids_;
    kxx::Atomic<u8> ports_[Lid::kFirstMulticast]; // zero for none
    kxx::Atomic<HostId> hosts_[1 + kMostSwitchPorts];
    LidRange ranges_[1 + kMostSwitchPorts]; // the writer's own
};

} // namespace rxe
