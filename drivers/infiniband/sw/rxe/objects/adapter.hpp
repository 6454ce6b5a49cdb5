// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <objects/groups.hpp>
#include <objects/keys.hpp>
#include <objects/late_completions.hpp>
#include <objects/partitions.hpp>

namespace rxe {

struct AddressHandle;
class Fabric;
class PacketFaults;

// All that a device and its one port hold, but for the QPs.
struct Adapter : kxx::Pinned {
    Adapter(rxe_host_device *device, PacketFaults &of_packets)
        : host(device), faults(device), packet_faults(of_packets)
    {
    }

    void count(rxe_counter counter, u32 amount = 1) const { rxe_host_count(host, counter, amount); }

    rxe_host_device *const host;
    const Fabric *fabric = nullptr; // if the port is InfiniBand; set before there is any QP
    kxx::Atomic<u32> mtu{RXE_MAX_MTU};
    // The most that a connected QP puts in a packet, whatever its path MTU.
    kxx::Atomic<u32> packet_limit{RXE_MAX_MTU};
    kxx::Atomic<u32> smp_qkey; // see hello::password_of()
    faults::Faults faults;
    PacketFaults &packet_faults;
    LateCompletions late_completions{faults};
    Partitions partitions;
    Groups groups;
    Keys keys;
    Table<AddressHandle, 1, RXE_MAX_AH> address_handles;
    Quota<RXE_MAX_PD> pds;
    Quota<RXE_MAX_CQ> cqs;
    Quota<RXE_MAX_SRQ> srqs;
};

} // namespace rxe
